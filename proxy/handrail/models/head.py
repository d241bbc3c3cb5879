"""The small network that turns a pretrained encoder's output for each word into its label."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from handrail.detect.names import ENTITIES
from handrail.models.graph import Graph
from handrail.models.words import Array

LABELS = ["O", *(f"{place}-{entity}" for entity in ENTITIES for place in "BI")]
DILATIONS = (1, 2)


class Head:
    """Runs what `benchmarks/train_names.py` trained."""

    def __init__(self, path: Path) -> None:
        weights = {name: each.astype(np.float32) for name, each in load_file(path).items()}
        graph = Graph()

        def linear(name: str, given: str) -> str:
            return graph.add("Add", graph.add("MatMul", given, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

        hidden = graph.add("Transpose", graph.add("com.microsoft.Gelu", linear("in", graph.INPUT)), perm=[0, 2, 1])
        for dilation in DILATIONS:
            kernel = weights[f"around{dilation}.weight"], weights[f"around{dilation}.bias"]
            around = graph.add("Conv", hidden, *kernel, dilations=[dilation], pads=[dilation, dilation])
            hidden = graph.add("Add", hidden, graph.add("com.microsoft.Gelu", around))
        self._run = graph.compile(graph.add("Softmax", linear("out", graph.add("Transpose", hidden, perm=[0, 2, 1]))))

    def chances(self, outputs: Array, spellings: Array) -> Array:
        """For each word, the chance of each of the labels."""
        return self._run(np.hstack([outputs, spellings]))
