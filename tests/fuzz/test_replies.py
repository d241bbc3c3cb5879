import re
from collections import defaultdict
from contextlib import suppress
from itertools import chain, pairwise
from types import SimpleNamespace

import pytest

from handrail import jsonio
from handrail.api.call import Call, Turn
from handrail.api.filters.endings import EndChoices
from handrail.api.filters.holdback import MatchAction
from handrail.api.filters.rewording import Rewording
from handrail.api.filters.rewrite import Rewrite
from handrail.detect import entities, terms
from handrail.detect.scanner import Scanner
from handrail.dialects import sse
from handrail.dialects.events import BrokenReply, ReportedError, Text, Usage, is_last
from handrail.dialects.parsing import whole_frame
from handrail.dialects.registry import BY_PATH
from handrail.dialects.tools import Answer
from handrail.dialects.transcript import Transcript
from handrail.dialects.view import View
from handrail.engine.turn_output import StreamOutput, WholeOutput
from handrail.errors import Unavailable
from tests.fuzz.engine import fuzz
from tests.fuzz.mutations import Mutator, garbled, places
from tests.fuzz.samples import ADDRESS, REPLY_EXTRAS, STREAMS, TERM, WHOLES
from tests.support.translations import readers_of

MUTATORS = {path: Mutator([WHOLES[path], STREAMS[path], REPLY_EXTRAS]) for path in WHOLES}
SCANNER = Scanner([*terms.rules_for([TERM], []), *entities.rules_for(["EMAIL_ADDRESS"], {})])
# Garbling can make another address of ours, or an escape of the term's first letter.
PLANTED = re.compile(rf'(?<!\\){TERM}|[ "]{re.escape(ADDRESS)}[ "]|^{re.escape(ADDRESS)}$')
ASKED = {"stream": True, "stream_options": {"include_usage": True}}
# Ids, tags and settings are never edited, so they may hold anything.
NOT_GUARDED = {"id", "role", "type", "name", "signature", "encrypted_content", "call_id", "usage"}
NOT_GUARDED |= {"model", "created", "object", "status", "index", "finish_reason", "stop_reason", "item_id"}
NOT_GUARDED |= {"output_index", "content_index", "summary_index", "sequence_number", "instructions", "metadata"}


def encoded(value):
    return value if isinstance(value, bytes) else jsonio.dumps(value)


def framed(value):
    return value if isinstance(value, bytes) else sse.DONE if value == "[DONE]" else sse.frame(value)


def call_to(dialect, stream):
    return Call(SimpleNamespace(stream=stream), Turn(), View(dialect, ASKED), None, "m", None, None)


def read(dialect, frames, size):
    """The batches that come before the stream ends or breaks."""
    reader, events, ends = dialect.reader(), [], []
    with suppress(BrokenReply, ReportedError):
        for frame in frames:
            reader.frame(frame, events)
            ends.append(len(events))
            if is_last(events):
                break
        else:
            reader.end_of_stream(events)
    ends = sorted({0, *ends[size - 1 :: size], len(events)})
    return [events[start:end] for start, end in pairwise(ends)]


def written(dialect, batches, stream, *filters):
    for each in filters:
        batches = [out for batch in batches if (out := each(batch))]
    writer = dialect.writer("m")
    if stream:
        return [frame.raw for batch in batches for frame in writer.frames(batch)]
    return [writer.whole(batch) for batch in batches]


def guards():
    ended = set()

    def stop(channel, _):
        ended.add(channel.choice)
        return MatchAction.STOP

    yield [Rewrite(SCANNER, lambda *_: "[X]", forbids=bool)]
    yield [Rewrite(SCANNER, stop, forbids=bool), EndChoices(ended, "Ended.", keep_text=True)]


def is_planted(text):
    return isinstance(text, str) and bool(PLANTED.search(text))


def check_guarded(dialect, output, stream):
    setting = ("response", "text") if stream else ("text",)  # A response repeats the format that was asked for.
    for payload in filter(None, map(sse.data_of, output) if stream else output):
        for path, value in places(None if payload == b"[DONE]" else jsonio.loads(payload)):
            is_setting = dialect.route == "responses" and path[: len(setting)] == setting
            assert not is_planted(value) or is_setting or NOT_GUARDED.intersection(path), path
    assembled = defaultdict(str)
    for event in (event for batch in read(dialect, output, 1) for event in batch) if stream else ():
        if type(event) is Text and event.channel.kind != "echo":
            assembled[event.channel] += event.text
    assert not any(map(is_planted, assembled.values()))


def check_events(dialect, batches, stream):
    transcript = Transcript()
    for batch in batches:
        transcript.add(batch)
        for usage in (event for event in batch if type(event) is Usage):
            counts = usage.tokens
            assert all(0 <= count < 2**53 for count in counts), "a count that cannot be priced or stored"
    assert transcript.messages()
    for filters in guards():
        try:
            check_guarded(dialect, written(dialect, batches, stream, *filters), stream)
        except Unavailable as error:
            assert stream and "after it had finished" in str(error)
    echo = dialect.echo_filter({}, {"instructions": "ours"}) or list
    written(dialect, batches, stream, dialect.without_usage if stream else list, echo, Rewording("Note: "))
    if batches and is_last(batches[-1]):
        check_stored(dialect, batches, stream)
        if dialect.tools:
            check_spliced(dialect, batches, stream)


def check_stored(dialect, batches, stream):
    repeats, frames = dialect.repeats, dict.fromkeys(event.frame for batch in batches for event in batch)
    whole, plain = batches[0][0].frame.data, True
    if stream:
        assembler = repeats.assembler()
        for frame in (frame for frame in frames if frame.data):
            assembler.feed(frame.data)
        whole, plain = assembler.end_turn()
    if plain and repeats.is_complete(whole):
        for again_as_stream in (False, True):
            with suppress(BrokenReply, ReportedError):
                assert is_last(call_to(dialect, again_as_stream).events_of(jsonio.dumps(repeats.with_new_ids(whole))))


def check_spliced(dialect, batches, stream):
    """Two turns, all of whose calls are withheld."""
    tools, call, turns, sent = dialect.tools, call_to(dialect, stream), [], []
    output = StreamOutput(call, tools, holds_calls=True) if stream else WholeOutput(call, tools)
    for is_first in (True, False):
        for batch in batches:
            sent += output.take(batch)
        whole, _ = output.end_turn()
        said = tools.said(whole, {"store": False})
        view = View(dialect, {tools.history_key: said})
        list(map(view.message, view.turns))
        tools.cut_short(whole)
        calls = list(map(tools.with_id, tools.calls_of(whole)))
        edited = tools.with_calls(whole, [tools.with_arguments(each, {"a": 1}) for each in calls])
        assert [each.name for each in tools.calls_of(edited)] == [each.name for each in calls]
        tools.results([Answer(each, "no", True) for each in calls])
        turns.append(tools.with_calls(whole, [None] * len(calls)))
        sent += output.before_next_turn() if is_first else []
    joined = tools.joined(turns)
    assert not tools.calls_of(joined)
    written(dialect, [sent + output.ending(joined)], stream)


def is_ambiguous(payload):
    """Whether clients could read it in different ways, as with a repeated key. It is then written afresh."""
    return whole_frame(payload).raw != payload


def check_stream(path, values, size):
    dialect = BY_PATH[path]
    frames = sse.Framer().feed(b"".join(map(framed, values)))
    batches = read(dialect, frames, size)
    untouched = list(filter(None, written(dialect, batches, True)))
    assert all(new == old or is_ambiguous(sse.data_of(old)) for new, old in zip(untouched, frames, strict=False))
    if batches and is_last(batches[-1]):
        assert len(untouched) == len({event.frame for batch in batches for event in batch if event.frame.raw})
    check_events(dialect, batches, True)
    for client, translator in readers_of(dialect.route):
        check_events(client, read(client, chain.from_iterable(map(translator.frames, frames)), size), True)


def check_whole(path, value, stream):
    """With `stream`, the client asked for one and the upstream ignored that."""
    dialect, raw = BY_PATH[path], encoded(value)
    for target, translate in [(dialect, bytes), *((each, reader.whole) for each, reader in readers_of(dialect.route))]:
        try:
            batch = call_to(target, stream).events_of(given := translate(raw))
        except (BrokenReply, ReportedError):
            continue
        assert is_last(batch)
        assert stream or written(target, [batch], False) == [given] or is_ambiguous(given)
        check_events(target, [batch], stream)


@pytest.mark.parametrize("path", STREAMS)
def test_a_stream_is_broken_or_can_be_guarded_and_spliced(path):
    def make(random):
        values = MUTATORS[path](random, random.choice(STREAMS[path]))
        values = list(values) if isinstance(values, list) and values else [values]
        if random.random() < 0.1:
            at = random.randrange(len(values))
            values[at] = garbled(random, framed(values[at]))
        return path, values, random.choice((1, 2, 100))

    fuzz(make, check_stream, cases=100)


@pytest.mark.parametrize("path", WHOLES)
def test_a_whole_reply_is_broken_or_can_be_guarded_and_spliced(path):
    def make(random):
        sample = random.choice(WHOLES[path])
        value = garbled(random, encoded(sample)) if random.random() < 0.1 else MUTATORS[path](random, sample)
        return path, value, random.random() < 0.4

    fuzz(make, check_whole, cases=150)


def test_a_repeat_that_joins_texts_of_two_kinds_is_scanned_afresh():
    pieces = {"response.output_text.delta": f"To {ADDRESS[:4]}", "response.reasoning_text.delta": f"{ADDRESS[4:]} now"}
    deltas = [{"type": kind, "output_index": 0, "delta": piece} for kind, piece in pieces.items()]
    message = {"type": "message", "content": [{"text": "".join(pieces.values())}]}
    check_stream("/v1/responses", [*deltas, {"type": "response.completed", "response": {"output": [message]}}], 1)


def test_a_reply_whose_content_is_no_list_can_be_ended():
    check_whole("/v1/messages", {"content": False, "citation": {"cited_text": f"The {TERM} flies."}}, False)
