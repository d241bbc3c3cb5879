from contextlib import suppress

import pytest

from handrail import Message, jsonio
from handrail.api.call import Call, Turn
from handrail.dialects.marks import cache_marks
from handrail.dialects.parts import is_base64_url
from handrail.dialects.registry import BY_PATH
from handrail.dialects.tools import ToolSpec
from handrail.dialects.translate.request import Untranslatable
from handrail.dialects.view import View
from handrail.errors import BadRequest
from handrail.server.body import parse_body
from handrail.testing.conversations import PATHS
from tests.fuzz.engine import fuzz
from tests.fuzz.mutations import Mutator, garbled, places
from tests.fuzz.samples import ADDRESS, REQUESTS
from tests.support.translations import others, translated

MUTATE = Mutator(REQUESTS.values())
READINGS = ("system", "newest", "tools_used", "optional_tools", "needs_tools", "opens_conversation", "user_text")
# Ids, tags and settings are never edited, so they may hold anything.
NOT_GUARDED = {"id", "role", "type", "name", "model", "call_id", "tool_call_id", "tool_use_id", "signature"}
NOT_GUARDED |= {"cache_control", "stream_options", "conversation", "encrypted_content", "headers", "file_data", "data"}
NOT_GUARDED |= {"previous_response_id"}


def check_request(path, sent):
    dialect = BY_PATH[path]
    raw = sent if isinstance(sent, bytes) else jsonio.dumps(sent)
    try:
        dialect.check(body := parse_body(raw))
    except BadRequest:
        return
    view = View(dialect, body)
    for name in READINGS:
        getattr(view, name)
    list(view.tool_results(whole_run=True))
    assert view.tokens >= 0
    assert 0 <= (dialect.max_output_tokens(body) or 0) <= 10**13
    check_slots(view)
    for edited in edits_of(Call(None, Turn(), view, raw, "m", None, None)):
        after = View(dialect, jsonio.loads(jsonio.dumps(edited)))
        assert len(after.messages) <= len(after.pieces)
    assert isinstance(view.other_models, dict)
    for server in others(dialect.route) if path in PATHS.values() else ():
        with suppress(Untranslatable):
            translation = translated(dialect.route, body, server)
            theirs, translated_body = BY_PATH[translation.path], jsonio.loads(jsonio.dumps(translation.body))
            if translated_body.get(theirs.input_field):  # One that says nothing is the server's to refuse.
                theirs.check(translated_body)
    assert body == parse_body(raw), "an edit changed the original"


def check_slots(view):
    """Each slot is where it says, and together they cover the planted address."""
    covered = []
    for part in view.parts:
        values = dict(places(part.value))
        for slot in view.dialect.slots(part):
            assert values[slot.path] == (jsonio.loads(slot.text.encode()) if slot.form == "tree" else slot.text)
            covered.append(part.path + slot.path)
    for path, value in places(view.body):
        if isinstance(value, str) and ADDRESS in value and NOT_GUARDED.isdisjoint(path) and not view.unreadable:
            assert is_base64_url(value) or any(path[: len(each)] == each for each in covered), path


def edits_of(call):
    view, dialect, body = call.view, call.view.dialect, call.view.body
    history, tools = dialect.history, dialect.tools
    calls = [call.with_system("s", position) for position in ("append", "prepend", "replace")]
    calls += [call.with_messages([each.with_text(text) for each in call.messages]) for text in ("new", "")]
    calls += [call.with_messages(call.messages[1:]), call.followed_by(Message("assistant", "a"), "b")]
    calls.append(call.with_tools(["g"]))
    yield from (each.view.body for each in calls)
    yield view.with_pieces([piece._replace(value=history.withheld(piece, "n")) for piece in view.pieces]).body
    yield view.with_pieces(
        [piece._replace(value=history.without_signed_reasoning(piece)) for piece in view.pieces]
    ).body
    yield dialect.without_own_replies(body)
    edits = [view.media(view.parts, "n"), dialect.without_seals(body, dialect.seals(body))]
    edits += [dialect.asking_for_usage(body), cache_marks(body, "5m") if history.field == "messages" else {}]
    if tools:
        edits += [tools.without(body, tools.hosted(body)), tools.without_forced_choice(body, ["f"])]
        edits.append(tools.declaring(body, [ToolSpec("h", "", {})]))
    yield from (jsonio.patch(body, each) for each in edits if each)
    dialect.previous_reply_id(body)
    dialect.as_stream(body, dialect.answer(body, "a"))


@pytest.mark.parametrize("path", REQUESTS)
def test_a_request_is_refused_or_can_be_read_and_edited(path):
    def make(random):
        sample = random.choice(REQUESTS[path])
        return path, garbled(random, jsonio.dumps(sample)) if random.random() < 0.1 else MUTATE(random, sample)

    fuzz(make, check_request, cases=250)


def test_a_result_in_an_assistants_message_is_not_taken_for_a_tools():
    body = {"messages": [{"role": "assistant", "content": [{"type": "text", "text": "a"}, {"type": "tool_result"}]}]}
    view = View(BY_PATH["/v1/messages"], body)
    assert view.with_messages([view.messages[0].with_text("b")]).body["messages"][0]["content"][0] == {
        "type": "text",
        "text": "b",
    }


def test_a_message_is_not_taken_for_an_image():
    view = View(
        BY_PATH["/v1/messages"], {"messages": [{"role": "user", "type": "image", "content": [{"type": "image"}]}]}
    )
    assert list(view.media(view.parts, "n")) == [("messages", 0, "content", 0)]


@pytest.mark.parametrize("path", PATHS.values())
def test_a_link_that_only_starts_as_a_data_url_is_scanned(path):
    message = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"data:{ADDRESS}"}}]}
    view = View(BY_PATH[path], {BY_PATH[path].input_field: [message]})
    assert any(ADDRESS in slot.text for part in view.parts for slot in view.dialect.slots(part))
