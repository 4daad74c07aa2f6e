"""Scores as a table, Markdown, CSV or JSON."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import msgspec

from agentarena.analysis.puzzle_scores import REWARDS, SolveRate
from agentarena.analysis.scoring import Row, Scores
from agentarena.cli.options import ScoreFormat
from agentarena.cli.output import as_csv, as_json, as_markdown, as_table, markdown_text, tell
from agentarena.core.text import counted, dollars, one_line


def warn_of_damage(scores: Scores) -> None:
    for path, cause in scores.damaged.items():
        tell(f"{path} is damaged, and is not scored: {cause}")


def render(scores: Scores, form: ScoreFormat) -> str:
    if form == ScoreFormat.JSON:
        return as_json(scores)
    if form == ScoreFormat.CSV:
        return as_csv([dict(_flat(row)) for row in scores.rows])
    blocks = []
    for names, group in groupby(scores.rows, lambda row: (row.game, row.task, row.setting)):
        title, rows = "{} {}, {}".format(*names), list(group)
        tables = [(title, *_columns(rows)), *_puzzle_tables(rows)]
        for title, header, lines in tables:
            if form == ScoreFormat.MD:
                blocks.append(f"### {markdown_text(title)}\n\n{as_markdown(header, lines)}")
            else:
                blocks.append(f"{one_line(title)}\n{as_table(header, lines)}")
    return "\n\n".join([*blocks, _footer(scores)])


def _columns(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    shown_k = range(2, min(rows[0].trials_per_case, max(row.most_trials for row in rows)) + 1)
    header = ["Model", "pass@1 % (95% CI)"]
    header += [f"pass{sign}{k}" for sign in "@^" for k in shown_k]
    header += ["Solved", "Invalid %", "Tokens in/out", "Cost", "Notes"]
    namesakes = Counter(row.model for row in rows)
    lines = [
        [
            row.model,
            _with_interval(row),
            *(
                _percent(rates[str(k)]) if k <= row.most_trials else "-"
                for rates in (row.pass_at_k, row.pass_hat_k)
                for k in shown_k
            ),
            f"{row.solved}/{row.n_cases}",
            _percent(row.invalid_rate),
            "unknown"
            if row.input_tokens is None
            else f"{row.input_tokens:,}/{row.output_tokens:,}",
            "unknown" if row.cost is None else dollars(row.cost),
            ", ".join(_notes(row, has_namesake=namesakes[row.model] > 1)),
        ]
        for row in rows
    ]
    return header, lines


def _puzzle_tables(rows: list[Row]) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    if rows[0].reward is None:
        return
    names = [row.model for row in rows]
    rewards = [[name, *(f"{getattr(row, name):.3f}" for row in rows)] for name in REWARDS]
    sources = ["source", *(str(row.puzzle_source) for row in rows)]
    yield "Mean rewards", ["", *names], [*rewards, sources]
    for title, field in (("rating", "by_rating"), ("theme", "by_theme")):
        columns: list[dict[str, SolveRate]] = [getattr(row, field) for row in rows]
        lines = [
            [key, *(_solve_rate(column.get(key)) for column in columns)]
            for key in dict.fromkeys(key for column in columns for key in column)
        ]
        if lines:
            yield f"Solved % by {title} (puzzles)", [title.capitalize(), *names], lines


def _solve_rate(rate: SolveRate | None) -> str:
    return f"{_percent(rate.rate)} ({rate.puzzles})" if rate else "-"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def _with_interval(row: Row) -> str:
    low, high = row.pass_at_k_95ci["1"]
    interval = "" if low is None or high is None else f" ({_percent(low)}-{_percent(high)})"
    return _percent(row.pass_at_k["1"]) + interval


def _notes(row: Row, *, has_namesake: bool) -> Iterator[str]:
    if not row.standard:
        yield "non-standard"
    if row.partial:
        yield "partial"
    if row.incomplete_cases:
        cases = counted(len(row.incomplete_cases), "case")
        yield f"{cases} under {counted(row.trials_per_case, 'trial')}"
    if row.most_trials > row.trials_per_case:
        yield f"first {row.trials_per_case} of {row.most_trials} trials"
    if row.mirrored:
        yield "mirrored"
    for rate, what in ((row.truncated_rate, "truncated"), (row.refused_rate, "refused")):
        if rate:
            yield f"{_percent(rate)}% of replies {what}"
    if row.mixed_serving:
        yield f"mixed serving ({'; '.join(row.served_by)})"
    if has_namesake:
        yield f"settings {row.settings_digest[:8]}"


def _footer(scores: Scores) -> str:
    parts = [counted(sum(row.n_trials for row in scores.rows), "scored trial")]
    if scores.excluded_records:
        parts.append(counted(scores.excluded_records, "excluded record"))
    if scores.duplicate_records:
        parts.append(f"{counted(scores.duplicate_records, 'duplicate')} left out")
    return f"{'; '.join(parts)}."


def _flat(row: Row) -> Iterator[tuple[str, object]]:
    for name, value in msgspec.structs.asdict(row).items():
        if name.endswith("_k"):
            for k, mean in value.items():
                column = name.removesuffix("k") + k
                low, high = getattr(row, f"{name}_95ci")[k]
                yield from ((column, mean), (f"{column}_low", low), (f"{column}_high", high))
        elif name == "incomplete_cases":
            yield name, len(value)
        elif isinstance(value, list | tuple):
            yield name, "; ".join(value)
        elif not isinstance(value, dict):
            yield name, value
