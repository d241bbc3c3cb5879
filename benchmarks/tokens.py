"""The error of the `tokens` estimate against OpenAI's tokenizers, on pieces of 2,000 characters.

Usage: python -m benchmarks.tokens FILE ...   (needs tiktoken, which downloads its vocabularies)
"""

import statistics
import sys
from pathlib import Path

import tiktoken

from handrail.dialects.tokens import estimate

_PIECE = 2000

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        text = path.read_text(encoding="utf-8-sig")
        pieces = [text[start : start + _PIECE] for start in range(0, max(1, len(text) - _PIECE), _PIECE)]
        for name in ("o200k_base", "cl100k_base"):
            encode = tiktoken.get_encoding(name).encode_ordinary
            errors = [estimate(piece) / len(encode(piece)) - 1 for piece in pieces]
            mean, worst = statistics.mean(errors), max(errors, key=abs)
            print(f"{path.name}, {name}: {len(pieces)} pieces, mean {mean:+.0%}, worst {worst:+.0%}")
