"""Shapes, checks or answers a request."""
