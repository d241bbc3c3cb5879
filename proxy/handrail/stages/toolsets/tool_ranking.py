"""Scores tools against a query: by the words that they share, or by meaning."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from math import hypot, log
from operator import mul
from unicodedata import normalize

from handrail.api import Helper, clipped
from handrail.fingerprint import fingerprint
from handrail.jsonio import utf8
from handrail.recent import RecentCache

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")  # In camelCase.
_UNSPACED = r"\u3040-\u9fff\uac00-\ud7af"  # Chinese and Japanese have no spaces, and Korean none before a particle.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]{{2,}}")
# English endings, so that "deleting an entry" finds `delete_entries`.
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ie[sd]|ys?|ings?|e[sd]?|(?<!s)s)\Z")
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # BM25's usual k1 and b.
_BATCH = 64
_EMBEDDED_LENGTH = 1000
_vectors: RecentCache["array[float]"] = RecentCache(5000)


def by_words(query: str, texts: Sequence[str]) -> list[float]:
    """Each text's BM25 score. It is 0 for one that has none of the query's words."""
    wanted, counts = set(_words(query)), [Counter(_words(text)) for text in texts]
    having = Counter(word for count in counts for word in wanted & count.keys())
    rarity = {word: log(1 + (len(texts) - found + 0.5) / (found + 0.5)) for word, found in having.items()}
    average = sum(count.total() for count in counts) / max(1, len(texts)) or 1

    def score(count: Counter[str]) -> float:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * count.total() / average)
        return sum(weight * count[word] / (count[word] + damping) for word, weight in rarity.items())

    return list(map(score, counts))


async def by_meaning(helper: Helper, query: str, texts: Sequence[str]) -> list[float]:
    """Each text's cosine similarity to the query. A text is embedded once for each caller. Raises HelperFailed."""
    masked, restore = await helper.mask_outbound(
        lambda mask: [clipped(mask(text), _EMBEDDED_LENGTH) for text in (query, *texts)]
    )
    sent = [helper.as_sent(text, restore) for text in masked]
    owner = helper.call.request.caller.scope, helper.target.upstream.url, helper.target.model
    keys = {text: (*owner, fingerprint(utf8(text))) for text in sent}
    known = {text: vector for text, key in keys.items() if (vector := _vectors.get(key))}
    new = [text for text in keys if text not in known]
    for start in range(0, len(new), _BATCH):
        batch = new[start : start + _BATCH]
        for text, vector_given in zip(batch, await helper.embed(batch), strict=True):
            length = hypot(*vector_given) or 1
            known[text] = array("f", (each / length for each in vector_given))
            _vectors.set(keys[text], known[text])
    return [sum(map(mul, known[sent[0]], known[text])) for text in sent[1:]]


def _words(text: str) -> list[str]:
    words = _WORD.findall(_WORD_BREAK.sub(" ", normalize("NFKC", text)).casefold())
    return [_ENDING.sub("", word) for word in words]
