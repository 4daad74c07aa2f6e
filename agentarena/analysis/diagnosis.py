"""The paper's four gaps, and the cause of every loss, for each model and setting."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from agentarena.analysis import gaps
from agentarena.analysis.concurrency import map_in_order
from agentarena.analysis.gaps import Tally
from agentarena.analysis.grouping import Group, group_trials
from agentarena.analysis.losses import Cause, Loss, explain_loss
from agentarena.analysis.played import Played
from agentarena.analysis.scoring import Row, score
from agentarena.analysis.statistics import Interval, ratio_with_interval
from agentarena.analysis.win_finder import WinFinder
from agentarena.core.errors import ArenaError
from agentarena.core.plugins import load_game
from agentarena.core.proof import ProverFor
from agentarena.storage.summary import TrialSummary

DEFAULT_NODES = 20_000

_PAPERS_TRIALS = 3
_SEED = 2027


class Consistency(Struct, frozen=True):
    """pass@k against pass^k, exactly as `score` gives them."""

    k: int
    pass_at_k: float
    pass_at_k_95ci: Interval
    pass_hat_k: float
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
    """None if no case has two trials."""
    causes: dict[Cause, int]
    losses: list[Loss]
    not_replayed: dict[str, str]
    """By path, why a record does not replay. Such a trial counts only towards `consistency`."""
    nodes: int
    case_nodes: int


@dataclass(frozen=True)
class _Examined:
    tallies: dict[str, Tally]
    loss: Loss | None


async def diagnose(
    trials: Sequence[TrialSummary],
    prover_for: ProverFor,
    *,
    per_case: int | None,
    nodes: int,
    case_nodes: int,
    on_progress: Callable[[int, int], None],
) -> list[Diagnosis]:
    """With `per_case`, only that many of each case's earliest trials count."""
    groups = sorted(group_trials(trials), key=_place)
    counted = [trial for group in groups for trial in _counted(group, per_case)]
    finders, capacity = {}, 1
    for game in map(load_game, sorted({trial.game for trial in counted})):
        prover = await prover_for(game)
        finders[game.name], capacity = WinFinder(game, prover, nodes, case_nodes), prover.capacity
    examined: dict[str, _Examined] = {}
    failures: dict[str, str] = {}

    async def examine(trial: TrialSummary) -> None:
        try:
            played = Played.load(trial)
        except ArenaError as error:
            failures[trial.path] = str(error)
        else:
            examined[trial.path] = await _examine(played, finders[trial.game])
        on_progress(len(examined) + len(failures), len(counted))

    # Trials of one case wait for the same search, so many are started to keep the prover busy.
    await map_in_order(examine, counted, 8 * capacity)
    limits = {"nodes": nodes, "case_nodes": case_nodes}
    return [_row(group, per_case, examined, failures, limits) for group in groups]


def _place(group: Group) -> tuple[str, ...]:
    first = group.first
    return first.game, first.setting, first.model, first.settings_digest


def _counted(group: Group, per_case: int | None) -> list[TrialSummary]:
    return [trial for trials in group.by_case.values() for trial in trials[:per_case]]


async def _examine(played: Played, finder: WinFinder) -> _Examined:
    winning = [(proof.move,) for proof in await finder.at_start(played)]
    tallies = gaps.tallies(played, opened_with_proven_win=played.moves[:1] in winning)
    return _Examined(tallies, None if played.summary.passed else await explain_loss(played, finder))


def _row(
    group: Group,
    per_case: int | None,
    examined: dict[str, _Examined],
    failures: dict[str, str],
    limits: dict[str, int],
) -> Diagnosis:
    cases = [
        found
        for trials in group.by_case.values()
        if (found := [examined[t.path] for t in trials[:per_case] if t.path in examined])
    ]
    rates: dict[str, Any] = {}
    counts = {}
    for name in cases[0][0].tallies if cases else ():
        by_case = [Tally.sum(trial.tallies[name] for trial in case) for case in cases]
        rates[f"{name}_rate"], rates[f"{name}_rate_95ci"] = ratio_with_interval(by_case, _SEED)
        counts[name] = Tally.sum(by_case)._asdict()
    losses = [trial.loss for case in cases for trial in case if trial.loss]
    causes = Counter(loss.cause for loss in losses)
    first, paths = group.first, [trial.path for trial in _counted(group, per_case)]
    return Diagnosis(
        game=first.game,
        model=first.model,
        setting=first.setting,
        standard=first.standard,
        mirrored=first.mirrored,
        settings_digest=first.settings_digest[:12],
        n_cases=len(cases),
        n_trials=sum(map(len, cases)),
        **rates,
        counts=counts,
        consistency=_consistency(group, per_case or _PAPERS_TRIALS),
        causes={cause: causes[cause] for cause in Cause if causes[cause]},
        losses=losses,
        not_replayed={path: failures[path] for path in paths if path in failures},
        nodes=limits["nodes"],
        case_nodes=limits["case_nodes"],
    )


def _consistency(group: Group, per_case: int) -> Consistency | None:
    k = min(per_case, max(map(len, group.by_case.values())))
    if k < 2:
        return None
    [row] = score([trial.path for trial in _counted(group, k)], trials=k).rows
    assert isinstance(row, Row)
    return Consistency(
        k,
        row.pass_at_k[str(k)],
        row.pass_at_k_95ci[str(k)],
        row.pass_hat_k[str(k)],
        row.pass_hat_k_95ci[str(k)],
        len(row.incomplete_cases),
    )
