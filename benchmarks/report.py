"""Markdown tables, printed as their rows are measured, and the targets that were missed."""

from dataclasses import dataclass, field


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def figure(value: float) -> str:
    """No more digits than a second run would repeat."""
    return f"{value:,.{2 if abs(value) < 1 else 1 if abs(value) < 20 else 0}f}"


@dataclass
class Targets:
    missed: list[str] = field(default_factory=list)

    def at_most(self, most: float, value: float, what: str) -> None:
        if value > most:
            self.missed.append(f"{what} is {value:.2f}, over {most:.3g}")
