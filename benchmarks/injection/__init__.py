"""Replays the ground truth of AgentDojo through the proxy, with a model that is always fooled."""
