"""What every figure shares: its style, its frame of legend and notes, and repeatable bytes."""

import io
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from agentarena.core.text import one_line

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes serve in grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_SHAPES = "oDs^vPX<"
MUTED = "#555555"
NARROW = 5
"""A figure of fewer inches across than this is for one column of a page that has two."""
TEXT_LINE = 0.135
"""The height of a line of text, in inches."""

_FONT = "DejaVu Sans"  # It comes with matplotlib, and so is the same on every machine.
_NOTE_CHARACTERS_AN_INCH = 19
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.6,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "text.parse_math": False,  # A name may hold dollar signs.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "agentarena",
    "savefig.dpi": 300,
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@dataclass(frozen=True)
class FigureFile:
    data: bytes
    spelled_out: str
    """The characters that no installed font has, and that stand as their code points."""


def draw(make: Callable[[Figure], None], form: str, width: float) -> FigureFile:
    """Return the file of the figure that `make` fills, whatever the user's `matplotlibrc` says."""
    with matplotlib.style.context(["default", _STYLE]):
        figure, file = Figure(figsize=(width, 1), layout="constrained"), io.BytesIO()
        make(figure)
        spelled_out = _find_fonts(figure.findobj(Text))
        figure.savefig(file, format=form, metadata=_UNDATED[form])
    return FigureFile(file.getvalue(), spelled_out)


def series_style(place: int, *, hollow: bool = False) -> dict[str, Any]:
    """Return the colour and the marker of a series. No two of the first 56 share both."""
    colour = _COLOURS[place % len(_COLOURS)]
    face = "white" if hollow else colour
    return {"color": colour, "marker": _SHAPES[place % len(_SHAPES)], "markerfacecolor": face}


def legend_entry(name: str, **style: Any) -> Line2D:
    """Return an entry of a legend."""
    return Line2D([], [], label=name, **{"linestyle": "none", **style})


def add_legend_and_notes(
    figure: Figure, height: float, keys: Sequence[Line2D], notes: Sequence[str]
) -> None:
    """Put a legend above and notes below, and make the figure tall enough for them and `height`."""
    width = figure.get_figwidth()
    if keys:
        names = [str(each.get_label()) for each in keys]
        longest = max(len(line) for name in names for line in name.split("\n"))
        columns = max(1, min(len(keys), int(width / (0.5 + 0.064 * longest))))
        if sum(0.5 + 0.064 * len(name) for name in names) <= width:
            columns = len(keys)
        figure.legend(
            keys,
            names,
            loc="outside upper center",
            ncols=columns,
            handletextpad=0.3,
            columnspacing=1.2,
        )
        heights = sorted((name.count("\n") + 1.45 for name in names), reverse=True)
        height += 0.1 + TEXT_LINE * sum(heights[: -(-len(keys) // columns)])
    wrap = int(width * _NOTE_CHARACTERS_AN_INCH)
    if lines := [line for note in notes for line in textwrap.wrap(one_line(note, 2000), wrap)]:
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=6.5, color=MUTED)
        height += 0.08 + 0.11 * len(lines)
    figure.set_figheight(height)


def _find_fonts(texts: Sequence[Text]) -> str:
    """Give texts the installed fonts that their characters need, and return those that none has."""
    lacking = {character for text in texts for character in text.get_text()} - {"\n"}
    lacking -= _characters(font_manager.findfont(_FONT), lacking)
    families, needed = [_FONT], set(lacking)
    # Matplotlib's own list is cached, and misses a font that was installed for this purpose.
    paths = sorted(font_manager.findSystemFonts()) if lacking else []
    has = {path: _characters(path, lacking) for path in paths}
    while lacking and has and has[best := max(has, key=lambda p: len(has[p] & lacking))] & lacking:
        font_manager.fontManager.addfont(best)
        families.append(font_manager.get_font(best).family_name)
        lacking -= has[best]
    code_points = {ord(character): f"<{ord(character):04X}>" for character in lacking}
    for text in texts:
        if not needed.isdisjoint(text.get_text()):
            text.set(text=text.get_text().translate(code_points), fontfamily=families)
    return "".join(sorted(lacking))


def _characters(path: str, among: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):
        if (font := font_manager.get_font(path)).scalable:
            return {character for character in among if font.get_char_index(ord(character))}
    return set()
