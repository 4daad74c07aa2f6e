"""A table like the XiangqiBench paper's: a line for each model, with its modes side by side."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agentarena.analysis.scores.grouping import mode_name
from agentarena.analysis.scores.leaderboard import Scores
from agentarena.analysis.scores.pass_rates import Row
from agentarena.analysis.scores.published import PublishedScores
from agentarena.cli.display.model_lines import lines_of, mode_title
from agentarena.cli.display.score_tables import cost, percent, tokens, with_interval
from agentarena.cli.display.tables import Table
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.text import counted

_PASS_RATE = re.compile(r"pass(@|\^|_at_|_hat_)([1-9]\d{0,5})(\+ci)?")


@dataclass(frozen=True)
class _Column:
    """One figure, which takes a column for each mode."""

    title: str
    cell: Callable[[Row], str]
    published_as: str = ""


def _cost_per_trial(row: Row) -> str:
    return cost(None if row.cost is None else row.cost / row.n_trials)


_COLUMNS = {
    "solved": _Column("Solved", lambda row: f"{row.solved}/{row.n_cases}"),
    "invalid": _Column("Invalid %", lambda row: percent(row.invalid_rate)),
    "truncated": _Column("Truncated %", lambda row: percent(row.truncated_rate)),
    "trials": _Column("Trials", lambda row: f"{row.n_trials:,}"),
    "tokens": _Column("Tokens in/out", tokens),
    "cost": _Column("Cost", lambda row: cost(row.cost)),
    "cost-per-trial": _Column("Cost per trial", _cost_per_trial),
}


def _column(name: str, trials: int) -> _Column:
    if name in _COLUMNS:
        return _COLUMNS[name]
    if not (found := _PASS_RATE.fullmatch(name)):
        known = ["pass@1", "pass@1+ci", f"pass@{trials}", f"pass^{trials}", *_COLUMNS]
        raise UserError(f"--columns: {unknown_name('column', name, dict.fromkeys(known))}")
    sign, kind = ("@", "at") if found[1] in ("@", "_at_") else ("^", "hat")
    k, has_interval = found[2], bool(found[3])
    if int(k) > trials:
        raise UserError(f"--columns: {name} needs --trials {k} or more")

    def cell(row: Row) -> str:
        if int(k) > row.most_trials:
            return "-"
        interval = getattr(row, f"pass_{kind}_k_95ci")[k] if has_interval else (None, None)
        return with_interval(getattr(row, f"pass_{kind}_k")[k], interval, scale=100)

    published_as = "pass_at_1" if k == "1" else f"pass_{kind}_{k}"
    title = f"pass{sign}{k} (95% CI)" if has_interval else f"pass{sign}{k}"
    return _Column(title, cell, published_as)


def side_by_side(scores: Scores, names: Sequence[str]) -> tuple[list[Table], list[Any]]:
    """Return a table for each task, game and protocol, and the rows that have no pass rates."""
    by_table = defaultdict(list)
    for row in scores.rows:
        if isinstance(row, Row):
            by_table[row.game, row.task, row.setting.partition("-")[0]].append(row)
    if scores.rows and not by_table:
        raise UserError("--side-by-side takes endgames and puzzles, and these records have neither")
    made = [
        _table("{} {}, {} protocol".format(*key), rows, names, scores.published)
        for key, rows in by_table.items()
    ]
    return made, [row for row in scores.rows if not isinstance(row, Row)]


def _table(
    title: str, rows: list[Row], names: Sequence[str], published: PublishedScores | None
) -> Table:
    trials = rows[0].trials_per_case
    k = min(trials, max(row.most_trials for row in rows))
    wanted = names or (["pass@1", f"pass@{k}", f"pass^{k}"] if k > 1 else ["pass@1"])
    columns = [_column(name, trials) for name in wanted]
    settings = list(dict.fromkeys(row.setting for row in rows))
    measured = lines_of(rows)
    lines = []
    for line in measured.lines:
        own = {row.setting: row for row in line.rows}
        cells = (c.cell(own[each]) if each in own else "-" for c in columns for each in settings)
        lines.append([line.label, *cells])
    sections, caveats = {}, []
    if published and any(map(published.stands_beside, rows)):
        sections = {0: "Measured", len(lines): published.heading}
        lines += _published_lines(published, columns, settings)
        caveats = published.caveats_for(rows)
    fewest, most = (pick(row.n_cases for row in rows) for pick in (min, max))
    cases = (f"{fewest:,} to " if fewest < most else "") + counted(most, "case")
    up_to = "up to " if any(row.n_trials < k * row.n_cases for row in rows) else ""
    return Table(
        f"{title}. Rates are in percent, over {cases} with {up_to}{counted(k, 'trial')} each",
        ["Model", *(mode_title(setting) for _ in columns for setting in settings)],
        lines,
        notes=[line.notes for line in measured.lines],
        spans=[("", 1), *((column.title, len(settings)) for column in columns)],
        sections=sections,
        footnotes=[*measured.footnotes, *caveats],
    )


def _published_lines(
    published: PublishedScores, columns: Sequence[_Column], settings: Sequence[str]
) -> Iterator[list[str]]:
    for row in published.rows:
        by_mode = [row.modes.get(mode_name(setting), {}) for setting in settings]
        yield [row.model, *(percent(m.get(c.published_as)) for c in columns for m in by_mode)]
