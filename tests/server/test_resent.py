"""A history that is sent again is not parsed again, and reads just as if it were."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import jsonio
from handrail.errors import BadRequest
from handrail.server.body import parse_body
from handrail.server.resent import ResentBodies
from handrail.testing import assistant, user
from tests.support.clients import every_dialect

OPENING = [user("a" * 33_000), assistant("b"), user("c"), assistant("d")]
TOOLS = [{"name": "t" * 2000}]
TEXTS = st.text(st.sampled_from('a"\\[]{},: \n中') | st.just("\ud800"), max_size=6) | st.just('"messages":[')
VALUES = st.recursive(
    TEXTS | st.integers(0, 99) | st.floats(0, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS | st.just("messages"), inner, max_size=2),
    max_leaves=4,
)
LARGE = st.sampled_from([[{"name": "t" * 2000, "n": 1.5}], [{"name": "t" * 2000, "n": 2}], "s" * 2000])
FIELDS = st.dictionaries(st.sampled_from(["model", "tools", "a"]), VALUES | LARGE, max_size=2)
DAMAGE = st.none() | st.tuples(
    st.integers(1, 60), st.sampled_from([b"", b"1", b"]", b'],"messages":[1', b'"', b"\xff"])
)
TURNS = st.lists(st.tuples(st.integers(0, 3), st.lists(VALUES, max_size=4), FIELDS, FIELDS, DAMAGE), max_size=6)


def outcome(parse, *arguments):
    try:
        return repr(parse(*arguments))
    except BadRequest as error:
        return error.message


def read_and_written(bodies, raw):
    body, cache = bodies.parse(raw, "caller", "messages")
    return body, parse_body(cache.dumps(body, "messages"))


def read_and_written_alone(raw):
    return parse_body(raw), parse_body(jsonio.dumps(parse_body(raw)))


@given(TURNS, st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}]))
def test_any_run_of_turns_reads_as_each_would_alone(turns, style):
    bodies, messages = ResentBodies(), OPENING
    for dropped, added, before, after, damage in [(0, [], {}, {}, None)] * 2 + turns:
        messages = messages[: max(1, len(messages) - dropped)] + added
        raw = json.dumps({**before, "messages": messages, **after}, **style).encode()
        if damage:
            raw = raw[: -damage[0]] + damage[1] + raw[len(raw) - damage[0] + 1 :]
        assert outcome(read_and_written, bodies, raw) == outcome(read_and_written_alone, raw)


@pytest.mark.parametrize("field", ["messages", "tools"])
def test_values_are_shared_between_turns_and_not_between_callers(field):
    bodies = ResentBodies()

    def first_item(turn, caller):
        raw = json.dumps({"max_tokens": 10**turn, "messages": OPENING + [user("e")] * turn, "tools": TOOLS}).encode()
        return bodies.parse(raw, caller, "messages")[0][field][0]

    _, second, third, others = map(first_item, range(4), "aaab")
    assert third is second and others is not second


@pytest.mark.parametrize("first, second", [(TOOLS, TOOLS), (TOOLS, 1), (1, TOOLS), (1, 12)])
def test_a_repeated_field_is_refused_though_its_value_is_known(first, second):
    bodies, known = ResentBodies(), json.dumps({"messages": OPENING, "tools": TOOLS}).encode()
    for _ in range(3):
        bodies.parse(known, "caller", "messages")
    raw = f'{{"messages": {json.dumps(OPENING)}, "tools": {json.dumps(first)}, "tools": {json.dumps(second)}}}'
    with pytest.raises(BadRequest, match="duplicate key"):
        bodies.parse(raw.encode(), "caller", "messages")


def worked_on(bodies, messages, added=()):
    """The items that a turn has to work on, as the last turn has not."""
    body, cache = bodies.parse(json.dumps({"messages": messages}).encode(), "caller", "messages")
    seen = []
    cache.map("seen", seen.append, [*body["messages"], *added])
    return seen


def test_a_turn_works_only_on_its_last_messages():
    bodies, history = ResentBodies(), [*OPENING, *map(user, "efghijkl")]
    *_, last = (worked_on(bodies, history[:length]) for length in range(4, len(history) + 1))
    assert last == history[-3:]


@pytest.mark.parametrize("length, is_kept", [(1000, True), (500_000, False)])
def test_what_stages_add_is_kept_only_in_proportion_to_the_request(length, is_kept):
    bodies, added = ResentBodies(), user("l" * length)
    *_, last = (worked_on(bodies, OPENING, [added]) for _ in range(3))
    assert (added not in last) is is_kept


@pytest.mark.parametrize("decoy", ['{{"a": {{"messages": {}}}, "messages": [1]}}', '{{"a": {{"messages": {}}}}}'])
def test_a_known_history_in_another_place_is_not_the_requests(decoy):
    bodies = ResentBodies()
    for raw in [json.dumps({"messages": OPENING})] * 2 + [decoy.format(json.dumps(OPENING))]:
        assert bodies.parse(raw.encode(), "caller", "messages")[0] == json.loads(raw)


@every_dialect
def test_an_edit_to_an_old_message_is_masked(serve, upstream):
    gateway, history = serve({"use": "pii"}), [*OPENING, user("e")]
    for _ in range(3):
        gateway.ask(history := [*history, assistant("f"), user("g")])
    gateway.ask([*OPENING[:2], user("ann@example.org"), *history[3:]])
    assert upstream.seen[-1].messages[2].text.startswith("[EMAIL_ADDRESS_")
    assert [len(each.messages) for each in upstream.seen] == [7, 9, 11, 11]
