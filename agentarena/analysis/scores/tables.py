"""The tables of some rows, which the terminal, Markdown, LaTeX and the page all lay out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.rows import Row
from agentarena.core.text import dollars
from agentarena.metrics.row import NOTHING, Breakdown, Column, Fields


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    lines: list[list[str]]
    notes: list[list[str]] = field(default_factory=list)
    """What a reader must know about each of the measured lines, which come first."""
    spans: list[tuple[str, int]] = field(default_factory=list)
    """Headings above the header, each with its number of columns."""
    sections: dict[int, str] = field(default_factory=dict)
    """Headings among the lines, by the place of the line that each comes before."""
    footnotes: list[str] = field(default_factory=list)


def cost(amount: float | None) -> str:
    return "unknown" if amount is None else dollars(amount)


def _tokens(row: Fields) -> str:
    return "unknown" if row.input_tokens is None else f"{row.input_tokens:,}/{row.output_tokens:,}"


TOKENS, SPENT = Column("Tokens in/out", _tokens), Column("Cost", lambda row: cost(row.cost))


def description(row: Row) -> list[str]:
    """Return what the rows of one table share, beyond their task and setting."""
    parts = row.scoring.describe(row)
    if judge := row.get("judge"):
        parts.append(f"judged by {judge.name} at depth {judge.depth}, hash {judge.hash_mb} MB")
    return parts


def blocks(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """Return the rows that are ranked together, under titles that differ."""
    found = [list(block) for _, block in groupby(rows, lambda row: row.block)]
    titles = [
        ", ".join([f"{row.game} {row.task}", row.setting, *description(row)]) for row, *_ in found
    ]
    times = Counter(titles)
    return [
        (title if times[title] == 1 else f"{title} ({block_key(block[0])})", block)
        for title, block in zip(titles, found, strict=True)
    ]


def block_key(row: Row) -> str:
    """Return what tells apart two sets of cases, or two builds of a judge, that look the same."""
    return f"{row.case_set}, {row.judge.key[:8]}" if row.get("judge") else row.case_set


def tables_of(title: str, rows: Sequence[Row]) -> Iterator[Table]:
    """Yield the table of one block's rows, and then its further ones."""
    scoring, notes = rows[0].scoring, [row.notes for row in rows]
    columns = [*scoring.columns(rows), TOKENS, SPENT]
    yield Table(title, *_cells(columns, rows), notes, footnotes=Defenders.of(rows).sentences)
    for name, columns in scoring.further_tables(rows).items():
        yield Table(name, *_cells(columns, rows))
    for breakdown in scoring.breakdowns:
        # Several figures under a single key would only repeat the first table.
        if any(len(row[breakdown.name]) > (len(breakdown.columns) > 1) for row in rows):
            yield Table(breakdown.title, *_broken_down(breakdown, rows))


def _cells(columns: Sequence[Column], rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    lines = [[row.label, *(column.cell(row) for column in columns)] for row in rows]
    return ["Model", *(column.title for column in columns)], lines


def _broken_down(by: Breakdown, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """Return a line for each row and key or, if they have one figure, for each key."""
    if len(by.columns) > 1:
        return ["Model", by.key_title, *(column.title for column in by.columns)], [
            [row.label, key, *(column.cell(part) for column in by.columns)]
            for row in rows
            for key, part in row[by.name].items()
        ]
    parts, cell = [row[by.name] for row in rows], by.columns[0].cell
    order = {key: by.order(key, each[key]) for each in parts for key in each}
    return [by.key_title, *(row.label for row in rows)], [
        [key, *(cell(each[key]) if key in each else NOTHING for each in parts)]
        for key in sorted(order, key=order.__getitem__)
    ]
