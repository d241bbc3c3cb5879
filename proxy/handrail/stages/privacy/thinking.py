"""Leaves out Claude's thinking once masking has changed what came before it, as Anthropic would refuse it.

For each signature the session keeps a hash of our own edits to the request that it answered. The client's changes are
not in it: they are the client's to answer for, and many, such as a moved cache mark, do no harm.
"""

from collections.abc import Mapping
from hashlib import blake2b

from handrail import jsonio
from handrail.api import MAX_SESSION_VALUES, Batch, Call, ModelHandler, Reply
from handrail.jsonio import REMOVE, Json, Path
from handrail.stages.privacy.masking import MaskedRequest

_PREFIX_FIELDS = ("system", "tools", "messages")
_KIND = "t"  # The first character of a key among the session's values. No digest has it.


def may_go_to_claude(call: Call) -> bool:
    if call.route != "chat":
        return call.route == "messages"
    return call.target.upstream.dialect_for("chat") == "messages" or "claude" in call.upstream_model


class _Signed(dict[str, bytes]):
    """The hashes for this request's own replies. Hidden turns send them back before the session is saved."""


class Thinking:
    def __init__(
        self, call: Call, stage: str, masked: MaskedRequest, schemas: Mapping[Path, Json], stored: Mapping[str, bytes]
    ) -> None:
        self._call = call
        self._stage = stage
        self._masked = masked
        self._schemas = schemas
        self._stored = stored
        self._own = call.request.locals.get(f"{stage}:thinking", _Signed)
        self._hash = blake2b(digest_size=16)
        self._unhashed: list[tuple[int, bytes]] | None = None  # Edits, by the index of their message. The last first.

    def stale(self) -> dict[Path, Json]:
        """The edits that remove stale blocks. One that we know nothing about stays."""
        edits: dict[Path, Json] = {}
        if not (self._own or any(key[0] == _KIND for key in self._stored)):
            return edits
        for path, signature in self._call.view.signed_thinking():
            signed_after = self._own.get(key := self._key(signature)) or self._stored.get(key)
            if signed_after and signed_after != self._edits_before(int(path[1])):
                edits[path] = REMOVE
                self._hash.update(key.encode())  # Later blocks hold only if they were signed without this one.
        return edits

    def watching(self, proceed: ModelHandler) -> ModelHandler:
        """`proceed`, which also notes the signatures of its reply."""

        async def watched(call: Call) -> Reply:
            return (await proceed(call)).through(self._note)

        return watched

    def _note(self, batch: Batch) -> Batch:
        view = self._call.view
        for signature in view.signatures_of_reply(batch):
            self._own[key := self._key(signature)] = self._edits_before(len(view.body["messages"]))
            if len(self._stored) < MAX_SESSION_VALUES // 2:  # Values need the room more.
                self._call.request.session.remember({key: self._own[key]})
        return batch

    def _edits_before(self, index: int) -> bytes:
        """A hash of what we changed before this message. Ask in the order of the messages."""
        if self._unhashed is None:
            changes = [(path, sorted(part.values)) for path, part in self._masked.found.items()]
            changes += [(path, field["anyOf"][-1:]) for path, field in self._schemas.items()]
            marks = (
                (int(path[1]) if path[0] == "messages" else -1, jsonio.dumps(change))
                for path, change in changes
                if path[0] in _PREFIX_FIELDS
            )
            self._unhashed = sorted(marks, reverse=True)
        while self._unhashed and self._unhashed[-1][0] < index:
            self._hash.update(self._unhashed.pop()[1])
        return self._hash.digest()

    def _key(self, signature: str) -> str:
        """It is not keyed, so that it is found after a new secret has changed every placeholder."""
        return _KIND + blake2b(jsonio.utf8(f"{self._stage}:{signature}"), digest_size=16).hexdigest()[1:]
