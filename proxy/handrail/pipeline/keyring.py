"""Keyed hashes and encryption, from the policy's `secret`. The first secret writes; all of them read."""

import hashlib
import hmac
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from handrail import jsonio
from handrail.jsonio import Json, utf8

_NONCE_BYTES = 12


class Keyring:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._hash_keys = [hmac.digest(utf8(secret), b"handrail:1:hash", "sha256") for secret in secrets]
        self._ciphers = [AESGCM(hmac.digest(utf8(secret), b"handrail:1:seal", "sha256")) for secret in secrets]

    def digest(self, data: bytes) -> str:
        return hashlib.blake2b(data, key=self._hash_keys[0], digest_size=16).hexdigest()

    def digests(self, data: bytes) -> list[str]:
        return [hashlib.blake2b(data, key=key, digest_size=16).hexdigest() for key in self._hash_keys]

    def seal(self, data: bytes, purpose: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, data, purpose)

    def open(self, sealed: bytes, purpose: bytes) -> bytes | None:
        """None if it was sealed under a secret that has since been retired."""
        for cipher in self._ciphers:
            try:
                return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose)
            except InvalidTag:
                continue
        return None

    def seal_json(self, value: Json, purpose: str) -> bytes:
        return self.seal(jsonio.dumps(value), purpose.encode())

    def open_json(self, sealed: bytes, purpose: str) -> Json:
        data = self.open(sealed, purpose.encode())
        return None if data is None else jsonio.loads(data)
