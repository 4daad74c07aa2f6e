"""What a benchmark reports, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Figure:
    work: str
    unit: str
    ours: float
    peer: float | None = None
    ratio: float | None = None
    goal: str | None = None
    met: bool | None = None
    note: str = ""

    def at_least(self, least: float) -> "Figure":
        return replace(self, goal=f"at least {least:g}", met=self.ours >= least)

    def at_most(self, most: float) -> "Figure":
        return replace(self, goal=f"at most {most:g}", met=self.ours <= most)

    def times(self, goal: float) -> "Figure":
        met = None if self.ratio is None else self.ratio >= goal
        return replace(self, goal=f"{goal:g} times", met=met)


def cost(work: str, unit: str, ours: float, peer: float | None, note: str = "") -> Figure:
    """A figure of which less is better. The ratio is always how many times better ours is."""
    return Figure(work, unit, ours, peer, peer and peer / ours, note=note)


def rate(work: str, unit: str, ours: float, peer: float | None, note: str = "") -> Figure:
    return Figure(work, unit, ours, peer, ours / peer if peer else None, note=note)


def markdown(figures: Sequence[Figure]) -> str:
    rows = [("Work", "Unit", "agentarena", "xiangqibench", "Ratio", "Goal", "Note"), ("---",) * 7]
    for figure in figures:
        verdict = {True: ": met", False: ": **missed**", None: ""}[figure.met]
        numbers = map(_number, (figure.ours, figure.peer, figure.ratio))
        rows.append(
            (figure.work, figure.unit, *numbers, (figure.goal or "") + verdict, figure.note)
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
