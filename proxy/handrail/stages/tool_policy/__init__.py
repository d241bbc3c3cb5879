"""Rewrites, refuses or holds tool calls."""
