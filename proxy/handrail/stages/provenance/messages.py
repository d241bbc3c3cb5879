"""The texts in a message, and which of those in a user's message are the user's own."""

import re
from collections.abc import Iterator

from handrail import jsonio
from handrail.api import mapping, sequence
from handrail.jsonio import Json
from handrail.stages.provenance.guesses import DATA, words
from handrail.stages.provenance.sources import Entry

SUMMARY = "(a summary)"
REPORT = "(a client's report)"

_SUMMARY = re.compile(rf"^[ #*\[【]{{0,8}}(?:{'|'.join(DATA['clients']['summaries'])})", re.IGNORECASE | re.MULTILINE)
_REMARKS = words("clients", "remarks")
_ELEMENT = re.compile(rf"(?m)(?:^ {{0,8}}|(?<=>))<({'|'.join(sorted(words('clients', 'reports') | _REMARKS))})[ >]")
_MCP_START = re.compile(r'\[?\{"type": ?"text"')
_MEDIA = re.compile(r"(?:input_)?(?:image|audio|video|file)(?:_url)?|computer_screenshot")


def texts_of(content: Json) -> list[str]:
    """The text blocks of a user's or a system message. Attachments are not among them."""
    blocks = [content] if isinstance(content, str) else sequence(content)
    texts = (block if isinstance(block, str) else mapping(block).get("text") for block in blocks)
    return [text for text in texts if text and isinstance(text, str)]


def texts_of_result(content: Json) -> list[str]:
    """One text for each block of a result, as each may be a JSON document of its own. There is at least one."""
    blocks = _mcp_blocks(content) or sequence(content)
    if not (blocks and all(isinstance(mapping(block).get("type"), str) for block in blocks)):
        blocks = [content]
    return [text for text in map(_text_of_block, blocks) if text] or [""]


def _mcp_blocks(content: Json) -> list[Json]:
    """The text blocks of an MCP result that a client has sent on as one string of JSON."""
    if not (isinstance(content, str) and _MCP_START.match(content)):
        return []
    try:
        given = jsonio.parse(jsonio.utf8(content), unique_keys=True)
    except ValueError:
        return []
    blocks = given if isinstance(given, list) else [given]
    return blocks if all(map(_is_only_text, blocks)) else []


def _is_only_text(block: Json) -> bool:
    filled = {key: value for key, value in mapping(block).items() if value is not None}
    return filled.keys() == {"type", "text"} and filled["type"] == "text" and isinstance(filled["text"], str)


def _text_of_block(block: Json) -> str:
    fields = mapping(block)
    if fields.get("type") in ("text", "input_text", "output_text"):
        return str(fields.get("text") or "")
    if block is None or _MEDIA.fullmatch(str(fields.get("type"))):
        return ""
    return block if isinstance(block, str) else jsonio.dumps(block).decode(errors="replace")


def by_author(text: str) -> Iterator[Entry]:
    """Parts a block of a user's or a system message into the user's words and what a client has put there."""
    summary = _SUMMARY.search(text)
    own = text[: summary.start()] if summary else text
    end = 0
    while element := _ELEMENT.search(own, end):
        yield Entry("user", own[end : element.start()])
        # To the last closing tag, as a stranger can write one too.
        closing = own.rfind(f"</{element[1]}>", element.end())
        end = len(own) if closing < 0 else closing + len(element[1]) + 3
        if element[1] not in _REMARKS:
            yield Entry("untrusted", own[element.start() : end], REPORT, None, is_local=True)
    yield Entry("user", own[end:])
    if summary:
        yield Entry("untrusted", text[summary.start() :], SUMMARY, None)
