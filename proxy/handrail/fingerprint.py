"""Quick hashes that serve as cache keys. They differ in every process, so they are never stored."""

import secrets

from xxhash import xxh3_128_digest

_SEED = secrets.randbits(64)  # So that nobody can aim a collision.


def fingerprint(data: bytes) -> bytes:
    return xxh3_128_digest(data, _SEED)
