"""The leaderboard."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from agentarena.analysis.grouping import Group, group_trials
from agentarena.analysis.puzzle_scores import SolveRate, puzzle_scores
from agentarena.analysis.selection import mode_label
from agentarena.analysis.statistics import Interval, mean_with_interval, pass_at_k, pass_hat_k
from agentarena.core.errors import UserError
from agentarena.core.modes import MODES, get_mode
from agentarena.core.referee import FORFEIT_INVALID, FORFEIT_NO_COMMAND, FORFEIT_REPLIES
from agentarena.storage.files import Paths
from agentarena.storage.record import Totals
from agentarena.storage.summary import Summaries

_INVALID = (FORFEIT_INVALID, FORFEIT_NO_COMMAND, FORFEIT_REPLIES)
_PASS_AT_SEED, _PASS_HAT_SEED, _SEED_STEP = 2027, 2427, 100
_MODE_ORDER = {mode.label: place for place, mode in enumerate(MODES)}


class Row(Struct, frozen=True):
    """One model in one setting. Rates are fractions, and the `_k` fields are keyed "1", "2", ..."""

    task: str
    game: str
    model: str
    setting: str
    standard: bool
    partial: bool
    """The split or the run has cases of which no trial is scored."""
    settings_digest: str
    """Tells apart rows of one model and setting whose other settings differ."""
    n_cases: int
    n_trials: int
    trials_per_case: int
    most_trials: int
    """The most that any case has, before the cut at `trials_per_case`."""
    pass_at_k: dict[str, float]
    pass_at_k_95ci: dict[str, Interval]
    pass_hat_k: dict[str, float]
    pass_hat_k_95ci: dict[str, Interval]
    solved: int
    invalid_rate: float
    incomplete_cases: list[str]
    endings: dict[str, int]
    mirrored: bool
    # The rest is null where it is not known for every reply.
    truncated_rate: float | None = None
    refused_rate: float | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    served_by: tuple[str, ...] = ()
    mixed_serving: bool = False
    """More than one model or provider served the replies."""
    # Puzzles only.
    puzzle_source: str | None = None
    reward: float | None = None
    correct_move_reward: float | None = None
    legal_move_reward: float | None = None
    completion_reward: float | None = None
    by_rating: dict[str, SolveRate] = {}
    by_theme: dict[str, SolveRate] = {}


class Scores(Struct, frozen=True):
    excluded_records: int
    """Those without a verdict, and the damaged."""
    rows: list[Row]
    duplicate_records: int
    damaged: dict[str, str]
    """What is wrong, by path."""

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


def score(
    paths: Paths, *, split: str | None = None, settings: Iterable[str] = (), trials: int = 3
) -> Scores:
    """Score the records in files and folders, on the earliest `trials` trials of each case.

    With `split`, rows cover that whole split, and its unplayed cases count 0.
    """
    if trials < 1:
        raise UserError("trials must be at least 1")
    names = [settings] if isinstance(settings, str) else settings
    labels = {get_mode(name).label for name in names}
    loaded = Summaries.load(paths)
    chosen = [trial for trial in loaded.trials if not labels or mode_label(trial.setting) in labels]
    rows = [_row(group, trials) for group in group_trials(chosen, split)]
    rows.sort(key=_rank)
    return Scores(loaded.without_verdict + len(loaded.damaged), rows, loaded.copies, loaded.damaged)


def _rank(row: Row) -> tuple[object, ...]:
    mode = _MODE_ORDER.get(mode_label(row.setting), len(MODES))
    return row.task, row.game, mode, row.setting, -row.pass_at_k["1"], row.model


def _row(group: Group, n: int) -> Row:
    counted = {case_id: trials[:n] for case_id, trials in group.by_case.items()}
    tallies = [(sum(t.passed for t in trials), len(trials)) for trials in counted.values()]
    endings = Counter(trial.reason for trials in counted.values() for trial in trials)

    at, hat = {}, {}
    for k in range(1, n + 1):
        at[str(k)] = mean_with_interval(
            [pass_at_k(*tally, k) for tally in tallies], _PASS_AT_SEED + _SEED_STEP * k
        )
        hat[str(k)] = (
            mean_with_interval(
                [pass_hat_k(*tally, k) for tally in tallies], _PASS_HAT_SEED + _SEED_STEP * k
            )
            if k > 1
            else at["1"]
        )
    first = group.first
    return Row(
        task=first.task,
        game=first.game,
        model=first.model,
        setting=first.setting,
        standard=first.standard,
        partial=sum(map(bool, counted.values())) < group.expected_cases,
        settings_digest=first.settings_digest[:12],
        n_cases=len(counted),
        n_trials=endings.total(),
        trials_per_case=n,
        most_trials=max(map(len, group.by_case.values())),
        pass_at_k={k: mean for k, (mean, _) in at.items()},
        pass_at_k_95ci={k: interval for k, (_, interval) in at.items()},
        pass_hat_k={k: mean for k, (mean, _) in hat.items()},
        pass_hat_k_95ci={k: interval for k, (_, interval) in hat.items()},
        solved=sum(passes > 0 for passes, _ in tallies),
        invalid_rate=sum(endings[reason] for reason in _INVALID) / endings.total(),
        incomplete_cases=[case_id for case_id, trials in counted.items() if len(trials) < n],
        endings=dict(sorted(endings.items())),
        mirrored=first.mirrored,
        **(puzzle_scores(counted.values()) if first.puzzle else {}),
        **_about_replies([trial.totals for trials in counted.values() for trial in trials]),
    )


def _about_replies(parts: list[Totals | None]) -> dict[str, Any]:
    totals = Totals.sum(part for part in parts if part)
    if None in parts or not totals.replies:
        return {}
    tokens = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
    return {
        "truncated_rate": totals.truncated / totals.replies,
        "refused_rate": totals.refused / totals.replies,
        **{name: getattr(totals.usage, name) for name in tokens if not totals.without_usage},
        "cost": None if totals.without_cost else totals.cost,
        "served_by": totals.served_by,
        "mixed_serving": len(totals.served_by) > 1,
    }
