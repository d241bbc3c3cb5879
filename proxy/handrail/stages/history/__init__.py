"""Shortens long conversations."""
