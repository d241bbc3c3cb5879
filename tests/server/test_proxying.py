import gzip
import json
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import openai
import pytest

from handrail.server.body import zstd
from handrail.testing import Say, failure, user
from handrail.testing.conversations import tool_call
from handrail.testing.replies import DONE, ENVELOPE, USAGE, Raw, chunk, frame, whole
from handrail.testing.scripted import DROP, HANG
from tests.support.clients import every_dialect
from tests.support.gateway import eventually

GUARDS = [{"use": "model_call_limit", "per_run": 9}, {"use": "response_filter", "terms": ["falcon"]}, {"use": "pii"}]
ODD_STREAMS = {
    "comments and CRLF": [
        b": hi\r\n\r\n",
        chunk({"content": "é"}, "stop").replace(b"\n", b"\r\n"),
        b"data: [DONE]\r\n\r\n",
    ],
    "no space, no DONE": [chunk({"content": None}).replace(b"data: ", b"data:"), chunk({"content": "\u2028"}, "stop")],
    "no finish reason": [chunk({"content": "a "}), b"data: [DONE]"],
    "no choices": [
        frame({"choices": []}),
        chunk({"content": "a "}, "stop"),
        frame({"choices": [], "usage": USAGE}),
        DONE,
    ],
    "a line of megabytes": [chunk({"content": "word " * 600_000}), chunk({}, "stop"), DONE],
    "an error before content": [chunk({"role": "assistant"}), frame({"error": {"message": "busy"}})],
}


@pytest.mark.parametrize("path", ["chat/completions", "completions", "embeddings"])
def test_with_no_stages_both_bodies_are_byte_identical(serve, upstream, path):
    request = b'{"model":"m" ,"messages":[{"role":"user"}],"prompt":[1],"input":"\\u00e9","n":1.00,"big":1e400}'
    reply = b'{ "choices": [{"message": {"content": "\\ud83d"}}], "new": 123456789012345678901234567890 }\n'
    upstream.says(whole(reply, headers={"x-ratelimit-remaining-tokens": "5", "set-cookie": "a=b"}))
    response = serve().http.post(f"/v1/{path}", content=request)
    assert (upstream.seen[0].path, upstream.seen[0].raw, response.content) == (f"/v1/{path}", request, reply)
    assert (response.headers["x-ratelimit-remaining-tokens"], response.headers["x-handrail-upstream"]) == ("5", "main")
    assert "set-cookie" not in response.headers


@pytest.mark.parametrize("stages", [[], GUARDS], ids=["plain", "guarded"])
@pytest.mark.parametrize("name", ODD_STREAMS)
def test_odd_streams_keep_their_bytes(serve, upstream, name, stages):
    upstream.says(Raw(ODD_STREAMS[name]))
    assert serve(*stages).post("hi", stream=True).content == b"".join(ODD_STREAMS[name])


def test_unknown_fields_survive_edits_both_ways(serve, upstream, stream):
    def reply(seen):
        call = {"index": 0, **tool_call("1", "f", json.dumps([seen.last])), "extra": {"n": 2**70}}
        said = {"delta" if stream else "message": {"tool_calls": [call]}}
        data = {**ENVELOPE, "top": 1, "choices": [{"index": 0, **said, "finish_reason": "tool_calls", "inner": 2}]}
        return Raw([frame(data), DONE]) if stream else whole(data)

    upstream.says(reply)
    text = serve(*GUARDS).post("ann@x.org", stream=stream, top_k=4, chat_template_kwargs={"a": False}).text
    assert upstream.seen[0].body.items() >= {"top_k": 4, "chat_template_kwargs": {"a": False}}.items()
    data = json.loads(text.removeprefix("data: ").split("\n")[0])
    (call,) = data["choices"][0]["delta" if stream else "message"]["tool_calls"]
    assert (data["top"], data["choices"][0]["inner"], call["extra"]) == (1, 2, {"n": 2**70})
    assert call["function"]["arguments"] == '["ann@x.org"]'


@pytest.mark.parametrize(("encoding", "codec"), [("gzip", gzip), ("deflate", zlib), ("zstd", zstd)])
def test_a_compressed_reply_is_guarded(serve, upstream, encoding, codec):
    body = codec.compress(json.dumps({"choices": [{"message": {"content": "falcon"}}]}).encode())
    upstream.says(whole(body, headers={"content-encoding": encoding}))
    assert serve(*GUARDS).ask("hi").content == "[REDACTED]"


@pytest.mark.parametrize(
    "body", [b"<html>falcon</html>", b'["falcon"]', b'{"choices": "falcon"}', b'data: {"a": "falcon"}\n\n']
)
def test_a_reply_that_cannot_be_read_is_not_passed_on(serve, upstream, body):
    upstream.says(whole(body))
    response = serve(*GUARDS).post("hi")
    assert (response.status_code, "falcon" in response.text) == (502, False)


def test_text_that_is_held_when_a_stream_breaks_is_not_released(serve, upstream):
    upstream.says(Raw([chunk({"content": "It is falco"}), 0.05, DROP]))
    text = serve(*GUARDS).post("hi", stream=True).text
    assert ('"It is "' in text, "falco" in text, text.count('"error"')) == (True, False, 1)


def test_an_upstreams_error_passes_unchanged(serve, upstream, stream):
    upstream.says(Raw([b"<h1>Slow down</h1>"], 429, {"content-type": "text/html", "retry-after": "7"}))
    response = serve(*GUARDS).post("hi", stream=stream)
    assert (response.status_code, response.text) == (429, "<h1>Slow down</h1>")
    assert (response.headers["content-type"], response.headers["retry-after"]) == ("text/html", "7")


def test_unreachable_is_502(serve, dead_url):
    response = serve(main={"url": dead_url}).post("hi")
    assert (response.status_code, response.json()["error"]["code"]) == (502, "upstream_unreachable")


@pytest.mark.parametrize(
    ("limit", "steps"),
    [
        ("first_token_timeout", [chunk({"role": "assistant"}), HANG]),
        ("idle_timeout", [chunk({"content": "a"}), HANG]),
        ("timeout", [chunk({"content": "a"}), 0.02] * 2000),
    ],
)
def test_each_timeout_is_named_and_closes_the_connection(serve, upstream, limit, steps):
    upstream.says(Raw(steps))
    with pytest.raises(openai.APIError, match=rf"timed out \({limit}\)"):
        serve(main={limit: "200ms"}).ask("hi", stream=True)
    assert upstream.seen[0].abandoned.wait(30)


def test_stream_timeouts_do_not_apply_to_whole_replies(serve, upstream):
    upstream.says(Raw([0.3, b'{"choices": [{}]}'], headers={}), Raw([HANG], headers={}))
    assert serve(main={"first_token_timeout": "50ms", "idle_timeout": "50ms"}).post("hi").status_code == 200
    assert serve(main={"timeout": "100ms"}).post("hi").status_code == 504


@every_dialect
def test_keep_alives_in_mid_stream_are_accepted(serve, upstream):
    upstream.says(["Wait ", 0.3, "for it"])
    gateway = serve(*GUARDS, keep_alive="20ms")
    assert gateway.ask("hi", stream=True).content == "Wait for it"
    assert gateway.post("hi", stream=True).text.count("\n\n") > serve().post("hi", stream=True).text.count("\n\n") + 1


@every_dialect
def test_each_dialect_passes_byte_for_byte_and_its_usage_is_counted(serve, upstream, stream):
    sent = []
    upstream.says(lambda seen: sent.append(Say("Hi.", [("1", "f", "{}")], "Hm.", "sig").render(seen)) or sent[-1])
    gateway = serve()
    response = gateway.post("hi", stream=stream, novel={"a": 1})
    assert (upstream.seen[0].raw, response.content) == (response.request.content, b"".join(sent[0].steps))
    if not (stream and gateway.dialect == "chat"):
        assert [gateway.metric("tokens_total", type=kind) for kind in ("input", "output")] == [7, 5]
    assert gateway.metric("requests_total", route=gateway.dialect) == 1


@every_dialect
def test_a_whole_reply_is_streamed_if_the_client_asked_for_that(serve, upstream):
    reply = Say("a falcon", [("1", "f", '{"a": 1}')])
    upstream.says(lambda seen: reply.render(replace(seen, raw=b'{"stream": false}')))
    answer = serve(*GUARDS).ask("hi", stream=True)
    assert (answer.content, answer.arguments, answer.finish) == ("a [REDACTED]", {"a": 1}, "tool_calls")


def test_a_long_hold_sends_real_chunks(serve, upstream):
    upstream.says(Raw([chunk({"role": "assistant", "content": "a"}), 0.4, chunk({}, "stop"), DONE]))
    gateway = serve({"use": "response_filter", "terms": ["x"], "buffer": True}, keep_alive="20ms")
    assert next(gateway.chunks()).choices[0].delta.content is None
    assert gateway.ask("hi", stream=True).content == "a"


@pytest.mark.parametrize("shadow", [[], [{"use": "pii", "mode": "shadow"}]], ids=["enforced", "with a shadow"])
@pytest.mark.parametrize(
    ("stream", "reply"),
    [
        (False, Raw([], wait_before_headers=HANG)),
        (True, Raw([chunk({"role": "assistant"}), HANG])),
        (True, Raw([chunk({"content": "Some "}), HANG])),
    ],
    ids=["waiting", "before the first token", "mid-stream"],
)
def test_a_client_that_leaves_closes_its_upstream_request(serve, upstream, stream, reply, shadow):
    gateway = serve(*GUARDS, {"use": "retry"}, *shadow)
    upstream.says(reply)
    body = json.dumps({"model": "m", "stream": stream, "messages": [user("hi")]}).encode()
    with socket.create_connection(("127.0.0.1", gateway.http.base_url.port)) as client:
        client.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        eventually(lambda: upstream.seen)
        if b"Some" in b"".join(reply.steps[:1]):
            assert client.recv(100).startswith(b"HTTP/1.1 200")
    assert upstream.seen[0].abandoned.wait(30)
    assert eventually(lambda: gateway.metric("requests_total", status="499")) == len(upstream.seen) == 1


def test_more_than_a_hundred_calls_can_be_open_at_once(serve, upstream):
    gateway, gate = serve(), Event()
    upstream.says(Raw([gate, b'{"choices": [{}]}'], headers={}))
    with ThreadPoolExecutor(130) as pool:
        calls = [pool.submit(gateway.sdk.completions.create, model="m", prompt="hi") for _ in range(130)]
        try:
            eventually(lambda: len(upstream.seen) == 130)
        finally:
            gate.set()
    assert not any(call.exception() for call in calls)


def test_aliases(serve, upstream, backup, with_backup):
    with_backup["models"]["spare"] |= {"drop": ["top_k"], "set": {"max_tokens": 9}}
    gateway = serve(**with_backup)
    gateway.ask("hi", model="spare", top_k=1, max_tokens=1, seed=2)
    assert backup.seen[0].body == {"model": "m2", "messages": [user("hi")], "max_tokens": 9, "seed": 2}
    upstream.says(whole({"data": [{"id": "m"}, {"id": "spare"}]}), failure(500))
    assert [[model.id for model in gateway.sdk.models.list()] for _ in range(2)] == [["spare", "m"], ["spare"]]


def test_unknown_models_can_be_denied(serve, upstream, with_backup):
    gateway = serve(unknown_models="deny", **with_backup)
    response = gateway.post("hi")
    assert (response.status_code, response.json()["error"]["code"]) == (404, "model_not_found")
    assert [model.id for model in gateway.sdk.models.list()] == ["spare"]
    assert not upstream.seen


def test_models_are_relayed_as_they_are_when_there_is_no_alias(serve, upstream):
    upstream.says(whole(b'{"data": [ ], "x": 1}'))
    assert serve().http.get("/v1/models").content == b'{"data": [ ], "x": 1}'


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, "Bearer k"), ({"main": {"api_key": "own"}}, "Bearer own"), ({"keys": [{"name": "a", "key": "k"}]}, None)],
)
def test_whose_credential_goes_where(serve, upstream, backup, with_backup, settings, expected):
    gateway = serve(**settings, **with_backup)
    private = {"x-api-key": "k", "cookie": "c", "x-openwebui-user-email": "ann@x.org", "x-session-id": "s"}
    for model in ("m", "spare"):
        gateway.post("hi", private, model=model)
    assert upstream.seen[0].headers.get("authorization") == expected
    assert set(upstream.seen[0].headers) & set(private) == ({"x-api-key"} if expected == "Bearer k" else set())
    assert not set(backup.seen[0].headers) & {"authorization", *private}


def test_keys(serve, upstream):
    gateway = serve(keys=[{"name": "a", "key": "right"}], passthrough=["/tokenize"])
    for method, path in (("POST", "/v1/chat/completions"), ("GET", "/v1/models"), ("POST", "/tokenize")):
        response = gateway.http.request(method, path)
        assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")
    assert not upstream.seen
    assert [gateway.http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    for headers in ({"authorization": "bearer right"}, {"x-api-key": "right"}):
        assert gateway.post("hi", headers).status_code == 200


def test_passthrough_relays_exactly_what_is_listed(serve, upstream):
    upstream.says(Raw([b"\x00", b"\xff"], 201, {"content-type": "audio/mpeg"}))
    gateway = serve(*GUARDS, passthrough=["POST /v1/audio/speech", "/tokenize", "GET /v1/files/*"])
    response = gateway.http.post("/v1/audio/speech?a=b%20c", content=b"\x01", headers={"content-type": "x/y"})
    assert (response.status_code, response.content, response.headers["content-type"]) == (
        201,
        b"\x00\xff",
        "audio/mpeg",
    )
    assert (upstream.seen[0].raw, upstream.seen[0].headers["content-type"]) == (b"\x01", "x/y")
    for path in (
        "/tokenize",
        "/v1/files/f-1",
        "/v1/audio/speech",
        "/v1/files/%2E%2E",
        "/v1/files/a%2Fb",
        "/tokenize/x",
    ):
        gateway.http.get(path)
    assert [seen.path for seen in upstream.seen] == ["/v1/audio/speech?a=b%20c", "/tokenize", "/v1/files/f-1"]


def test_every_reply_has_a_request_id_of_its_own(serve, upstream):
    gateway = serve()
    upstream.says(Say("ok"))
    replies = [
        gateway.post("hi"),
        gateway.post("hi", stream=True),
        gateway.http.get("/no"),
        gateway.http.get("/healthz"),
    ]
    assert len({reply.headers["x-handrail-request-id"] for reply in replies}) == 4


def test_a_connection_that_closes_just_after_a_stream_is_replaced(serve, upstream, monkeypatch):
    monkeypatch.setattr("handrail.upstream.client._JUST_NOW", 60)
    closed = Raw([], wait_before_headers=DROP)
    upstream.says("first", closed, "second", closed)
    gateway = serve()
    assert [gateway.ask("hi", True).content for _ in range(2)] == ["first", "second"]
    assert (gateway.post("hi").status_code, len(upstream.seen)) == (502, 3 + 4)


def test_any_other_dropped_request_is_not_sent_twice(serve, upstream):
    upstream.says("first", Raw([], wait_before_headers=DROP))
    gateway = serve()
    assert ([gateway.post("hi").status_code for _ in range(2)], len(upstream.seen)) == ([200, 502], 2)


@pytest.mark.parametrize(("header", "is_forwarded"), [("api-key", False), ("X-Api-Key", False), ("x-team", True)])
def test_an_upstream_with_a_key_in_its_headers_gets_none_of_the_clients(serve, upstream, header, is_forwarded):
    gateway = serve(main={"headers": {header: "ours"}})
    gateway.post("hi", {"openai-organization": "org"})
    gateway.http.get("/v1/models")
    for seen in upstream.seen:
        assert (seen.headers[header.lower()], "authorization" in seen.headers) == ("ours", is_forwarded)
