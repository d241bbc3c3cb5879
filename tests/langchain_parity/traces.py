"""What is compared of two runs.

The two sides word their own messages differently. So a text that the scenario did not write counts only by which of the
scenario's texts and watched words it holds.
"""

import json
from typing import NamedTuple

from tests.langchain_parity.scenario import HELPERS
from tests.support.media import DATA

OWN = "own words"


class Shown(NamedTuple):
    """One request to one of the agent's models."""

    system: object
    messages: list  # Each is a role, a text, and its calls: a name, the arguments and the result.
    tools: list
    images: int
    caching: list
    mentions: list  # The watched words, wherever they are.


class Trace(NamedTuple):
    ran: list  # The tools, with their arguments.
    asked: list  # The calls that were put to a person.
    calls: list  # The model of each call, helpers included.
    shown: list
    told: list  # For each call to a helper, the watched words in it.
    ended: list  # For each run, its last message or its error.


class Run:
    """All that happened, before it is reduced to a trace."""

    def __init__(self, tools):
        self.tools, self.seen, self.asked, self.ended = tools, [], [], []


class Reader:
    def __init__(self, scenario, runs):
        given = (each for turn in scenario.turns for each in (turn if isinstance(turn, list) else [{"content": turn}]))
        written = [*(each["content"] for each in given), scenario.system, *scenario.replies, *scenario.helper]
        results = (result for run in runs for result in run.tools.results)
        self._written = {*(each for each in written if isinstance(each, str) and each), *results}
        self._scenario = scenario

    def trace(self, run):
        helpers = [seen for seen in run.seen if seen.body["model"] in HELPERS]
        return Trace(
            ran=sorted(run.tools.ran, key=repr),  # Parallel calls run in any order.
            asked=sorted(run.asked, key=repr),
            calls=[seen.body["model"] for seen in run.seen],
            shown=[self._shown(seen) for seen in run.seen if seen.body["model"] not in HELPERS],
            told=[self._mentions(seen.text) for seen in helpers],
            ended=[(how, self._text(text)) for how, text in run.ended],
        )

    def _text(self, text):
        if not text or text in self._written or self._scenario.verbatim:
            return text.strip()
        return (OWN, *sorted(each for each in {*self._written, *self._scenario.watch} if each in text))

    def _mentions(self, text):
        return [word for word in self._scenario.watch if word in text]

    def _shown(self, seen):
        deferred = {tool["name"] for tool in seen.body.get("tools", ()) if tool.get("defer_loading")}
        tools = sorted(f"{name} (deferred)" if name in deferred else name for name in seen.tools)
        messages = self._known(seen) if self._scenario.loosely else self._messages(seen)
        images, mentions = seen.text.count(DATA), self._mentions(seen.text)
        return Shown(self._text(seen.system), messages, tools, images, _caching(seen.body), mentions)

    def _known(self, seen):
        texts = self._written - {self._scenario.turns[0]}
        return sorted(text for text in texts if any(text in message.text for message in seen.messages))

    def _messages(self, seen):
        """The conversation, with each result beside its call: the order of a reply's results means nothing."""
        results = {id: self._text(message.text) for message in seen.messages for id in message.answers}
        called = {use.id for message in seen.messages for use in message.tool_calls}
        return [
            (
                message.role,
                self._text(message.text),
                [(use.name, json.loads(use.arguments), results.get(use.id)) for use in message.tool_calls],
            )
            for message in seen.messages
            if not called.intersection(message.answers)
        ]


def _caching(body):
    """What the provider is asked to cache, and for how long. A mark on the request is one on its last block."""
    messages = body.get("messages", [{}])
    system = body.get("system") or (messages[0]["content"] if messages[0].get("role") == "system" else "")
    ends = {"tools": body.get("tools"), "system": system, "conversation": messages[-1].get("content")}
    marks = {place: blocks[-1].get("cache_control") for place, blocks in ends.items() if isinstance(blocks, list)}
    marks["conversation"] = marks.get("conversation") or body.get("cache_control")
    lifetimes = [(place, mark.get("ttl", "5m")) for place, mark in marks.items() if mark]
    return lifetimes + ["key"] * bool(body.get("prompt_cache_key"))
