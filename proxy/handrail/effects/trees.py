"""Parses with tree-sitter, at a cost that is linear in the text."""

import threading

from tree_sitter import Language, Node, Parser

from handrail.effects.scope import PastLimit

_CHUNK = 256
_SHORT = 1024
_MOST_PASSES = 16


class Grammar(threading.local):
    """A parser for each thread."""

    def __init__(self, language: object) -> None:
        self._parser = Parser(Language(language))

    def parse(self, text: str) -> Node:
        source = text.encode(errors="replace")
        if len(source) > _SHORT:
            self._try(source)
        return self._parser.parse(source).root_node

    def _try(self, source: bytes) -> None:
        """After some errors the parser reads on to the end from every character, which takes quadratic time."""
        left = _MOST_PASSES * (len(source) // _CHUNK + 1)

        def chunk(at: int, _: object) -> bytes:
            nonlocal left
            left -= 1
            return source[at : at + _CHUNK] if left > 0 else b""

        self._parser.parse(chunk)
        if left <= 0:
            raise PastLimit("it has too many errors to read")


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
