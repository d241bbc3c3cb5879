"""What `pii` is made of: masking a request, and the placeholders from which values are restored."""
