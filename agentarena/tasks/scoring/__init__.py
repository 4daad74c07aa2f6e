"""The metrics of the built-in tasks, and the fits that their ratings need."""
