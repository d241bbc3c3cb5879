"""A whole reply as texts to judge, and the reply without the choices that were flagged."""

from collections import defaultdict
from collections.abc import Container, Hashable

from handrail.api import Batch, Copy, EndChoices, Reply, Text, Transcript
from handrail.stages.screening.passages import is_prose, texts_to_judge

_ORDER = {"thinking": 0, "reasoning": 0, "content": 1}


def texts_by_choice(events: Batch) -> dict[int, list[str]]:
    """All that the client would get: reasoning, content, tool calls and any other prose, alike if streamed or whole."""
    pieces: dict[int, dict[Hashable, list[str]]] = defaultdict(lambda: defaultdict(list))
    texts = (each for each in events if type(each) is Text and not each.channel.repeat and each.channel.kind != "echo")
    for text in sorted(texts, key=lambda each: _ORDER.get(each.channel.kind, 2)):
        channel = text.channel
        if channel.kind != "other" or channel.address or is_prose(text.text):
            pieces[channel.choice]["content" if channel.kind == "content" else channel].append(text.text)
    for event in events:
        if type(event) is Copy and event.standalone and event.choice is not None:
            pieces[event.choice]["signed reasoning"].append(event.text)
    transcript = Transcript()
    transcript.add(events)
    return {
        choice: texts_to_judge(
            dict.fromkeys(map("".join, pieces[choice].values())),
            [call.name for call in transcript.message(choice).tool_calls],
        )
        for choice in sorted({*pieces, *transcript.messages()})
    }


def with_choices_replaced(reply: Reply, flagged: Container[int], words: str) -> Reply:
    def without_copies(batch: Batch) -> Batch:
        return [each for each in batch if type(each) is not Copy or not (each.choice is None or each.choice in flagged)]

    return reply.through(without_copies).through(EndChoices(flagged, words, keep_text=False))
