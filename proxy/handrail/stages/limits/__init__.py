"""Caps calls, tokens and cost."""
