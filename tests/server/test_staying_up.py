import gc
import gzip
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event

import openai
import pytest

from handrail.server import protocol
from handrail.server.handler import RequestHandler
from handrail.testing import Say, user
from handrail.testing.replies import Raw, chunk
from handrail.testing.scripted import HANG
from tests.support.gateway import eventually

HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


def connect(gateway):
    return socket.create_connection(("127.0.0.1", gateway.http.base_url.port), 30)


def until_closed(client):
    received = b""
    with suppress(ConnectionResetError):
        while more := client.recv(1 << 16):
            received += more
    return received


def test_past_the_cap_requests_get_503_and_the_probes_still_answer(serve, upstream):
    gateway, gate = serve(max_in_flight=2), Event()
    upstream.says(Raw([gate, b'{"choices": [{}]}'], headers={}))
    with ThreadPoolExecutor() as pool:
        for _ in range(2):
            pool.submit(gateway.post, "hi")
        eventually(lambda: len(upstream.seen) == 2)
        refused = gateway.post("hi")
        assert (gateway.http.get("/readyz").status_code, gateway.metric("requests_in_flight")) == (200, 2)
        gate.set()
    assert (refused.status_code, refused.json()["error"]["code"], refused.headers["retry-after"]) == (
        503,
        "overloaded",
        "1",
    )
    eventually(lambda: gateway.metric("requests_in_flight") == 0)
    assert (gateway.post("hi").status_code, gateway.metric("shed_total", reason="max_in_flight")) == (200, 1)


def test_bodies_together_are_capped_also_once_decompressed(serve, upstream):
    gateway, gate = serve(max_buffered="1MB"), Event()
    upstream.says(Raw([gate, b'{"choices": [{}]}'], headers={}))
    packed = gzip.compress(json.dumps({"model": "m", "messages": [user("a" * 700_000)]}).encode())

    def send():
        return gateway.http.post("/v1/chat/completions", content=packed, headers={"content-encoding": "gzip"})

    with ThreadPoolExecutor() as pool:
        pool.submit(send)
        eventually(lambda: upstream.seen)
        assert "max_buffered" in send().text
        gate.set()
    eventually(lambda: gateway.metric("requests_in_flight") == 0)
    assert gateway.post("a" * 2_000_000).status_code == 200


@pytest.mark.parametrize("opening", [b"", b"POST /v1/chat/completions HTTP/1.1\r\nX: ", HEAD % 100_000 + b"{"])
def test_a_client_that_trickles_is_cut_off(serve, opening):
    gateway = serve(client_timeout="200ms")
    with connect(gateway) as client:
        client.sendall(opening)

        def is_cut():
            with suppress(OSError):
                client.send(b" " if opening else b"")
            return gateway.metric("shed_total", reason="client_timeout")

        eventually(is_cut)
        assert until_closed(client).startswith(b"HTTP/1.1 408")
    eventually(lambda: gateway.metric("requests_in_flight") == 0)


def test_waiting_for_the_model_or_between_requests_is_no_stall(serve, upstream):
    gateway = serve(client_timeout="200ms")
    upstream.says(Raw([0.6, b'{"choices": [{}]}'], headers={}))
    body = json.dumps({"model": "m", "messages": [user("hi")]}).encode()
    with connect(gateway) as client:
        client.sendall(HEAD % len(body) + body)
        assert client.recv(1000).startswith(b"HTTP/1.1 200")
        assert gateway.post("hi").status_code == 200
        client.sendall(b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert until_closed(client).endswith(b'{"status":"ok"}')


def test_a_client_that_stops_reading_is_cut_off_and_its_upstream_closed(serve, upstream):
    gateway = serve(client_timeout="300ms")
    upstream.says(Raw([*[chunk({"content": "a" * 100_000})] * 400, HANG]))
    body = json.dumps({"model": "m", "stream": True, "messages": [user("hi")]}).encode()
    with connect(gateway) as client:
        client.sendall(HEAD % len(body) + body)
        assert eventually(lambda: upstream.seen)[0].abandoned.wait(30)
    assert gateway.metric("shed_total", reason="client_timeout") == 1


def test_endless_headers_are_refused(serve):
    gateway = serve()
    assert gateway.post("hi", {"x-long": "a" * 60_000}).status_code == 200
    with connect(gateway) as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"a" * 66_000)
        assert until_closed(client).startswith(b"HTTP/1.1 431")


def test_idle_connections_make_room_for_new_ones(serve, monkeypatch):
    monkeypatch.setattr(protocol, "_SPARE_CONNECTIONS", 3)
    gateway = serve(max_in_flight=1)
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(gateway)) for _ in range(12)]
        assert gateway.ask("hi").content == "ok"
        assert [until_closed(each) for each in idle[:7]] == [b""] * 7


@pytest.mark.parametrize("flood", [b"a" * (1 << 20), b": comment\n\n" * 1000], ids=["one line", "comments"])
def test_an_upstream_that_never_ends_is_cut_off(serve, upstream, flood):
    upstream.says(Raw([*[flood] * 40, HANG]))
    assert serve().post("hi", stream=True).status_code == 502
    assert upstream.seen[0].abandoned.wait(30)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_sigterm_lets_a_stream_finish(spawn, write_policy, upstream, on_redis, workers):
    gateway, gate = spawn("--policy", write_policy(**on_redis), "--workers", workers), Event()
    upstream.says(Say(["Before", gate, " and after."]))
    pieces = filter(None, gateway.pieces())
    assert next(pieces) == "Before"
    gateway.process.terminate()
    eventually(lambda: '"in_flight":1' in gateway.output)
    if workers == 1:
        assert gateway.http.get("/readyz").status_code == 503
        assert gateway.post("hi").json()["error"]["code"] == "shutting_down"
    gate.set()
    assert list(pieces) == [" and after."]
    assert gateway.process.wait(20) == 0
    assert "Traceback" not in gateway.output


def test_a_stream_that_outlasts_the_drain_ends_in_an_error(spawn, write_policy, upstream, tmp_path):
    gateway = spawn("--policy", write_policy(drain_timeout="200ms", audit={"path": "audit.jsonl"}))
    upstream.says(Say(["Before", HANG]))
    pieces = filter(None, gateway.pieces())
    assert next(pieces) == "Before"
    gateway.process.terminate()
    with pytest.raises(openai.APIError, match="shutting down"):
        list(pieces)
    gateway.process.wait(20)
    assert upstream.seen[0].abandoned.wait(30)
    assert '"error":"shutting_down"' in (tmp_path / "audit.jsonl").read_text()


def test_a_request_is_freed_without_the_collector(serve, any_store, stream, tmp_path):
    stages = {"use": "pii"}, {"use": "budget", "tokens": 9999}, {"use": "fallback", "models": ["spare"]}
    gateway = serve(*stages, audit={"path": str(tmp_path / "audit.jsonl")}, **any_store)
    gc.collect()
    before = {id(each) for each in gc.get_objects() if type(each) is RequestHandler}
    gc.disable()
    try:
        for _ in range(10):
            gateway.ask("ann@x.org", stream)
        eventually(
            lambda: sum(type(each) is RequestHandler and id(each) not in before for each in gc.get_objects()) < 3, 10
        )
    finally:
        gc.enable()


def test_sigterm_waits_for_a_reply_that_is_still_being_read(spawn, write_policy, upstream):
    gateway, text = spawn("--policy", write_policy()), "a" * 10_000_000
    upstream.says({"choices": [{"message": {"content": text}}]})
    with gateway.http.stream("POST", "/v1/chat/completions", json={"model": "m", "messages": [user("hi")]}) as reply:
        gateway.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            gateway.process.wait(4)
        assert json.loads(reply.read())["choices"][0]["message"]["content"] == text
    gateway.process.wait(20)


@pytest.mark.parametrize("size", [70_000, 3_000_000])
def test_a_client_that_leaves_after_a_large_upload_is_noticed(serve, upstream, size):
    upstream.says(Raw([HANG]))
    body = json.dumps({"model": "m", "messages": [user("a" * size)]}).encode()
    with connect(serve()) as client:
        client.sendall(HEAD % len(body) + body)
        eventually(lambda: upstream.seen)
    assert upstream.seen[0].abandoned.wait(30)


def test_requests_in_one_packet_are_answered_in_order_even_after_a_head(serve, upstream):
    upstream.says("first", "second")
    body = json.dumps({"model": "m", "messages": [user("hi")]}).encode()
    post, head = HEAD % len(body) + body, b"HEAD /nowhere HTTP/1.1\r\nHost: localhost\r\n%b\r\n"
    with connect(serve()) as client:
        client.sendall(head % b"" + post + post + head % b"Connection: close\r\n")
        answers = until_closed(client).split(b"HTTP/1.1 ")[1:]
    assert [answer[:3] for answer in answers] == [b"404", b"200", b"200", b"404"]
    assert b"first" in answers[1] and b"second" in answers[2]
