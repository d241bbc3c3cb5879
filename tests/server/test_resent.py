"""A history that is sent again is not parsed again, and reads just as if it were."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.errors import BadRequest
from handrail.server.body import parse_body
from handrail.server.resent import ResentBodies
from handrail.testing import assistant, user
from tests.support.clients import every_dialect

OPENING = [user("a" * 33_000), assistant("b"), user("c"), assistant("d")]
TEXTS = st.text(st.sampled_from('a"\\[]{},: \n中') | st.just("\ud800"), max_size=6) | st.just('"messages":[')
VALUES = st.recursive(
    TEXTS | st.integers(0, 99) | st.floats(0, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS | st.just("messages"), inner, max_size=2),
    max_leaves=4,
)
FIELDS = st.dictionaries(st.sampled_from(["model", "tools", "a"]), VALUES, max_size=2)
DAMAGE = st.none() | st.tuples(st.integers(1, 60), st.sampled_from([b"", b"1", b"]", b'],"messages":[1', b'"']))
TURNS = st.lists(st.tuples(st.integers(0, 3), st.lists(VALUES, max_size=4), FIELDS, FIELDS, DAMAGE), max_size=6)


def outcome(parse, *arguments):
    try:
        return repr(parse(*arguments))
    except BadRequest as error:
        return error.message


@given(TURNS, st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}]))
def test_any_run_of_turns_reads_as_each_would_alone(turns, style):
    bodies, messages = ResentBodies(), OPENING
    for dropped, added, before, after, damage in [(0, [], {}, {}, None)] * 2 + turns:
        messages = messages[: max(1, len(messages) - dropped)] + added
        raw = json.dumps({**before, "messages": messages, **after}, **style).encode()
        if damage:
            raw = raw[: -damage[0]] + damage[1] + raw[len(raw) - damage[0] + 1 :]
        assert outcome(bodies.parse, raw, "caller", "messages") == outcome(parse_body, raw)


def test_messages_are_shared_between_turns_and_not_between_callers():
    bodies = ResentBodies()

    def first_message(turn, caller):
        raw = json.dumps({"max_tokens": 10**turn, "messages": OPENING + [user("e")] * turn}).encode()
        return bodies.parse(raw, caller, "messages")["messages"][0]

    _, second, third, others = map(first_message, range(4), "aaab")
    assert third is second and others is not second


@pytest.mark.parametrize("decoy", ['{{"a": {{"messages": {}}}, "messages": [1]}}', '{{"a": {{"messages": {}}}}}'])
def test_a_known_history_in_another_place_is_not_the_requests(decoy):
    bodies = ResentBodies()
    for raw in [json.dumps({"messages": OPENING})] * 2 + [decoy.format(json.dumps(OPENING))]:
        assert bodies.parse(raw.encode(), "caller", "messages") == json.loads(raw)


@every_dialect
def test_an_edit_to_an_old_message_is_masked(serve, upstream):
    gateway, history = serve({"use": "pii"}), [*OPENING, user("e")]
    for _ in range(3):
        gateway.ask(history := [*history, assistant("f"), user("g")])
    gateway.ask([*OPENING[:2], user("ann@example.org"), *history[3:]])
    assert upstream.seen[-1].messages[2].text.startswith("[EMAIL_ADDRESS_")
    assert [len(each.messages) for each in upstream.seen] == [7, 9, 11, 11]
