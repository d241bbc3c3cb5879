"""Waiting for a person: the questions that they answer, and the request that waits."""
