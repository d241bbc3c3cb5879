"""Finds the older turns that are nearest in meaning to the user's question. Each passage is embedded once."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from handrail.api import Helper, HelperFailed, StageCache, TextEdit, lines_of
from handrail.stages.history.conversation import Conversation

if TYPE_CHECKING:
    import numpy as np

_MAX_PASSAGES = 4000
_MAX_PER_MESSAGE = 16
_BATCH = 32
# Small embedding models read 256 tokens, and a Chinese character is one of them.
_LENGTH, _WIDE_LENGTH = 600, 200
_LAST_BREAK = re.compile(r".*[\s。！？；，]", re.DOTALL)

Turn = list[list[str]]  # The passages of each of its messages.


class Recall:
    def __init__(self, conversation: Conversation, helper: Helper) -> None:
        self._conversation = conversation
        self._helper = helper
        self._cache = StageCache(conversation.call, helper.stage)

    async def nearest(self, cut: int, asked_at: int, top_k: int) -> str:
        """The text of the nearest turns, the same for all of a run's calls between two cuts. Raises HelperFailed."""
        messages = self._conversation.messages
        answered = next((at for at in range(asked_at, len(messages)) if messages[at].role == "assistant"), None)
        asked = [at for at in range(asked_at, answered or len(messages)) if messages[at].role == "user"][-1]
        digest = self._conversation.digests()[cut]
        key = self._cache.key("turns", self._helper.model or "", str(top_k), digest, messages[asked].text)
        found: str = await self._cache.once(key, partial(self._search, cut, asked, top_k), self._helper.timeout)
        return found

    async def _search(self, cut: int, asked: int, top_k: int) -> str:
        messages = self._conversation.messages

        def write(mask: TextEdit) -> tuple[list[str], list[Turn]]:
            def passages(at: int) -> list[str]:
                return list(_passages("\n".join(lines_of(messages[at], mask))))

            turns = [[passages(at) for at in turn if at != asked] for turn in self._turns(cut)]
            return passages(asked), turns

        (question, turns), restore = await self._helper.mask_outbound(write)
        recent = list(dict.fromkeys(passage for turn in reversed(turns) for message in turn for passage in message))
        if not (question and recent):
            return ""
        vectors = await self._vectors([*question, *recent[:_MAX_PASSAGES]], restore)
        similarity = (vectors[len(question) :] @ vectors[: len(question)].T).max(axis=1)
        scores = dict(zip(recent, similarity.tolist(), strict=False))

        def score(passage: str) -> float:
            return float(scores.get(passage, -2))

        # Of a long message, only the nearest passage comes back.
        best = dict.fromkeys(tuple(max(message, key=score) for message in turn if message) for turn in turns)
        chosen = set(sorted(filter(None, best), key=lambda turn: -max(map(score, turn)))[:top_k])
        return restore("\n\n".join("\n".join(turn) for turn in best if turn in chosen))

    def _turns(self, cut: int) -> Iterator[range]:
        """The turns before `cut`. Each is a user's message and its reply, or a reply and its tools' results."""
        conversation = self._conversation
        roles = [message.role for message in conversation.messages]
        edges = [at for at in conversation.cuts if at < cut and roles[at - 1] != "user"]
        return (range(*pair) for pair in pairwise([conversation.start, *edges, cut]))

    async def _vectors(self, passages: Sequence[str], restore: TextEdit) -> "np.ndarray":
        import numpy as np  # It is slow to import, and few policies need it.

        model = self._helper.target.model  # Not its alias, which may be given a model whose vectors are not comparable.
        keys = {passage: self._cache.key("vector", model, passage) for passage in passages}
        stored = await self._cache.get(list(keys.values()))
        missing = [passage for passage, key in keys.items() if key not in stored]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            texts = [self._helper.as_sent(each, restore) for each in batch]
            vectors = np.array(await self._helper.embed(texts), dtype=float)
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
            new = {keys[passage]: row.astype("<f2").tobytes() for passage, row in zip(batch, vectors, strict=True)}
            await self._cache.put(new)
            stored |= new
        if len(set(map(len, stored.values()))) > 1:
            raise HelperFailed("gave vectors of another size than before")
        return np.array([np.frombuffer(stored[keys[passage]], "<f2") for passage in passages], dtype=np.float32)


def _passages(text: str) -> Iterator[str]:
    start = 0
    for _ in range(_MAX_PER_MESSAGE):
        window = text[start : start + _LENGTH]
        if len(window.encode(errors="replace")) > _LENGTH * 1.1:
            window = window[:_WIDE_LENGTH]
        if start + len(window) < len(text) and (head := _LAST_BREAK.match(window, len(window) // 2)):
            window = window[: head.end()]
        start += len(window)
        if window.strip():
            yield window.strip()
