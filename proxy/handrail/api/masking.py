"""Masks text that a stage sends to a helper model or a service, and restores what comes back."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from handrail import jsonio
from handrail.api.call import Call
from handrail.jsonio import Json

PLACEHOLDER_NAME = r"[A-Z][A-Z0-9_]*_[0-9a-f]{8}(?:[0-9a-f]{24})?"  # A pattern for what stands in its brackets.

T = TypeVar("T")
TextEdit = Callable[[str], str]


async def mask_outbound(
    call: Call, write: Callable[[TextEdit], T], *, trusted: bool, for_model: bool = False
) -> tuple[T, TextEdit]:
    """What `write` makes from masked texts, and a function that restores their values.

    `write` is run twice, and must pass each text whole to its argument. Cut or quote a text only after that:
    half a value, or an escaped one, would not be found.
    If what comes back is `for_model`, a value that masking would not know again keeps its placeholder.
    """
    if trusted or not call.request.services.maskers:
        return write(str), str
    originals: dict[str, None] = {}

    def note(text: str) -> str:
        originals[text] = None
        return text

    write(note)
    texts: Sequence[str] = list(originals)
    restores: list[TextEdit] = []
    for masker in call.request.services.maskers:
        texts, restore_one = await masker.mask_texts(call, texts, for_model)
        restores.insert(0, restore_one)

    def restore(text: str) -> str:
        for each in restores:
            text = each(text)
        return text

    return write(dict(zip(originals, texts, strict=True)).__getitem__), restore


def masked_json(value: Json, mask: TextEdit) -> Json:
    """A JSON value, masked as one text, so that a key can tell what its value is."""
    return jsonio.parse_leniently(mask(jsonio.dumps(value).decode()))
