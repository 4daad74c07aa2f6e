"""The paper's four gaps, and the cause of every loss, for each model and setting."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from agentarena.analysis.diagnosis import gaps
from agentarena.analysis.diagnosis.gaps import ReplayedTrial, Tally
from agentarena.analysis.diagnosis.losses import Cause, Loss, TrialFindings, explain_loss
from agentarena.analysis.scores.defenders import DefenderName, defender_of
from agentarena.analysis.scores.namesakes import Subject, label, tell_apart
from agentarena.core.errors import ArenaError
from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import RATE, Interval, mean_of
from agentarena.metrics.pass_rates import pass_rate
from agentarena.records.summary import TrialSummary
from agentarena.system.concurrency import map_in_order

DEFAULT_NODES = 20_000

_PAPERS_TRIALS = 3


class Consistency(Struct, frozen=True):
    """pass@k against pass^k, exactly as `score` gives them."""

    k: int
    pass_at_k: float | None
    pass_at_k_95ci: Interval
    pass_hat_k: float | None
    pass_hat_k_95ci: Interval
    incomplete_cases: int


class Diagnosis(Struct, frozen=True, kw_only=True):
    """One model in one setting. A rate is a fraction, or None with nothing to count."""

    game: str
    model: str
    setting: str
    standard: bool
    mirrored: bool
    settings_digest: str
    settings: dict[str, Any]
    """The values that tell this row from others of its model's name."""
    defender: DefenderName | None
    n_cases: int
    n_trials: int
    first_move_rate: float | None = None
    first_move_rate_95ci: Interval = (None, None)
    conversion_rate: float | None = None
    conversion_rate_95ci: Interval = (None, None)
    proven_first_move_rate: float | None = None
    proven_first_move_rate_95ci: Interval = (None, None)
    proven_conversion_rate: float | None = None
    proven_conversion_rate_95ci: Interval = (None, None)
    simulation_illegal_rate: float | None = None
    simulation_illegal_rate_95ci: Interval = (None, None)
    opponent_mismatch_rate: float | None = None
    opponent_mismatch_rate_95ci: Interval = (None, None)
    counts: dict[str, dict[str, int]]
    """The `hits` and the `total` behind each rate."""
    consistency: Consistency | None
    """pass@k against pass^k, or None if no case has two trials."""
    causes: dict[Cause, int]
    losses: list[Loss]
    not_replayed: dict[str, str]
    """By path, why a record does not replay. Such a trial counts only towards `consistency`."""
    nodes: int
    case_nodes: int

    @property
    def label(self) -> str:
        return label(self.model, self.settings)


@dataclass(frozen=True)
class Searches:
    """How trials are searched, and within what limits."""

    search: Callable[[ReplayedTrial], Awaitable[TrialFindings | None]]
    """Returns a trial's findings, or None if the trial is passed over."""
    at_once: int
    nodes: int
    case_nodes: int


@dataclass(frozen=True)
class _Examined:
    tallies: dict[str, Tally]
    loss: Loss | None


async def diagnose(
    groups: Sequence[Group],
    searches: Searches,
    *,
    per_case: int | None,
    on_progress: Callable[[int, int], None],
) -> list[Diagnosis]:
    """Return a row for each group, from the earliest `per_case` trials of each case, or all.

    A failed trial that was not searched is not among `losses`, and a row with any trial that was
    not searched has no proven rates.
    """
    groups = [group.earliest(per_case) for group in groups]
    counted = [trial for group in groups for trial in group.trials]
    examined: dict[str, _Examined] = {}
    failures: dict[str, str] = {}

    async def examine(trial: TrialSummary) -> None:
        try:
            replayed = ReplayedTrial.load(trial)
        except ArenaError as error:
            failures[trial.path] = str(error)
        else:
            examined[trial.path] = _examine(replayed, await searches.search(replayed))
        on_progress(len(examined) + len(failures), len(counted))

    # If the time runs out, the losses are what a reader most wants explained.
    await map_in_order(examine, sorted(counted, key=lambda trial: trial.passed), searches.at_once)
    named = zip(groups, tell_apart(list(map(Subject.of, groups))), strict=True)
    return [_row(group, own, per_case, examined, failures, searches) for group, own in named]


def _examine(trial: ReplayedTrial, found: TrialFindings | None) -> _Examined:
    if found is None:
        return _Examined(gaps.tallies(trial, opened_with_proven_win=None), None)
    tallies = gaps.tallies(trial, opened_with_proven_win=found.opened_with_proven_win)
    loss = None if trial.summary.passed else explain_loss(trial, found.turning_point)
    return _Examined(tallies, loss)


def _row(
    group: Group,
    settings: dict[str, Any],
    per_case: int | None,
    examined: dict[str, _Examined],
    failures: dict[str, str],
    searches: Searches,
) -> Diagnosis:
    trials = [trial for trial in group.trials if trial.path in examined]
    found = [examined[trial.path] for trial in trials]
    by_unit: dict[object, list[_Examined]] = defaultdict(list)
    for trial in trials:
        by_unit[group.units[trial.case_id]].append(examined[trial.path])
    rates: dict[str, Any] = {}
    counts = {}
    for name in found[0].tallies if found else ():
        if not all(name in trial.tallies for trial in found):
            continue
        units = [Tally.sum(trial.tallies[name] for trial in own) for own in by_unit.values()]
        rates[f"{name}_rate"], rates[f"{name}_rate_95ci"], _ = mean_of(units, RATE)
        counts[name] = Tally.sum(units)._asdict()
    losses = [trial.loss for trial in found if trial.loss]
    causes = Counter(loss.cause for loss in losses)
    first, paths = group.first, [trial.path for trial in group.trials]
    return Diagnosis(
        game=first.game,
        model=first.model,
        setting=first.setting,
        standard=first.standard,
        mirrored=first.mirrored,
        settings_digest=first.settings_digest[:12],
        settings=settings,
        defender=defender_of(group.trials),
        n_cases=len({trial.case_id for trial in trials}),
        n_trials=len(trials),
        **rates,
        counts=counts,
        consistency=_consistency(group, per_case or _PAPERS_TRIALS),
        causes={cause: causes[cause] for cause in Cause if causes[cause]},
        losses=losses,
        not_replayed={path: failures[path] for path in paths if path in failures},
        nodes=searches.nodes,
        case_nodes=searches.case_nodes,
    )


def _consistency(group: Group, per_case: int) -> Consistency | None:
    k = min(per_case, max(map(len, group.by_case.values())))
    if k < 2:
        return None
    rates = (pass_rate(kind, k, as_the_paper=group.is_whole_split) for kind in ("at", "hat"))
    some, every = (rate.estimate(group.earliest(k)) for rate in rates)
    short = sum(len(trials) < k for trials in group.by_case.values())
    return Consistency(k, some.value, some.interval, every.value, every.interval, short)
