"""The tables of scores as the page takes them: the terminal's cells, each with its links."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from agentarena.analysis.scores.card import card_table
from agentarena.analysis.scores.leaderboard import Scores
from agentarena.analysis.scores.rows import Row
from agentarena.analysis.scores.tables import Cell, Table, blocks, tables_of
from agentarena.metrics.row import Breakdown
from agentarena.records.summary import TrialSummary


class PartEntry(Struct, frozen=True):
    """A row's trials under one key of a breakdown, such as a theme or an opponent."""

    name: str
    label: str
    trials: list[int]


class CellEntry(Struct, frozen=True, omit_defaults=True):
    """A `Cell`, in which rows and trials are places in the index, and a part is its name."""

    text: str
    about: str = ""
    row: int | None = None
    part: str | None = None
    games: list[int] = []


class TableEntry(Struct, frozen=True):
    title: str
    header: list[CellEntry]
    lines: list[list[CellEntry]]
    notes: list[list[str]]
    spans: list[tuple[str, int]]
    sections: dict[int, str]
    footnotes: list[str]


class BlockEntry(Struct, frozen=True):
    """Rows that are ranked together. The first table is their leaderboard."""

    title: str
    rows: list[int]
    tables: list[TableEntry]
    headline: str
    """The title of the headline's column."""
    is_percent: bool


class PageTables:
    def __init__(self, scores: Scores, trial_places: Mapping[str, int]) -> None:
        self._scores, self._trial_places = scores, trial_places
        self._row_places = {id(row): place for place, row in enumerate(scores.rows)}

    def blocks(self) -> Iterator[BlockEntry]:
        published = self._scores.published
        for title, rows in blocks(self._scores.rows):
            first, *others = tables_of(title, rows, in_full=True)
            tables = published.added_to(first, rows) if published else first, *others
            metric = rows[0].metrics[rows[0].headline]
            places = [self._row_places[id(row)] for row in rows]
            entries = list(map(self._table, tables))
            yield BlockEntry(title, places, entries, metric.column().title, metric.unit == "%")

    def card(self) -> TableEntry | None:
        """Return the card, if the rows are of several tasks."""
        rows = self._scores.rows
        has_several = len({(row.task, row.game) for row in rows}) > 1
        return self._table(card_table(rows)) if has_several else None

    def parts(self, row: Row) -> Iterator[PartEntry]:
        for by in row.scoring.breakdowns:
            groups = row.group.split_by(by.keys)
            for key in row[by.name]:
                trials = self._places(groups[key].trials)
                yield PartEntry(_part_name(by, key), f"{by.key_title}: {key}", trials)

    def _table(self, table: Table) -> TableEntry:
        header, *lines = (list(map(self._cell, each)) for each in (table.header, *table.lines))
        return TableEntry(
            table.title, header, lines, table.notes, table.spans, table.sections, table.footnotes
        )

    def _cell(self, cell: str) -> CellEntry:
        if not isinstance(cell, Cell):
            return CellEntry(cell)
        row, part = self._row_places.get(id(cell.row)), cell.part and _part_name(*cell.part)
        return CellEntry(str(cell), cell.about, row, part, self._places(cell.games))

    def _places(self, trials: Iterable[TrialSummary]) -> list[int]:
        return [self._trial_places[trial.path] for trial in trials]


def _part_name(by: Breakdown, key: str) -> str:
    return f"{by.name}-{key}"
