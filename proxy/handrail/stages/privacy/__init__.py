"""Masks personal data and secrets, and restores them."""
