"""The leaderboard."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from agentarena.analysis.scores.defenders import defender_of
from agentarena.analysis.scores.grouping import check_has_splits, mode_label, mode_place
from agentarena.analysis.scores.namesakes import pick, split_name, tell_apart
from agentarena.analysis.scores.pass_rates import pass_rate_rows
from agentarena.analysis.scores.published import PublishedScores, published_beside
from agentarena.analysis.scores.rewards import with_rewards
from agentarena.analysis.scores.rows import ScoredRow, Scorer, Scoring
from agentarena.analysis.scores.unfinished import WithoutARow, unfinished_trials, with_unfinished
from agentarena.core.errors import UserError
from agentarena.core.limits import MOST_TRIALS_A_CASE
from agentarena.core.modes import get_mode
from agentarena.core.registry import resolve
from agentarena.records.files import Paths
from agentarena.records.summary import TrialSummary
from agentarena.storage.summary import Summaries

SCORERS = {
    "puzzle": "agentarena.analysis.scores.puzzle:puzzle_rows",
    "position": "agentarena.analysis.scores.position:position_rows",
    "match": "agentarena.analysis.scores.match:match_rows",
    "tournament": "agentarena.analysis.scores.tournament:tournament_rows",
    "rating": "agentarena.analysis.scores.ladder_ratings:rating_rows",
}
"""Any other task is scored by its pass rates."""


class Scores(Struct, frozen=True):
    excluded_records: int
    """How many records are damaged, or have no verdict."""
    rows: list[Any]
    """Each row is a `BaseRow`, with the further fields of its task."""
    duplicate_records: int
    damaged: dict[str, str]
    """What is wrong with each damaged file, by path."""
    without_a_row: list[WithoutARow] = []
    published: PublishedScores | None = None
    """A paper's figures, where they were asked for."""
    forks: int = 0
    """How many records are of forks, which are in no row."""

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


def score(
    paths: Paths,
    *,
    split: str | None = None,
    settings: Iterable[str] = (),
    trials: int = 3,
    models: Iterable[str] = (),
    published: bool = False,
) -> Scores:
    """Score the records in files and folders, on the earliest `trials` trials of each case.

    With `split`, rows cover that whole split, and its unplayed cases count 0. `settings` and
    `models` keep only those modes and models, and `published` adds a paper's figures.
    """
    if not 1 <= trials <= MOST_TRIALS_A_CASE:
        raise UserError(f"trials must be at least 1, and {MOST_TRIALS_A_CASE:,} at most")
    settings, models = ([one] if isinstance(one, str) else one for one in (settings, models))
    labels = {get_mode(name).label for name in settings}
    loaded = Summaries.load(paths)
    return score_loaded(loaded, trials, split, labels, list(models), published=published)[0]


def score_loaded(
    loaded: Summaries,
    trials: int,
    split: str | None = None,
    labels: Collection[str] = (),
    models: Sequence[str] = (),
    *,
    published: bool = False,
) -> tuple[Scores, list[ScoredRow]]:
    """Return the leaderboard, and each of its rows with its trials."""
    by_task: dict[str, list[TrialSummary]] = defaultdict(list)
    for trial in loaded.trials:
        if not labels or mode_label(trial.setting) in labels:
            by_task[trial.task].append(trial)
    if split:
        check_has_splits((t for own in by_task.values() for t in own if not t.match), split)
    scoring = Scoring(trials, split, loaded.judgements())
    scored = sorted(
        (row for task, own in by_task.items() for row in scorer_of(task)(own, scoring)), key=_place
    )
    scored = [with_rewards(row, scoring) for row in scored]
    excluded = loaded.without_verdict + len(loaded.damaged)
    damaged = loaded.damaged | scoring.judgements.damaged
    begun = [each for each in unfinished_trials(loaded, damaged) if not each.header.case.fork]
    begun = [t for t in begun if not labels or mode_label(t.header.settings.setting) in labels]
    scored, rowless = with_unfinished(scored, begun, is_of_a_split=bool(split))
    scored = _with_settings(scored)
    if models:  # Only now, since a tournament's row depends on the games of all the others.
        scored, rowless = _of_models(models, scored, rowless)
    rows = [each.row for each in scored]
    beside = published_beside(rows) if published and rows else None
    return Scores(
        excluded, rows, loaded.copies, damaged, rowless, beside, len(loaded.forks)
    ), scored


def _with_settings(scored: Sequence[ScoredRow]) -> list[ScoredRow]:
    subjects, filled = [each.subject for each in scored], []
    for each, subject, settings in zip(scored, subjects, tell_apart(subjects), strict=True):
        row = msgspec.structs.replace(
            each.row,
            settings=settings,
            model_settings=subject.stored.get("model", {}),
            defender=defender_of(each.trials),
        )
        filled.append(dataclasses.replace(each, row=row))
    return filled


def _of_models(
    models: Sequence[str], scored: Sequence[ScoredRow], rowless: Sequence[WithoutARow]
) -> tuple[list[ScoredRow], list[WithoutARow]]:
    def names(each: WithoutARow) -> set[str]:
        return {each.model, split_name(each.model)[0]}

    subjects, places = [each.subject for each in scored], set()
    for model in models:
        try:
            places.update(pick(model, subjects))
        except UserError:
            if not any(model in names(each) for each in rowless):
                raise
    begun = [each for each in rowless if names(each).intersection(models)]
    return [scored[place] for place in sorted(places)], begun


def scorer_of(task: str) -> Scorer:
    return resolve(SCORERS, "task", task) if task in SCORERS else pass_rate_rows


def _place(scored: ScoredRow) -> tuple[object, ...]:
    row = scored.row
    return row.task, row.game, mode_place(row.setting), row.setting, scored.order
