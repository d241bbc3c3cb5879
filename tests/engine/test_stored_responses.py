"""`previous_response_id` on a server that keeps nothing."""

import openai
import pytest

from handrail.testing import user
from tests.support.tools import NO_DELETE, calling, story

CHAT_ONLY = {"speaks": ["chat"]}


def respond(sdk, stream=False, **fields):
    if not stream:
        return sdk.responses.create(model="m", **fields)
    return list(sdk.responses.create(model="m", stream=True, **fields))[-1].response


def test_a_conversation_goes_on_at_another_replica_with_its_hidden_turns_and_values(serve, upstream, stream, any_store):
    one, other = (serve(NO_DELETE, {"use": "pii"}, main=CHAT_ONLY, **any_store).sdk for _ in range(2))
    upstream.says(calling("delete"), calling("read"), lambda seen: f"For {seen.placeholders[0]}.")
    first = respond(one, stream, input="I am ann@x.org", instructions="Only now.")
    output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "text"}
    second = respond(other, stream, input=[output], previous_response_id=first.id)
    assert (second.output_text, second.previous_response_id) == ("For ann@x.org.", first.id)
    assert [kind for kind, _ in story(upstream.seen[-1])] == ["user", "call", "result", "call", "result"]
    assert not any("ann@" in seen.text for seen in upstream.seen)
    assert one.responses.retrieve(second.id).output_text == "For ann@x.org."


def test_long_conversations_and_their_branches(serve, upstream, state_folder):
    upstream.says(lambda seen: f"Got {seen.last}")
    sdk, ids = serve(main=CHAT_ONLY).sdk, [None]
    for turn in range(12):
        ids.append(respond(sdk, input=f"falcon {turn}", previous_response_id=ids[-1]).id)
    respond(sdk, input="Back.", previous_response_id=ids[2])
    assert len(upstream.seen[-2].messages) == 23
    texts = [each.text for each in upstream.seen[-1].messages]
    assert texts == ["falcon 0", "Got falcon 0", "falcon 1", "Got falcon 1", "Back."]
    assert not any(b"falcon" in path.read_bytes() for path in state_folder.iterdir())


def test_an_item_can_be_referred_to(serve, upstream):
    sdk = serve(main=CHAT_ONLY).sdk
    reference = {"type": "item_reference", "id": respond(sdk, input="Hi.").output[0].id}
    respond(sdk, input=[user("Hi."), reference, user("More.")])
    assert [each.text for each in upstream.seen[1].messages] == ["Hi.", "ok", "More."]


def test_a_response_is_its_owners_alone(serve, upstream):
    sdk = serve(main=CHAT_ONLY).sdk
    kept, unkept = respond(sdk, input="Hi."), respond(sdk, input="Hi.", store=False)
    for client, id in ((sdk.with_options(api_key="other"), kept.id), (sdk, unkept.id), (sdk, "resp_unknown")):
        with pytest.raises(openai.NotFoundError, match="previous_response_id"):
            respond(client, input="More.", previous_response_id=id)
        with pytest.raises(openai.NotFoundError):
            client.responses.retrieve(id)
    assert len(upstream.seen) == 2


def test_a_response_outlasts_a_new_secret(serve, upstream):
    first = respond(serve(main=CHAT_ONLY, secret="old").sdk, input="Hi.")
    respond(serve(main=CHAT_ONLY, secret=["new", "old"]).sdk, input="More.", previous_response_id=first.id)
    assert len(upstream.seen[1].messages) == 3


def test_a_fetch_shows_nothing_that_a_stage_added(serve):
    sdk = serve({"use": "prompt", "system": "Our own prompt."}, {"use": "todo_list"}, main=CHAT_ONLY).sdk
    fetched = sdk.responses.retrieve(respond(sdk, input="Hi.", instructions="Be brief.").id)
    assert (fetched.instructions, fetched.tools) == ("Be brief.", [])


def test_references_count_against_the_limit(serve, upstream):
    upstream.says("word " * 40_000)
    sdk = serve(main=CHAT_ONLY).sdk
    with pytest.raises(openai.BadRequestError, match="over 64 MB"):
        respond(sdk, input=[{"id": respond(sdk, input="Hi.").output[0].id}] * 400)


def test_a_budget_counts_the_stored_history(serve, upstream):
    upstream.says({"choices": [{"message": {"content": "ok"}}]})
    sdk = serve({"use": "budget", "tokens": 60_000}, main=CHAT_ONLY).sdk
    first = respond(sdk, input="word " * 40_000, max_output_tokens=20)
    with pytest.raises(openai.PermissionDeniedError, match="budget"):
        respond(sdk, input="More.", max_output_tokens=20, previous_response_id=first.id)
