"""A table like the XiangqiBench paper's: a line for each model, with its modes side by side."""

from collections import defaultdict
from collections.abc import Sequence

from agentarena.analysis.scores.leaderboard import Scores
from agentarena.analysis.scores.published import PublishedScores
from agentarena.analysis.scores.rows import Row
from agentarena.analysis.scores.tables import SPENT, TOKENS, Table
from agentarena.cli.display.model_lines import lines_of, mode_title
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.text import counted
from agentarena.metrics.metric import COST, metric_name, percent
from agentarena.metrics.pass_rates import INVALID, PASS_AT_1, SOLVED, largest_k
from agentarena.metrics.row import NOTHING, Column

_COLUMNS = {
    "solved": SOLVED,
    "invalid": INVALID.column(with_interval=False),
    "truncated": Column("Truncated %", lambda row: percent(row.truncated_rate)),
    "trials": Column.of("Trials", "{n_trials:,}"),
    "tokens": TOKENS,
    "cost": SPENT,
    "cost-per-trial": Column(
        COST.title, lambda row: COST.written(row.cost and row.cost / row.n_trials)
    ),
}


def _column(name: str, row: Row) -> Column:
    if name in _COLUMNS:
        return _COLUMNS[name]
    if metric := row.metrics.get(wanted := metric_name(name.removesuffix("+ci"))):
        return metric.column(with_interval=name.endswith("+ci"))
    if (k := wanted.removeprefix("pass_at_").removeprefix("pass_hat_")).isdecimal():
        raise UserError(f"--columns: {name} needs --trials {k} or more")
    known = ["pass@1", "pass@1+ci", f"pass@{row.trials_per_case}", f"pass^{row.trials_per_case}"]
    raise UserError(
        f"--columns: {unknown_name('column', name, dict.fromkeys([*known, *_COLUMNS]))}"
    )


def side_by_side(scores: Scores, names: Sequence[str]) -> tuple[list[Table], list[Row]]:
    """Return a table for each protocol and set of cases, and the rows that have no pass rates."""
    by_table = defaultdict(list)
    for row in scores.rows:
        if PASS_AT_1.name in row:
            by_table[row.game, row.task, row.protocol, row.case_set].append(row)
    if scores.rows and not by_table:
        raise UserError("--side-by-side takes endgames and puzzles, and these records have neither")
    made = [_table(rows, names, scores.published) for rows in by_table.values()]
    return made, [row for row in scores.rows if PASS_AT_1.name not in row]


def _table(rows: list[Row], names: Sequence[str], published: PublishedScores | None) -> Table:
    first, k = rows[0], largest_k(rows)
    wanted = names or (["pass@1", f"pass@{k}", f"pass^{k}"] if k > 1 else ["pass@1"])
    columns = [_column(name, first) for name in wanted]
    by_mode, measured, lines = {row.mode: row for row in rows}, lines_of(rows), []
    for line in measured.lines:
        own = {row.mode: row for row in line.rows}
        cells = (c.cell(own[mode]) if mode in own else NOTHING for c in columns for mode in by_mode)
        lines.append([line.label, *cells])
    sections, caveats = {}, []
    if published and any(map(published.stands_beside, rows)):
        sections = {0: "Measured", len(lines): published.heading}
        lines += published.lines([(column.title, mode) for column in columns for mode in by_mode])
        caveats = published.caveats_for(rows)
    fewest, most = (pick(row.n_cases for row in rows) for pick in (min, max))
    cases = (f"{fewest:,} to " if fewest < most else "") + counted(most, "case")
    up_to = "up to " if any(row.n_trials < k * row.n_cases for row in rows) else ""
    title = [
        f"{first.game} {first.task}",
        f"{first.protocol} protocol",
        *first.scoring.describe(first),
    ]
    return Table(
        f"{', '.join(title)}, over {cases} with {up_to}{counted(k, 'trial')} each",
        ["Model", *(mode_title(row) for _ in columns for row in by_mode.values())],
        lines,
        notes=[line.notes for line in measured.lines],
        spans=[("", 1), *((column.title, len(by_mode)) for column in columns)],
        sections=sections,
        footnotes=[*measured.footnotes, *caveats],
    )
