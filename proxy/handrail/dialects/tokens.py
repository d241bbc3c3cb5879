"""A token count that needs no vocabulary.

Tokenizers cut where the kind of character changes, so the estimate weighs kinds and changes of kind.
The weights are a least-squares fit to o200k_base; `benchmarks/tokens.py` measures the error.
"""

from handrail.jsonio import utf8

PER_MESSAGE = 4
PER_ATTACHMENT = 1000  # About what a screenshot costs. A long document or recording costs more.

_WEIGHTS = {
    b"a": 0.12,
    b"A": 0.25,
    b"0": 0.33,
    b".": 1.23,
    b"\n": 0.16,
    b" a": 0.52,
    b"aA": 0.48,
    b"a0": 0.41,
    b" 0": 1.51,
    b"..": -1.46,
    b".0": 1.63,
    # Not fitted: Chinese, midway between everyday and encyclopaedic text; other alphabets; emoji.
    b"W": 0.76,
    b"w": 0.35,
    b"E": 1.5,
}


def _kind(byte: int) -> str:
    if byte >= 0x80:  # A leading byte says how long its character is; three bytes is Chinese.
        return "E" if byte >= 0xF0 else "W" if byte >= 0xE0 else "w"
    char = chr(byte)
    if char.isalnum():
        return "a" if char.islower() else "A" if char.isupper() else "0"
    return char if char == "\n" else " " if char.isspace() else "."


_KINDS = "".join(map(_kind, range(256))).encode()
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def estimate(text: str) -> int:
    kinds = utf8(text).translate(_KINDS, _CONTINUATION_BYTES)
    return round(sum(weight * kinds.count(kind) for kind, weight in _WEIGHTS.items()))
