"""Users' own stages, from their classes and functions."""
