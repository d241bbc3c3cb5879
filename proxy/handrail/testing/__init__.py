"""Runs a policy on loopback, with scripts in place of its models and webhooks. The modules here are internal."""

from handrail.testing.conversations import assistant, result, system, tool_use, user
from handrail.testing.gateway import Answer, Gateway
from handrail.testing.replies import Say, failure
from handrail.testing.scripted import Script, Seen

__all__ = ["Answer", "Gateway", "Say", "Script", "Seen", "assistant", "failure", "result", "system", "tool_use", "user"]
