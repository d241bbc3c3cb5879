import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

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
