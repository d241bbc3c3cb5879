"""Chooses the model, and tries again when it fails."""
