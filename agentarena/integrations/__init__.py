"""Training libraries. Each is optional, and imported only by its own module."""
