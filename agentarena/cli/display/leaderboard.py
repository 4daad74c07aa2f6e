"""Scores as a table, Markdown, LaTeX, CSV or JSON."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from agentarena.analysis.scores.grouping import mode_name
from agentarena.analysis.scores.leaderboard import Scores
from agentarena.analysis.scores.published import PublishedScores
from agentarena.analysis.scores.rows import BaseRow
from agentarena.cli.display.formats import flat_fields, format_tables
from agentarena.cli.display.score_tables import count_trials, tables, unfinished_note
from agentarena.cli.display.side_by_side import side_by_side
from agentarena.cli.options import ScoreFormat
from agentarena.cli.output import as_csv, as_json, markdown_text, name_damaged, tell
from agentarena.core.text import counted, one_line
from agentarena.records.summary import TrialSummary
from agentarena.storage.summary import Summaries


def render(scores: Scores, form: ScoreFormat, columns: Sequence[str] | None = None) -> str:
    """Return the leaderboard. With `columns`, even none, the modes stand side by side."""
    if form == ScoreFormat.JSON:
        return as_json(scores)
    if form == ScoreFormat.CSV:
        return _scores_csv(scores)
    wide, rest = ([], scores.rows) if columns is None else side_by_side(scores, columns)
    footer = ("% " if form == ScoreFormat.LATEX else "") + _footer(scores)
    footer = markdown_text(footer) if form == ScoreFormat.MD else footer
    return "\n\n".join([*format_tables([*wide, *tables(rest, scores.published)], form), footer])


def _footer(scores: Scores) -> str:
    parts = [counted(count_trials(scores.rows), "scored trial")]
    if lost := sum(row.unfinished_losses for row in _once_each(scores.rows)):
        parts.append(f"{counted(lost, 'context overflow')} counted as lost until finished")
    if scores.excluded_records:
        parts.append(counted(scores.excluded_records, "excluded record"))
    if scores.duplicate_records:
        parts.append(f"{counted(scores.duplicate_records, 'duplicate')} left out")
    if scores.forks:
        parts.append(f"{counted(scores.forks, 'fork')} left out")
    parts += [
        one_line(f"{each.model} in {each.setting} has only {unfinished_note(each)}")
        for each in scores.without_a_row
    ]
    return f"{'; '.join(parts)}."


def _once_each(rows: Sequence[BaseRow]) -> Iterable[BaseRow]:
    """Return the rows without those that repeat the same trials for another judge."""
    return {(r.task, r.game, r.setting, r.label, r.settings_digest): r for r in rows}.values()


def _scores_csv(scores: Scores) -> str:
    rows = [dict(_flat(row)) for row in scores.rows]
    if published := scores.published:
        rows = [row | {"published": False} for row in rows]
        rows += _flat_published(published, scores.rows)
    return as_csv(rows)


def _flat(row: BaseRow) -> Iterator[tuple[str, object]]:
    from agentarena.analysis.export.grouping_columns import model_columns  # It is slow to import.

    for name, value in msgspec.structs.asdict(row).items():
        if name.endswith("_k"):
            for k, mean in value.items():
                column = name.removesuffix("k") + k
                low, high = getattr(row, f"{name}_95ci")[k]
                yield from ((column, mean), (f"{column}_low", low), (f"{column}_high", high))
        elif name == "unfinished_reasons":
            yield name, "; ".join(f"{reason}={count}" for reason, count in value.items())
        elif name == "judge":
            for key in ("name", "depth", "hash_mb"):
                yield f"judge_{key}", value and getattr(value, key)
        elif name == "by_mate_plies":
            yield from ((f"pass_rate_at_{n}_plies", at.pass_rate) for n, at in value.items())
        elif name == "incomplete_cases":
            yield name, len(value)
        elif name == "model_settings":
            yield from model_columns(row.setting, value).items()
        else:
            yield from flat_fields({name: value})


def _flat_published(
    published: PublishedScores, beside: Sequence[BaseRow]
) -> Iterator[dict[str, object]]:
    measured = {mode_name(r.setting): r.task for r in beside if published.stands_beside(r)}
    for mode, task in measured.items():
        about = {"task": task, "game": published.game, "mode": mode, "n_cases": published.n_cases}
        for row in published.rows:
            credit = {"published": True, "source": published.source}
            yield {**about, "model": row.model, **row.modes[mode], **credit}


def scored_trials(paths: Sequence[Path]) -> list[TrialSummary]:
    """Return the scored trials under some paths, and say on stderr what is left out."""
    loaded = Summaries.load(paths)
    name_damaged(loaded.damaged)
    if loaded.without_verdict:
        tell(f"left out: {counted(loaded.without_verdict, 'record')} without a verdict")
    if lost := sum(trial.is_unfinished for trial in loaded.trials):
        tell(f"{counted(lost, 'context overflow')} counted as lost until finished")
    if loaded.copies:
        tell(f"left out: {counted(loaded.copies, 'duplicate')}")
    if loaded.forks:
        tell(f"left out: {counted(len(loaded.forks), 'fork')}")
    return loaded.trials
