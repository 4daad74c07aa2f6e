"""The rewards of trials that were played under weights, from their records and a judge's marks."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from agentarena.analysis.scores.rows import ScoredRow, Scoring
from agentarena.core.plugins import load_game
from agentarena.records.judgement import Judgement, judge_key
from agentarena.records.summary import TrialSummary
from agentarena.storage.judgements import Judgements
from agentarena.tasks.base import stored_task
from agentarena.tasks.rewards import parts_by_the_judge, with_total

ByRecord = Mapping[str, Judgement]
"""One judge's judgements, by the path of the record."""


def marks_by_judge(trials: Iterable[TrialSummary], stored: Judgements) -> dict[str, ByRecord]:
    """Return the judgements that hold some trials' marks, by the key of each judge."""
    found: dict[str, dict[str, Judgement]] = defaultdict(dict)
    for trial in trials:
        if (weights := trial.settings.rewards) and trial.game_digest:
            for judgement in stored.with_marks(Path(trial.path), trial.game_digest, weights.k):
                found[judge_key(judgement.judge)][trial.path] = judgement
    return dict(found)


def trial_rewards(trial: TrialSummary, judgement: Judgement | None) -> dict[str, float]:
    """Return what the trial would have earned as an episode, less what needs missing marks."""
    settings, weights, parts = trial.settings, trial.settings.rewards, dict(trial.rewards)
    assert weights
    if judgement:
        game = load_game(trial.game)
        turns = stored_task(settings).most_turns(game, trial.case, settings.budgets)
        parts |= parts_by_the_judge(
            judgement.marks, weights.k, turns, has_won=trial.passed, ending=trial.reason
        )
    return with_total(weights, parts)


def rewards_by_case(
    by_case: Sequence[Sequence[TrialSummary]], judged: ByRecord
) -> dict[str, list[float]]:
    """Return each case's mean of `reward` and of each part, for those that every trial has."""
    earned = [[trial_rewards(t, judged.get(t.path)) for t in trials] for trials in by_case]
    known = [name for name in earned[0][0] if all(name in each for own in earned for each in own)]
    return {name: [fmean(each[name] for each in own) for own in earned] for name in known}


def with_rewards(scored: ScoredRow, scoring: Scoring) -> ScoredRow:
    """Return a row with its mean rewards, if it was played under weights and does not have them.

    They go by the row's own judge, or else by the `most_complete`.
    """
    row, by_case = scored.row, [t[: scoring.trials_per_case] for t in scored.by_case if t]
    if row.rewards or not (by_case and by_case[0][0].settings.rewards):
        return scored
    judges = marks_by_judge((t for trials in by_case for t in trials), scoring.judgements)
    judge = getattr(row, "judge", None)
    judged = judges.get(judge.key, {}) if judge else most_complete(judges)
    means = {name: fmean(each) for name, each in rewards_by_case(by_case, judged).items()}
    total = {"reward": means.get("reward")} if hasattr(row, "reward") else {}
    return dataclasses.replace(scored, row=replace(row, rewards=means, **total))


def most_complete(judges: Mapping[str, ByRecord]) -> ByRecord:
    """Return the judgements of the deepest judge among those that judged the most trials."""

    def count_and_depth(judged: ByRecord) -> tuple[int, int]:
        return len(judged), int(next(iter(judged.values())).judge.options.get("depth", 0))

    return max(judges.values(), key=count_and_depth, default={})
