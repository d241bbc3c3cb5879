"""CPU time for a request: a panel for each workload, a bar for each gateway."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.report import figure

# On a clear background, these can be read on a white page and on a dark one.
_INK, _OTHERS, _OURS = "#767c85", "#8c959f", "#2f81f7"
_STYLE = {
    "font.size": 10,
    "text.color": _INK,
    "ytick.color": _INK,
    "axes.edgecolor": _INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "handrail",  # The same figures give the same file.
}


def draw(path: Path, gateways: Sequence[str], costs: Mapping[str, Sequence[float]]) -> None:
    colours = [_OURS if name == "Handrail" else _OTHERS for name in gateways]
    with matplotlib.rc_context(_STYLE):
        chart = Figure(figsize=(9, 2.3), layout="constrained")
        chart.suptitle("CPU milliseconds for a request. Shorter is better; each panel has its own scale.", size=11)
        panels = chart.subplots(ncols=len(costs), sharey=True)
        for panel, (workload, milliseconds) in zip(panels, costs.items(), strict=True):
            bars = panel.barh(gateways, milliseconds, height=0.65, color=colours)
            panel.bar_label(bars, list(map(figure, milliseconds)), padding=3)
            panel.set_title(workload, loc="left", size=11, weight="bold")
            panel.set(xlim=(0, max(milliseconds) * 1.35), xticks=[])
            panel.tick_params(left=False)
            panel.spines[["top", "right", "bottom"]].set_visible(False)
        panels[0].invert_yaxis()
        chart.savefig(path, transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
