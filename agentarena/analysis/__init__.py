"""Every aggregate. It reads records and never changes them."""
