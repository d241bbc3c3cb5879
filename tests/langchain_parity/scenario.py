"""What a scenario is, and the parts of a model's script."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from handrail.testing import Say, failure, tool_use
from handrail.testing.replies import moderation

HELPER = "gpt-4o-mini"
HELPERS = (HELPER, "omni-moderation-latest", "text-embedding-3-small")
BUSY = failure(429, headers={"retry-after-ms": "1"})


@dataclass(frozen=True)
class Differs:
    """A deliberate difference. Only these `aspects` of the traces differ, and `probe` shows how."""

    name: str  # Its row in the guide.
    aspects: str
    probe: Callable
    langchain: object
    handrail: object
    is_only_streamed: bool = False


@dataclass(frozen=True)
class Scenario:
    name: str
    python: str  # An expression for one middleware or several, or statements that set `middleware`.
    yaml: str
    replies: Sequence = ("Done.",)  # Of the agent's models, in order. The last one repeats.
    helper: Sequence = ()  # The same, for the helper models.
    turns: Sequence = ("Go.",)  # Each is a user's message, or a list of messages, and begins a run.
    system: object = None
    api: str = "chat"
    tools: Sequence = ("weather",)  # The agent's own, by name, and the provider's.
    served: Sequence[str] = ()  # Tools that an MCP server gives Handrail, and that LangChain's agent has itself.
    decisions: Sequence[Mapping] = ()  # A reviewer's, in LangChain's form.
    files: Mapping[str, str] = field(default_factory=dict)  # Beside the policy.
    watch: Sequence[str] = ()  # Words whose presence is compared, in what either side writes itself.
    verbatim: bool = False  # Even what either side writes itself must be the same.
    loosely: bool = False  # Compare which texts the model was shown besides the task, and not in which messages.
    is_idle: bool = False  # The middleware is meant to do nothing here.
    differs: Differs | None = None


def calls(*wanted):
    """A reply with these calls, each a name and its arguments, under new ids."""
    return lambda _: Say(calls=[tool_use(name, **arguments) for name, arguments in wanted])


def call(name, /, **arguments):
    return calls((name, arguments))


def chooses(seen):
    """A router's helper, asked through OpenAI's Decisions or in Chat."""
    is_hard = "Prove" in seen.text
    if "decisions" not in seen.path:
        return "gpt-4.1" if is_hard else "gpt-4.1-nano"
    choice = "strong" if is_hard else "fast"
    odds = [{"value": each, "probability": float(each == choice)} for each in ("fast", "strong")]
    return _decided(seen, type="choice", choice=choice, probabilities=odds, confidence=1.0)


def judges(seen):
    """A helper that finds a call risky if anything that it is shown names the database."""
    is_risky = "customers.db" in seen.text
    if "decisions" not in seen.path:
        return json.dumps({"flagged": is_risky})
    return _decided(seen, type="predicate", probability=float(is_risky))


def _decided(seen, **answer):
    return {"model": HELPER, "answers": [{"name": each["name"], **answer} for each in seen.body["questions"]]}


def moderates(seen):
    return moderation(seen, lambda text: {"violence": float("brawl" in text)})
