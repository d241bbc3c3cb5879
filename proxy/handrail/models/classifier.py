"""How likely a text is to be an attack, by a Hugging Face text classifier."""

import re
from collections.abc import Sequence

from handrail.models.transformer import Transformer

_HARMLESS = re.compile(r"safe|benign|legit\w*|normal|clean|ok|trusted|no[nt]?[_ -]\w+", re.IGNORECASE)


class Classifier:
    def __init__(self, folder: str) -> None:
        self._transformer = Transformer(folder, "AutoModelForSequenceClassification")
        labels = self._transformer.labels
        self._harmless = [at for at, label in enumerate(labels) if _HARMLESS.fullmatch(label)] or [0]

    def __call__(self, texts: Sequence[str]) -> list[float]:
        """Each text's score, which is that of its worst window."""
        scores = [0.0] * len(texts)
        for at, _, output in self._transformer.windows(texts):
            score = output.sigmoid() if len(output) == 1 else 1 - output.softmax(0)[self._harmless].sum()
            scores[at] = max(scores[at], float(score))
        return scores
