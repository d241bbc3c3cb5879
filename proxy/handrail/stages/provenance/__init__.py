"""Judges a tool call by who supplied its targets: the user, or a stranger whose text the model has read."""
