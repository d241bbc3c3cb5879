"""A forward proxy on loopback. It alone knows where its made-up hosts are, and it refuses all others."""

import asyncio
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from handrail.testing.scripted import _wait_for

HOSTS = ("models.test", "login.test", "tools.test")


class ForwardProxy:
    """It opens a tunnel's TLS itself, as a company's does, so the servers behind it speak plain HTTP."""

    def __init__(self, folder):
        self.hosts = {}  # The URL of the server behind each name.
        self.seen = []  # The method and host of each request.
        self.login = None  # The Proxy-Authorization that it wants.
        self.certificate = folder / "proxy.pem"
        self._tls = _context(self.certificate, folder / "proxy-key.pem")
        self._writers = []
        self._server = _wait_for(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def close(self):
        async def close():
            for each in (self._server, *self._writers):
                each.close()

        _wait_for(close())

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        tunnel, behind, pumps = None, None, []
        with suppress(asyncio.IncompleteReadError, OSError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                method, target, _ = head.split(" ", 2)
                host = tunnel or urlsplit(target if "//" in target else f"//{target}").hostname
                body = await reader.readexactly(int(_header(head, "content-length") or 0))
                if not tunnel:
                    self.seen.append((method, host))
                    login = _header(head, "proxy-authorization")
                    if login != self.login or host not in self.hosts:
                        said, status = f"Refused {login}", 407 if login != self.login else 403
                        writer.write(f"HTTP/1.1 {status} No\r\ncontent-length: {len(said)}\r\n\r\n{said}".encode())
                        break
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    await writer.start_tls(self._tls)
                    tunnel = host
                    continue
                if not behind:
                    replies, behind = await asyncio.open_connection("127.0.0.1", urlsplit(self.hosts[host]).port)
                    self._writers.append(behind)
                    pumps.append(asyncio.create_task(_pump(replies, writer)))
                head = re.sub(r"(?im)^proxy-authorization:.*\n", "", re.sub(r"^(\w+) http://[^/]*", r"\1 ", head))
                head = re.sub(r"(?im)^host:.*\r", f"Host: {urlsplit(self.hosts[host]).netloc}\r", head)
                behind.write(head.encode() + body)
        for each in filter(None, (writer, behind)):
            each.close()


async def _pump(reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()


def _header(head, name):
    return (match := re.search(rf"(?im)^{name}: *(.*)\r", head)) and match[1]


def _context(public, private):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=proxy")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName(list(map(x509.DNSName, HOSTS))), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    public.write_bytes(certificate.public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    return context
