"""Reads the frames of a stream that differ only in their text, as nearly all do, without parsing each one whole."""

import re

import orjson

from handrail import jsonio
from handrail.dialects.events import Frame
from handrail.frozen import Frozen
from handrail.jsonio import Json

_AROUND_TEXT = re.compile(rb'(data: [^\n]*"content": ?)("(?:[^"\\]|\\.)*+")([^\r\n]*\n\n)')
_PADDING = b',"obfuscation":"'  # OpenAI ends each frame with random letters, to hide its length.
_REST_OF_PADDING = re.compile(rb'\w*"\}\n\n')


class Template(Frozen):
    """The bytes before and after the text of a frame that holds only content."""

    head: bytes  # With the opening quote.
    tail: bytes  # From the closing quote on, up to any padding.
    is_padded: bool
    data: Json

    @classmethod
    def of(cls, frame: Frame, text: str) -> "Template | None":
        found = _AROUND_TEXT.fullmatch(frame.raw) if frame.raw.count(b'"content"') == 1 else None
        if not found or b"\\" in found[1] + found[3] or jsonio.parse(found[2]) != text:
            return None
        tail, padding, rest = found[3].partition(_PADDING)
        if padding and not _REST_OF_PADDING.fullmatch(rest):
            return None
        return cls(found[1] + b'"', b'"' + tail, bool(padding), frame.data)

    def text_of(self, raw: bytes) -> str:
        """The frame's text. It is empty if the frame differs in anything else."""
        if self.is_padded:
            raw, _, rest = raw.rpartition(_PADDING)
            if not _REST_OF_PADDING.fullmatch(rest):
                return ""
        if not (raw.startswith(self.head) and raw.endswith(self.tail)):
            return ""
        try:  # Only one string can be valid JSON between two quotes.
            text: str = orjson.loads(raw[len(self.head) - 1 : len(raw) - len(self.tail) + 1])
        except ValueError:
            return ""
        return text


class TemplateFrame(Frame, gc=False, kw_only=True):
    """A frame that a template has read. Its data is made only on demand, which saves an eighth of `burst`."""

    template: Template
    text: str

    @property  # type: ignore[misc]
    def data(self) -> Json:
        data = with_content(self.template.data, self.text)
        if self.template.is_padded:
            data["obfuscation"] = self.raw.rsplit(b'"', 2)[1].decode()
        return data

    def with_text(self, text: str) -> Frame:
        template = self.template
        padding = self.raw[self.raw.rindex(_PADDING) :] if template.is_padded else b""
        raw = b"".join((template.head, jsonio.dumps(text)[1:-1], template.tail, padding))
        return TemplateFrame(raw, template=template, text=text)


def with_content(data: Json, text: str) -> Json:
    """The data of a frame that holds only content, with other content."""
    return {**data, "choices": [{**data["choices"][0], "delta": {"content": text}}]}
