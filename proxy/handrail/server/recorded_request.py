"""A request and the replies that it got, compressed and encrypted in the audit log for `handrail replay`."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from handrail import jsonio
from handrail.jsonio import Json
from handrail.sessions.keyring import Keyring
from handrail.telemetry.recording import RecordedExchange, Recording

_BYTES = "latin-1"  # It carries any bytes through JSON.
_RECORDED = ("offers", "results", "approvals")


@dataclass(frozen=True)
class RecordedRequest:
    method: str
    path: str
    query: str
    headers: Mapping[str, str]  # Without credentials.
    body: bytes
    recording: Recording

    def sealed(self, keyring: Keyring, request_id: str) -> str:
        recording = self.recording
        content = {
            **{name: getattr(self, name) for name in ("method", "path", "query", "headers")},
            "body": self.body.decode(_BYTES),
            "takes": [
                {**asdict(exchange), "chunks": b"".join(exchange.chunks).decode(_BYTES)}
                for exchange in recording.exchanges
            ],
            **{name: getattr(recording, name) for name in _RECORDED},
        }
        return base64.b64encode(keyring.seal(zlib.compress(jsonio.dumps(content), 1), _purpose(request_id))).decode()

    @classmethod
    def opened(cls, sealed: str, keyring: Keyring, request_id: str) -> "RecordedRequest | None":
        """The request that `sealed` holds, or None if no secret of `keyring` fits or the line has been altered."""
        try:
            packed = keyring.open(base64.b64decode(sealed), _purpose(request_id))
        except ValueError:
            return None
        if packed is None:
            return None
        content: Json = jsonio.loads(zlib.decompress(packed))
        recording = Recording()
        recording.exchanges = [
            RecordedExchange(**{**exchange, "chunks": [exchange["chunks"].encode(_BYTES)]})
            for exchange in content["takes"]
        ]
        for name in _RECORDED:
            setattr(recording, name, content[name])
        method, path, query, headers = (content[name] for name in ("method", "path", "query", "headers"))
        return cls(method, path, query, headers, content["body"].encode(_BYTES), recording)


def _purpose(request_id: str) -> bytes:
    return f"traffic:{request_id}".encode()
