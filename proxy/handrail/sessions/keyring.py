"""Keyed hashes and encryption, from the policy's `secret`. The first secret writes; all of them read."""

import hashlib
import hmac
import os
from collections.abc import Sequence
from functools import partial

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from handrail import jsonio
from handrail.jsonio import Json, utf8

_NONCE_BYTES = 12


class Keyring:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        hash_keys = (hmac.digest(utf8(secret), b"handrail:1:hash", "sha256") for secret in secrets)
        self._hashes = [partial(hashlib.blake2b, key=key, digest_size=16) for key in hash_keys]
        self.is_rotating = len(secrets) > 1
        self._ciphers = [AESGCM(hmac.digest(utf8(secret), b"handrail:1:seal", "sha256")) for secret in secrets]

    def digest(self, data: bytes) -> str:
        return self._hashes[0](data).hexdigest()

    def digests(self, data: bytes) -> list[str]:
        return [keyed(data).hexdigest() for keyed in self._hashes]

    def user_hash(self, user: str) -> str:
        """Stands for a user in logs, as the name is often an e-mail address."""
        return self.digest(utf8(f"user:{user}"))

    def seal(self, data: bytes, purpose: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, data, purpose)

    def open(self, sealed: bytes, purpose: bytes) -> bytes | None:
        """Decrypts the data. None if it was sealed under a secret that has since been retired."""
        return self._decrypt(sealed, purpose)[1]

    def is_stale(self, sealed: bytes, purpose: str) -> bool:
        """Whether it must be sealed again, to be read once only the first secret is left."""
        return self.is_rotating and self._decrypt(sealed, purpose.encode())[0] > 0

    def matching(self, sealed: bytes, purpose: str) -> "Keyring":
        """A keyring with only the secret that sealed this data, so that whoever sealed it can read our seals."""
        return Keyring([self._secrets[self._decrypt(sealed, purpose.encode())[0]]])

    def seal_json(self, value: Json, purpose: str) -> bytes:
        return self.seal(jsonio.dumps(value), purpose.encode())

    def open_json(self, sealed: bytes, purpose: str) -> Json:
        data = self.open(sealed, purpose.encode())
        return None if data is None else jsonio.loads(data)

    def _decrypt(self, sealed: bytes, purpose: bytes) -> tuple[int, bytes | None]:
        for index, cipher in enumerate(self._ciphers):
            try:
                return index, cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose)
            except InvalidTag:
                continue
        return 0, None
