"""Which conversation a request belongs to, and what is kept for it."""
