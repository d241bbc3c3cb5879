"""Quick hashes that serve as cache keys. They differ in every process, so they are never stored."""

import marshal
import secrets
from typing import Any

from xxhash import xxh3_128_digest

_SEED = secrets.randbits(64)  # So that nobody can aim a collision.


def fingerprint(data: bytes | memoryview) -> bytes:
    return xxh3_128_digest(data, _SEED)


def size_and_fingerprint(value: Any) -> tuple[int, bytes]:
    """Of a JSON value. The size is in bytes, roughly."""
    marshalled = marshal.dumps(value, 2)  # Quicker than writing it as JSON.
    return len(marshalled), fingerprint(marshalled)
