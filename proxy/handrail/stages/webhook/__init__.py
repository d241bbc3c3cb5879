"""Asks an operator's own service."""
