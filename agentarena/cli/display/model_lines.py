"""Gathers each model's rows from all its modes on one line, for a wide table or a figure."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.grouping import mode_name
from agentarena.analysis.scores.rows import BaseRow
from agentarena.cli.display.score_tables import notes_of, tables_of


@dataclass(frozen=True)
class ModelLine:
    label: str
    rows: list[Any]
    notes: list[str]


@dataclass(frozen=True)
class ModelLines:
    lines: list[ModelLine]
    footnotes: list[str]


def mode_title(setting: str) -> str:
    name = mode_name(setting)
    return name[:1].upper() + name[1:]


class Series:
    """Names what each row was played under, in as few words as tell the rows' kinds apart."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._has_protocols = len({row.setting.partition("-")[0] for row in rows}) > 1
        self._has_blocks = len({_block(row) for row in rows}) > 1
        self.names = list(dict.fromkeys(map(self.name, rows)))

    def name(self, row: Any) -> str:
        name, (more, key) = mode_title(row.setting), _block(row)
        if self._has_protocols:
            name += f" ({row.setting.partition('-')[0]})"
        return f"{name}{more} ({key[:6]})" if self._has_blocks and key else name

    def place(self, row: Any) -> int:
        return self.names.index(self.name(row))


def _block(row: Any) -> tuple[str, str]:
    return tables_of(row.task).block(row) if isinstance(row, BaseRow) else ("", "")


def lines_of(
    rows: Sequence[Any], series_of: Callable[[Any], str] = lambda row: mode_title(row.setting)
) -> ModelLines:
    """Return a line for each label, in the order of the rows.

    A note that holds for only some of a line's rows names them by `series_of`.
    """
    by_label = defaultdict(list)
    for row in rows:
        by_label[row.label].append(row)
    defenders, lines = Defenders.of(rows), []
    for label, own in by_label.items():
        holds_for = defaultdict(list)
        for row in own:
            for note in [*notes_of(row, rows), *defenders.notes(row)]:
                holds_for[note].append(series_of(row))
        notes = [
            note if len(where) == len(own) else f"{note} ({', '.join(where)})"
            for note, where in holds_for.items()
        ]
        lines.append(ModelLine(label, own, notes))
    return ModelLines(lines, defenders.sentences)
