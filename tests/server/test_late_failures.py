import json

import httpx2
import pytest

from handrail.testing import Say, failure, tool_use, user
from handrail.testing.conversations import PATHS, body_in
from handrail.testing.replies import Raw
from handrail.testing.scripted import DROP
from tests.support.gateway import eventually
from tests.support.payments import APPROVAL, Payments

LATER_TURNS = {
    "an error": (failure(500, "The model is on fire."), "The model is on fire."),
    "a page": (Raw([b"<h1>Bad gateway</h1>"], status=502, headers={"content-type": "text/html"}), "Bad gateway"),
    "no body": (Raw([], status=503), "answered 503"),
    "a drop": (Raw([b'{"id": ', DROP], headers={}), "dropped the connection"),
    "a refusal": ("falcon", "policy"),
}


@pytest.mark.parametrize("later_turn", LATER_TURNS)
def test_a_whole_reply_that_fails_after_keep_alives_says_why(serve, upstream, closing, dialect, later_turn):
    reply, said = LATER_TURNS[later_turn]
    upstream.says(Say(calls=[tool_use("pay")]), reply)
    no_falcon = {"use": "response_filter", "terms": ["falcon"], "action": "deny"}
    desk = closing(Payments(serve, upstream, APPROVAL, no_falcon, keep_alive="20ms"))
    body = {"model": "m", **body_in(dialect, [user("Pay.")])}
    with desk.gateway.http.stream("POST", PATHS[dialect], json=body) as response:
        chunks = response.iter_bytes()
        assert next(chunks).isspace()
        desk.admin(f"approvals/{eventually(desk.pending)[0]}", {"decision": "reject"})
        answer = json.loads(b"".join(chunks))
    assert said in answer["error"]["message"] and answer["error"]["type"]
    assert answer.get("type") == ("error" if dialect == "messages" else None)


def test_a_passthrough_body_that_breaks_is_left_unfinished(serve, upstream, caplog):
    upstream.says(Raw([b'{"data": [', 0.05, DROP], headers={"content-type": "application/json"}))
    gateway = serve(passthrough=["GET /v1/files"])
    with caplog.at_level("CRITICAL", "uvicorn.error"), pytest.raises(httpx2.RemoteProtocolError):
        gateway.http.get("/v1/files")
