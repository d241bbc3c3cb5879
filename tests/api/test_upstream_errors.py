"""What an upstream's error may not tell the client."""

import base64
import json
import secrets
from urllib.parse import quote

import pytest

from handrail.testing import Say, failure
from handrail.testing.replies import Raw, event, frame, whole
from tests.support.clients import SDK_ERRORS, every_dialect

KEY = f"{secrets.token_hex(8)}/+{secrets.token_hex(8)}"
FILTER = {"use": "response_filter", "terms": ["falcon", "猎鹰"]}
PII = {"use": "pii", "apply_to": ["input", "output"]}
# The stages, the upstream's settings, and what must not get out.
GUARDS = {
    "term": ([FILTER], {}, "falcon"),
    "deny": ([{**FILTER, "action": "deny", "buffer": True}], {}, "猎鹰"),
    "pii": ([PII], {}, "kai@x.org"),
    "api_key": ([], {"api_key": KEY}, KEY),
    "header": ([], {"headers": {"X-Gateway-Auth": f"Bearer {KEY}"}}, KEY),
}


def escaped(text):
    return "".join(f"\\u{ord(each):04x}" for each in text)


def error_frame(dialect, message):
    error = {"type": "server_error", "message": message}
    return frame({"error": error}) if dialect == "chat" else event("error", error=error)


def failing_after(text, last, pause=0.01):
    """A stream that fails after `text`, or before any content."""

    def reply(seen):
        steps = Say([text or "unsent", None]).render(seen).steps
        return Raw([*steps[: steps.index(None) if text else 1], pause, last])

    return reply


@pytest.mark.parametrize("guard", GUARDS)
@every_dialect
def test_no_form_of_error_quotes_what_is_forbidden(serve, upstream, dialect, guard):
    stages, main, secret = GUARDS[guard]
    gateway, message = serve(*stages, main=main), f"Bad {secret} here"
    header = {"x-request-id": secret, "x-ratelimit-limit": "9", "retry-after": "3"}
    as_status = [
        failure(400, message, header),
        whole(b'{"error": {"message": "Bad %b here"}}' % escaped(secret).encode(), 400),
        whole(b'{"error": {"message": "Bad %b here' % escaped(secret).encode(), 400),
        whole({"error": {"metadata": {"raw": f'Got {{"a": "Bad {escaped(secret)} here"}}'}}}, 400),
        whole({"detail": [{message: 1}]}, 422),
        whole({"error": {"message": message}}),
        Raw([f"<p>{message}</p>".encode()], 502, {"content-type": "text/html"}),
    ]
    last = error_frame(dialect, message)
    in_stream = [failing_after("", last), failing_after("Hello, ", last)]
    for reply, stream in [*((each, each is as_status[0]) for each in as_status), *((each, True) for each in in_stream)]:
        upstream.says(reply)
        response = gateway.post("hi", stream=stream)
        assert "Bad [REDACTED" in response.text
        assert secret not in response.text + str(response.headers.items()) and escaped(secret) not in response.text
        assert response.status_code == getattr(reply, "status", 200)
        if reply is as_status[0]:
            assert response.headers.keys() & header.keys() == {"x-ratelimit-limit", "retry-after"}
    with pytest.raises(SDK_ERRORS, match=r"Bad \[REDACTED"):
        gateway.ask("hi", stream=True)


@pytest.mark.parametrize("guard", ["term", "pii", "api_key"])
@pytest.mark.parametrize("output", [[], [{"id": "1", "type": "message", "content": [{"text": "Hi"}]}]])
@pytest.mark.parametrize("dialect", ["responses"], indirect=True)
def test_a_failed_response(serve, upstream, dialect, stream, guard, output):
    stages, main, secret = GUARDS[guard]
    failed = {"id": "resp_1", "status": "failed", "output": output, "error": {"message": f"Bad {secret}"}}
    upstream.says(Raw([event("response.failed", response=failed)]) if stream else whole(failed))
    text = serve(*stages, main=main).post("hi", stream=stream).text
    assert "Bad [REDACTED" in text and secret not in text


@every_dialect
def test_an_error_brings_no_held_text_with_it(serve, upstream, dialect):
    def reply(seen):
        steps = Say(["fal", "con", None]).render(seen).steps
        return Raw([b"".join(steps[: steps.index(None)]) + error_frame(dialect, "Overloaded")])

    upstream.says(reply)
    text = serve({**FILTER, "buffer": True}).post("hi", stream=True).text
    assert "Overloaded" in text and '"fal"' not in text


@every_dialect
def test_a_harmless_error_passes_word_for_word(serve, upstream, stream):
    body = b'{ "error": {"message": "My App 2023-06-01: \\u00e9, ann@x.org", "limit": 1.50, "code": 400} }\n'
    upstream.says(whole(body, 400, {"x-request-id": "req_1"}))
    main = {"api_key": "k", "headers": {"x-title": "My App", "anthropic-version": "2023-06-01", "api-key": KEY}}
    response = serve(FILTER, PII, main=main).post("I am ann@x.org", stream=stream)
    assert (response.status_code, response.content, response.headers["x-request-id"]) == (400, body, "req_1")


@pytest.mark.parametrize("guard", ["term", "pii", "api_key"])
def test_a_repeated_key_hides_nothing(serve, upstream, guard):
    stages, main, secret = GUARDS[guard]
    upstream.says(whole(b'{"error": {"message": "%b", "message": "fine"}}' % secret.encode(), 400))
    assert serve(*stages, main=main).post("hi").content == b'{"error":{"message":"fine"}}'


def test_shadow_changes_nothing(serve, upstream):
    upstream.says(failure(400, "falcon, kai@x.org"))
    gateway = serve({**FILTER, "mode": "shadow"}, {**PII, "mode": "shadow"})
    assert gateway.post("hi").json()["error"]["message"] == "falcon, kai@x.org"


def test_retry_and_fallback_see_the_true_kind(serve, upstream, backup, with_backup):
    fallback = {"use": "fallback", "models": ["spare"], "errors": ["context_overflow"]}
    upstream.says(failure(503, "prompt", {"retry-after": "0"}), failure(400, "prompt is too long"))
    gateway = serve(fallback, {"use": "retry", "backoff": "1ms"}, {**FILTER, "terms": ["prompt"]}, **with_backup)
    assert (gateway.ask("hi").content, len(upstream.seen)) == ("from the backup", 2)


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_fallbacks_key_is_kept_too(serve, backup, dead_url, api):
    backup.says(failure(401, f"Bad {KEY}"))
    upstreams = {"spare": {"url": backup.url, "api": api, "api_key": KEY}}
    settings = {"main": {"url": dead_url}, "upstreams": upstreams, "models": {"spare": {"upstream": "spare"}}}
    response = serve({"use": "fallback", "models": ["spare"]}, **settings).post("hi")
    assert (response.status_code, response.json()["error"]["message"]) == (401, "Bad [REDACTED]")


def test_routes_with_no_stage_keep_credentials_too(serve, upstream):
    password = secrets.token_hex(6)
    basic = base64.b64encode(f"me:{password}".encode()).decode()
    main = {"api_key": KEY, "headers": {"proxy-authorization": f"Basic {basic}"}}
    gateway = serve(main=main, passthrough=["GET /v1/files"])
    message = " ".join([KEY, quote(KEY, safe=""), KEY.replace("/", "\\/"), basic, password])
    for path in ("/v1/models", "/v1/files"):
        upstream.says(failure(401, message, {"x-request-id": KEY}))
        response = gateway.http.get(path)
        assert (response.status_code, response.json()["error"]["message"]) == (401, " ".join(["[REDACTED]"] * 5))
        assert "x-request-id" not in response.headers
    last = frame({"error": {"message": KEY}})
    upstream.says(Raw([b"data: 1\n\n", last[:40], 0.01, last[40:]]))
    first, error, _ = gateway.http.get("/v1/files").text.split("\n\n")
    assert (first, json.loads(error[6:])) == ("data: 1", {"error": {"message": "[REDACTED]"}})


def test_a_placeholder_for_a_key_and_a_plain_header_are_no_secrets(serve, upstream):
    upstream.says(failure(404, said := "No such model with 4096 tokens; try `ollama pull qwen3`."))
    gateway = serve(main={"api_key": "ollama", "headers": {"x-max-tokens": "4096", "x-author": "model"}})
    assert gateway.post("hi").json()["error"]["message"] == said
