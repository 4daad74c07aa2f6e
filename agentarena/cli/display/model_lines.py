"""Gathers each model's rows from all its modes on one line, for a wide table or a figure."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.notes import notes_beside
from agentarena.analysis.scores.rows import Row
from agentarena.analysis.scores.tables import block_key, description
from agentarena.core.modes import Setting


@dataclass(frozen=True)
class ModelLine:
    label: str
    rows: list[Row]
    notes: list[str]


@dataclass(frozen=True)
class ModelLines:
    lines: list[ModelLine]
    footnotes: list[str]


def mode_title(row: Any) -> str:
    return Setting.of(row.setting).title


class Series:
    """Names what each row was played under, in as few words as tell the rows' kinds apart."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._has_protocols = len({Setting.of(row.setting).protocol for row in rows}) > 1
        self._has_blocks = len({block_key(row) for row in rows if isinstance(row, Row)}) > 1
        self.names = list(dict.fromkeys(map(self.name, rows)))

    def name(self, row: Any) -> str:
        name = mode_title(row)
        if self._has_protocols:
            name += f" ({Setting.of(row.setting).protocol})"
        if self._has_blocks:
            name = f"{', '.join([name, *description(row)])} ({block_key(row)})"
        return name

    def place(self, row: Any) -> int:
        return self.names.index(self.name(row))


def lines_of(rows: Sequence[Row], series_of: Callable[[Row], str] = mode_title) -> ModelLines:
    """Return a line for each label, in the order of the rows.

    A note that holds for only some of a line's rows names them by `series_of`.
    """
    by_label: dict[str, list[Row]] = defaultdict(list)
    holds_for: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row, notes in zip(rows, notes_beside(rows), strict=True):
        by_label[row.label].append(row)
        for note in notes:
            holds_for[row.label][note].append(series_of(row))
    lines = []
    for label, own in by_label.items():
        notes = [
            note if len(where) == len(own) else f"{note} ({', '.join(where)})"
            for note, where in holds_for[label].items()
        ]
        lines.append(ModelLine(label, own, notes))
    return ModelLines(lines, Defenders.of(rows).sentences)
