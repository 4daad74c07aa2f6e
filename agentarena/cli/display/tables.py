"""Formats a table for a terminal, or as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product

from agentarena.analysis.scores.tables import Table
from agentarena.cli.output import as_markdown, as_table, markdown_text
from agentarena.core.text import one_line

LETTERS = "abcdefghijklmnoprstuvwxyz"
"""The letters of footnotes. Few fonts have a raised q."""


def as_text(table: Table) -> str:
    header, lines = _with_notes(table)
    above = ["" if place else name for name, width in table.spans for place in range(width)]
    heads = [above + [""] * (len(header) - len(above)), header] if above else [header]
    text = as_table([one_line(name) for name in heads[0]], [*heads[1:], *lines]).split("\n")
    for place, heading in sorted(table.sections.items(), reverse=True):
        text.insert(len(heads) + place, f"-- {one_line(heading)} --")
    return "\n".join([one_line(table.title), *text, *_sentences(table)])


def as_markdown_table(table: Table) -> str:
    header, lines = _with_notes(table)
    above = [name for name, width in table.spans for _ in range(width)]
    above += [""] * (len(header) - len(above))
    names = [markdown_text(" ".join(parts)) for parts in zip(above, header, strict=True)]
    text = as_markdown(names, lines).split("\n")
    for place, heading in sorted(table.sections.items(), reverse=True):
        text.insert(2 + place, f"| *{markdown_text(heading)}* |{' |' * (len(header) - 1)}")
    footnotes = map(markdown_text, table.footnotes)
    return "\n\n".join([f"### {markdown_text(table.title)}", "\n".join(text), *footnotes])


def _sentences(table: Table) -> list[str]:
    return [one_line(sentence, 2000) for sentence in table.footnotes]


def _with_notes(table: Table) -> tuple[list[str], list[list[str]]]:
    if not table.notes:
        return table.header, table.lines
    notes = [", ".join(each) for each in table.notes] + [""] * len(table.lines)
    lines = [[*line, note] for line, note in zip(table.lines, notes, strict=False)]
    return [*table.header, "Notes"], lines


@dataclass(frozen=True)
class Footnotes:
    """The notes of some lines as lettered footnotes, for where a column of them would not fit."""

    of_line: list[str]
    legend: dict[str, str]
    """The notes, by their letters."""
    of_all: list[str]
    """A sentence with the notes that every line has, if there are any."""

    @classmethod
    def of(cls, notes: Sequence[Sequence[str]]) -> "Footnotes":
        distinct = dict.fromkeys(note for each in notes for note in each)
        common = [note for note in distinct if all(note in each for each in notes)]
        letters = dict(zip((n for n in distinct if n not in common), _letters(), strict=False))
        return cls(
            [",".join(letters[note] for note in letters if note in each) for each in notes],
            {letter: note for note, letter in letters.items()},
            [f"Every measured row: {'; '.join(common)}."] if common else [],
        )


def _letters() -> Iterator[str]:
    for length in count(1):
        yield from map("".join, product(LETTERS, repeat=length))
