"""Any conversation, and any reply at any cut, keeps its meaning there and back."""

import json
from itertools import permutations
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.dialects.registry import BY_PATH
from handrail.dialects.transcript import Transcript
from handrail.testing import Say, assistant, result, system, user
from handrail.testing.conversations import PATHS, body_in, tool_call
from tests.support.tiers import costly
from tests.support.translations import meaning, translated

pytestmark = pytest.mark.parametrize(("client", "server"), list(permutations(PATHS, 2)))

TEXTS = st.text(st.sampled_from('ab 中文\n"\\{}😀\x00'), min_size=1, max_size=12).filter(str.strip)
VALUES = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False, allow_infinity=False)
ARGUMENTS = st.dictionaries(TEXTS, st.recursive(VALUES | TEXTS, lambda inner: st.lists(inner, max_size=2)), max_size=2)
CALLS = st.lists(st.tuples(st.sampled_from(["f", "read_file", "mcp__a__b"]), ARGUMENTS.map(json.dumps)), max_size=3)


@st.composite
def conversations(draw):
    messages = [*map(system, draw(st.lists(TEXTS, max_size=1))), user(draw(TEXTS))]
    for turn in range(draw(st.integers(0, 3))):
        prefix = draw(st.sampled_from(["call_", "functions.f:"]))
        calls = [tool_call(f"{prefix}{turn}{at}", *call) for at, call in enumerate(draw(CALLS))]
        messages.append(assistant(draw(TEXTS | st.none() if calls else TEXTS), *calls))
        messages += [result(call["id"], draw(TEXTS | st.just(""))) for call in draw(st.permutations(calls))]
        messages += map(user, draw(st.lists(TEXTS, min_size=not calls, max_size=2)))
    return messages


@costly(examples=200)
@given(conversations())
def test_a_conversation(client, server, messages):
    body = body_in(client, messages)
    there = translated(client, body, server).body
    back = translated(server, there, client).body
    assert meaning(there) == meaning(back) == meaning(body)


@costly(examples=200)
@given(TEXTS | st.none(), CALLS, TEXTS | st.none(), st.booleans())
def test_a_reply(client, server, text, calls, reasoning, stream):
    calls = [(f"call_{at}", *call) for at, call in enumerate(calls)]
    translation = translated(client, {**body_in(client, [user("hi")]), "stream": stream}, server)
    asked = SimpleNamespace(path=translation.path, body=translation.body, raw=True)
    steps = Say(text, calls, reasoning, "signed").render(asked).steps
    translator, reader, events = translation.reader(), BY_PATH[PATHS[client]].reader(), []
    if stream:
        reader.frames((frame for step in steps for frame in translator.frames(step)), events)
    else:
        events = reader.whole(translator.whole(*steps))
    transcript = Transcript()
    assert transcript.add(events)
    message = transcript.message(0)
    assert message.text == (text or "")
    assert [(id, name, json.loads(each or "{}")) for id, name, each in message.tool_calls] == [
        (id, name, json.loads(each)) for id, name, each in calls
    ]
