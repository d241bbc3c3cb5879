import json
import socket
import ssl
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import urlsplit

import psutil
import pytest

from handrail.upstream.client import Client
from handrail.upstream.headers import headers_for
from handrail.upstream.routing import Upstream
from tests.store.deployments import Certificates


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps({"choices": [{"message": {"content": "over TLS"}}]}).encode()
        self.send_response(200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def tls_url(tmp_path):
    files = Certificates(tmp_path).options
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files["ssl_certfile"], files["ssl_keyfile"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.mark.parametrize(
    ("roots", "status", "said"),
    [
        ("certificate.pem", 200, "over TLS"),
        (None, 502, "could not be reached (SSLCertVerificationError)"),
        ("absent.pem", 502, "could not be reached (SSL_CERT_FILE cannot be read)"),
        ("key.pem", 502, "could not be reached (SSL_CERT_FILE cannot be read)"),
    ],
)
def test_an_upstreams_certificate_is_checked(serve, tls_url, tmp_path, monkeypatch, roots, status, said):
    gateway = serve(main={"url": tls_url})
    if roots:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / roots))
    reply = gateway.post("hi")
    assert (reply.status_code, said in reply.text) == (status, True), reply.text


def test_nothing_is_added_to_a_request_but_its_framing(serve, upstream):
    gateway = serve(main={"url": f"{upstream.url}?sig=a%2Fb%7E"})
    gateway.http.headers.clear()
    gateway.post("hi")
    assert set(upstream.seen[0].headers) == {"host", "content-type", "content-length", "accept-encoding"}
    assert upstream.seen[0].path == "/v1/chat/completions?sig=a%2Fb%7E"


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's names for the options.")
def test_a_silent_connection_is_probed_within_five_minutes(serve, upstream):
    upstream.says(["Thinking", gate := Event(), "done"])
    pieces = serve().pieces()
    next(pieces)
    port = urlsplit(upstream.url).port
    (ours,) = (each for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == port)
    with socket.fromfd(ours.fd, ours.family, ours.type) as copy:
        assert copy.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) < 240
    gate.set()
    assert "".join(pieces).endswith("done")


def test_a_request_has_the_headers_of_the_dialect_that_it_is_sent_in(serve, upstream):
    assert serve(main={"speaks": ["messages"]}).ask("hi", headers={"openai-beta": "b"}).content == "ok"
    sent = upstream.seen[0].headers
    assert (sent["anthropic-version"], "openai-beta" in sent) == ("2023-06-01", False)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses"])
async def test_anthropics_headers_stay_behind_and_its_key_becomes_a_bearer_token(upstream, path):
    target, client = Upstream("u", upstream.url, speaks=("chat", "responses"), takes_client_credential=True), Client()
    received = {"x-api-key": "mine", "anthropic-version": "1", "anthropic-beta": "b", "anthropic-workspace-id": "w"}
    with closing(client.exchange(target)) as exchange:
        await exchange.send("POST", path, headers_for(target, received), b"{}")
    await client.close()
    sent = upstream.seen[0].headers
    assert (sent["authorization"], sent.keys() & received.keys()) == ("Bearer mine", set())
