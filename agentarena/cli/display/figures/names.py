"""The names beside a figure's lines, wrapped, spaced and lettered for their notes."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agentarena.cli.display.figures.canvas import NARROW, TEXT_LINE
from agentarena.cli.display.tables import LETTERS, Footnotes
from agentarena.core.text import one_line

_CHARACTERS_AN_INCH = 5.6
"""Characters of a name for each inch of the figure's width, so that names take about a third."""
_SUPERSCRIPTS = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ˒"
_RAISED = str.maketrans(f"{LETTERS},", _SUPERSCRIPTS)
_MOST_IN_FULL_SIZE = 16
_SMALL = 0.8


def wrapped(label: str, figure: Figure, scale: float = 1) -> str:
    """Return a name in lines that leave room for the data, with its settings on their own."""
    label, width = one_line(label), int(figure.get_figwidth() * _CHARACTERS_AN_INCH / scale**1.5)
    if len(label) <= width:
        return label
    plain = label.rstrip(_SUPERSCRIPTS)
    name, bracket, settings = plain.partition("[")
    parts = name, bracket + settings.replace(",", ", ")
    lines = [line for part in parts for line in textwrap.wrap(part, width)]
    return "\n".join(lines) + label.removeprefix(plain)


def with_footnotes(
    labels: Sequence[str], notes: Sequence[Sequence[str]]
) -> tuple[list[str], list[str]]:
    """Return the labels with the letters of their notes, and the footnotes that explain them."""
    lettered = Footnotes.of(notes)
    named = zip(labels, lettered.of_line, strict=True)
    legend = "  ".join(
        f"{letter.translate(_RAISED)}{note}." for letter, note in lettered.legend.items()
    )
    return [name + letters.translate(_RAISED) for name, letters in named], [
        legend,
        *lettered.of_all,
    ]


@dataclass
class NameAxis:
    """A vertical axis of names and headings. Its unit is the inch, from the top."""

    figure: Figure
    count: int
    """How many names it will have. Many are set in smaller type, so that they fit a page."""
    least: float
    """The least height of a name's line."""
    height: float = 0.0
    _ticks: list[tuple[float, str, bool]] = field(default_factory=list)

    @property
    def _scale(self) -> float:
        is_tight = self.count > _MOST_IN_FULL_SIZE or self.figure.get_figwidth() < NARROW
        return _SMALL if is_tight else 1

    def add(self, label: str) -> float:
        """Add a line, and return its middle."""
        return self._add(label, self.least, is_heading=False)

    def add_heading(self, text: str) -> None:
        self._add(text, 0.24, is_heading=True)

    def add_under_headings(self, headings: Iterable[str], labels: Iterable[str]) -> list[float]:
        """Add lines, with a heading wherever that changes, and return their middles."""
        middles = []
        for heading, members in groupby(zip(headings, labels, strict=True), itemgetter(0)):
            self.add_heading(heading)
            middles += [self.add(label) for _, label in members]
        return middles

    def _add(self, label: str, least: float, *, is_heading: bool) -> float:
        text = wrapped(label, self.figure, self._scale)
        tall = max(least, self._scale * TEXT_LINE * (text.count("\n") + 1) + 0.05)
        self._ticks.append((self.height + tall / 2, text, is_heading))
        self.height += tall
        return self.height - tall / 2

    def apply(self, axes: Axes, *, has_names: bool = True, has_guides: bool = True) -> None:
        axes.set_ylim(self.height, 0)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        for middle, text, is_heading in self._ticks:
            if has_names:
                # Not as tick labels, which matplotlib would write anew as it draws.
                axes.annotate(
                    text,
                    (0, middle),
                    xycoords=("axes fraction", "data"),
                    xytext=(-6, 0),
                    textcoords="offset points",
                    ha="right",
                    va="center",
                    size=8 * self._scale,
                    weight="bold" if is_heading else "normal",
                )
            if has_guides and not is_heading:
                axes.axhline(middle, color="#eeeeee", linewidth=0.6, zorder=0)
