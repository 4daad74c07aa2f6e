"""Formats a table as LaTeX, which needs the booktabs package."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from agentarena.analysis.scores.tables import Table
from agentarena.cli.display.tables import Footnotes
from agentarena.core.text import one_line

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # In braces, since after a line's `\\` these would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "½": r"\textonehalf{}",
    }
)
_LIGATURES = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")
_FIGURES = re.compile(r"[$+-]?[0-9½](?:[0-9½.,/() +-]|to)*|-|unknown|")
_RANGE = re.compile(r"(?<=[0-9])-(?=[0-9])")
_MINUS = re.compile(r"(?<![0-9-])-(?=[0-9])")
_BREAKS = re.compile(r"(?=\[)|(?<=,)")
_BEYOND_PDFLATEX = re.compile("[^\x00-\u017f\u2013\u2014\u2018\u2019\u201c\u201d\u2026]")
_LONGEST_UNWRAPPED = 40
_LONGEST_HEADING_LINE = 12
# With graphicx, a table that is too wide shrinks to the line. Without, it is left as it is.
_FIT = (
    r"\providecommand{\resizebox}[3]{#3}",
    r"\sbox0{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)
# Or those engines would leave the characters out, and say so only in their log.
_NEEDS_A_FONT = (
    "% Some names need XeLaTeX or LuaLaTeX, and a font with their characters (xeCJK, for Chinese).",
    r"\tracinglostchars=3",
)


def as_latex(table: Table) -> str:
    lettered = Footnotes.of(table.notes)
    notes = [rf"\textsuperscript{{{key}}}{_text(note)}." for key, note in lettered.legend.items()]
    notes += map(_text, [*lettered.of_all, *table.footnotes])
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\belowcaptionskip}{4pt}",
        rf"\caption{{{_text(table.title[:1].upper() + table.title[1:])}}}",
        *_FIT,
        *_tabular(table, lettered),
        r"\usebox0",
        *([r"\par\smallskip\parbox{\wd0}{\raggedright\scriptsize", *notes, "}"] if notes else []),
        r"\end{table}",
    ]
    if _BEYOND_PDFLATEX.search("".join(lines)):
        lines[1:1] = _NEEDS_A_FONT
    return "\n".join(lines)


def _tabular(table: Table, lettered: Footnotes) -> Iterator[str]:
    is_figures = [
        place > 0 and all(_FIGURES.fullmatch(line[place]) for line in table.lines)
        for place in range(len(table.header))
    ]
    yield rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in is_figures)}}}"
    yield r"\toprule"
    yield from _spanning(table.spans)
    yield _row([_heading(name) for name in table.header])
    for place, line in enumerate(table.lines):
        heading = table.sections.get(place)
        if heading or not place:
            yield r"\midrule"
        if heading:
            yield _row([rf"\multicolumn{{{len(line)}}}{{l}}{{\textit{{{_text(heading)}}}}}"])
        letters = lettered.of_line[place] if place < len(lettered.of_line) else ""
        rest = zip(line[1:], is_figures[1:], strict=True)
        yield _row(
            [_name(line[0], letters), *(_figure(c) if is_one else _name(c) for c, is_one in rest)]
        )
    yield r"\bottomrule"
    yield r"\end{tabular}}}"


def _spanning(spans: Sequence[tuple[str, int]]) -> Iterator[str]:
    cells, rules, column = [], [], 1
    for name, width in spans:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_text(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{column}-{column + width - 1}}}")
        column += width
    if cells:
        yield from (_row(cells), " ".join(rules))


def _row(cells: Sequence[str]) -> str:
    return f"{' & '.join(cells)} \\\\"


def _heading(name: str) -> str:
    lines = textwrap.wrap(one_line(name), _LONGEST_HEADING_LINE, break_long_words=False)
    if len(lines) < 2 or "(" in name:  # A column with intervals is wide already.
        return _text(name).replace(" - ", " $-$ ")
    stacked = r"\\".join(map(_text, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _figure(cell: str) -> str:
    return "--" if cell == "-" else _MINUS.sub("$-$", _RANGE.sub("--", _text(cell)))


def _name(cell: str, letters: str = "") -> str:
    """Wrap a long name, which would otherwise shrink every figure beside it."""
    raised = rf"\textsuperscript{{{letters}}}" if letters else ""
    if len(cell) <= _LONGEST_UNWRAPPED:
        return _text(cell) + raised
    parts = _BREAKS.split(one_line(cell))
    text = r"\allowbreak{}".join(_LIGATURES.sub("{}", p.translate(_ESCAPES)) for p in parts)
    return rf"\parbox[t]{{21em}}{{\raggedright\hangindent=1em {text}{raised}\strut}}"


def _text(text: str) -> str:
    return _LIGATURES.sub("{}", one_line(text, 2000).translate(_ESCAPES))
