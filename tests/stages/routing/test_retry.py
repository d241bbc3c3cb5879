import time
from email.utils import formatdate

import pytest

from handrail import Call
from handrail.testing import failure
from handrail.testing.replies import Raw, whole
from handrail.testing.scripted import DROP
from tests.support.clients import every_dialect

RETRY = {"use": "retry"}


@pytest.fixture
def pauses(monkeypatch):
    asked = []

    async def note(_, seconds):
        asked.append(seconds)

    monkeypatch.setattr(Call, "pause", note)
    return asked


@every_dialect
def test_it_tries_again_until_an_attempt_works(serve, upstream, stream):
    upstream.says(failure(429), Raw([DROP]), "third")
    assert serve({**RETRY, "backoff": "5ms"}).ask("hi", stream).content == "third"
    assert upstream.seen[0].raw == upstream.seen[2].raw


def test_backoff_doubles_with_jitter_and_the_last_error_passes(serve, upstream, pauses):
    upstream.says(*[failure(500)] * 4, failure(503, "last"))
    response = serve({**RETRY, "attempts": 5, "backoff": "1s", "max_backoff": "4s"}).post("hi")
    assert (response.status_code, response.json()["error"]["message"]) == (503, "last")
    assert all(step / 2 <= pause <= step for pause, step in zip(pauses, (1, 2, 4, 4), strict=True))
    assert pauses[2] != pauses[3]


@pytest.mark.parametrize("header", ["retry-after", "retry-after-ms", "date"])
def test_retry_after_is_honoured(serve, upstream, pauses, header):
    gateway = serve({**RETRY, "backoff": 0})
    value = {"retry-after": "20", "retry-after-ms": "20000", "date": formatdate(time.time() + 21, usegmt=True)}[header]
    upstream.says(failure(429, headers={header.replace("date", "retry-after"): value}), "ok")
    assert gateway.ask("hi").content == "ok"
    assert 10 < pauses[0] <= 21


@pytest.mark.parametrize(
    "reply",
    [
        failure(400),
        whole({"error": {"code": "context_length_exceeded"}}, 400),
        failure(429, headers={"retry-after": "3600"}),
        failure(500, headers={"x-should-retry": "false"}),
    ],
)
@every_dialect
def test_what_would_fail_again_is_passed_on_at_once(serve, upstream, reply):
    upstream.says(reply)
    response = serve(RETRY).post("hi")
    assert (response.status_code, len(upstream.seen)) == (reply.status, 1)
    assert response.headers.get("retry-after") == reply.headers.get("retry-after")
