"""One file for each kind of upstream: its credentials, what it speaks, and what its errors mean."""

from handrail.providers.anthropic import Anthropic
from handrail.providers.base import Provider
from handrail.providers.openai import OpenAI

PROVIDERS: dict[str, Provider] = {"openai": OpenAI(), "anthropic": Anthropic()}  # By an upstream's `api`.
