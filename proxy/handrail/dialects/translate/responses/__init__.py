"""Responses, to and from the intermediate form."""
