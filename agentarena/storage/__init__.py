"""Records and journals: writing them, reading them, and replaying them."""
