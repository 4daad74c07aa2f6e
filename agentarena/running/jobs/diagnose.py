"""Hands the diagnosis its records and its prover."""

import math
from collections.abc import Sequence
from dataclasses import replace

import anyio

from agentarena.analysis.diagnosis import rows
from agentarena.analysis.diagnosis.gaps import ReplayedTrial
from agentarena.analysis.diagnosis.losses import Loss, TrialFindings, WinFinder, search_trial
from agentarena.analysis.diagnosis.rows import Diagnosis, Searches
from agentarena.analysis.proofs import reports
from agentarena.analysis.scores.selection import is_diagnosed
from agentarena.core.digest import digest
from agentarena.core.engine import EngineOptions
from agentarena.core.plugins import game_names, load_game
from agentarena.core.proof import ProverFor
from agentarena.engine_pool.cache import AnswerCache
from agentarena.engine_pool.choosing import SOLVER, find_engine
from agentarena.engine_pool.solver import with_provers
from agentarena.metrics.groups import Group, group_trials
from agentarena.records.summary import TrialSummary
from agentarena.system.log import progress_logger

# Raise it when `search_trial` would answer differently from the same proofs.
_METHOD = 2


def diagnose_trials(trials: Sequence[TrialSummary], **limits: int | None) -> list[Diagnosis]:
    """Return a row for each model and setting, however long the search takes."""
    return diagnose_within(None, sorted(group_trials(trials), key=_place), **limits)


def losses_within(
    seconds: float, trials: Sequence[TrialSummary], **limits: int | None
) -> tuple[list[Loss], int]:
    """Return where the failed endgames were lost, and how many the search did not reach."""
    failed = [trial for trial in trials if is_diagnosed(trial.task) and not trial.passed]
    found = diagnose_within(seconds, list(group_trials(failed)), **limits) if failed else []
    losses = [loss for row in found for loss in row.losses]
    return losses, sum(row.n_trials for row in found) - len(losses)


def _place(group: Group) -> tuple[str, ...]:
    first = group.first
    return first.game, first.setting, first.model, first.settings_digest


def diagnose_within(
    seconds: float | None,
    groups: Sequence[Group],
    *,
    per_case: int | None = None,
    nodes: int | None = None,
    case_nodes: int | None = None,
) -> list[Diagnosis]:
    """Return a row for each group, searching for `seconds` at most. The next call goes on."""
    games = sorted({group.first.game for group in groups})
    if seconds is not None:
        games = [name for name in games if name in game_names()]
    limits = nodes or rows.DEFAULT_NODES, case_nodes or reports.DEFAULT_NODES

    async def work(prover_for: ProverFor) -> list[Diagnosis]:
        finders, capacity = {}, 1
        for game in map(load_game, games if seconds != 0 else ()):
            prover = await prover_for(game)
            finders[game.name], capacity = WinFinder(game, prover, *limits), prover.capacity

        async def search(trial: ReplayedTrial) -> TrialFindings:
            return await search_trial(trial, finders[trial.game.name])

        # Trials of one case wait for the same search, so many are started to keep the prover busy.
        searches = Searches(search, 8 * capacity, *limits)
        if seconds is not None:
            searches = _remembered(searches, games, seconds)
        progress = progress_logger("trials diagnosed")
        return await rows.diagnose(groups, searches, per_case=per_case, on_progress=progress)

    return with_provers(work)


def _remembered(searches: Searches, games: Sequence[str], seconds: float) -> Searches:
    """Return searches that keep their answers on disk, and give only those once time is up."""
    cache, deadline = AnswerCache(), math.inf
    solvers = {
        name: find_engine(load_game(name), SOLVER, EngineOptions(), EngineOptions()).cache_salt
        for name in games
    }

    async def search(trial: ReplayedTrial) -> TrialFindings | None:
        nonlocal deadline
        case, game = trial.case, trial.game.name
        facts = case.fen, case.first_move, trial.moves, trial.max_turns, trial.summary.passed
        limits = reports.plies_to_search(case), searches.nodes, searches.case_nodes
        key = digest(["search_trial", _METHOD, game, solvers[game], facts, limits])
        if found := cache.get(key, TrialFindings):
            return found
        # The time runs from the first search, or a long run's known answers could use it all up.
        deadline = min(deadline, anyio.current_time() + seconds)
        if anyio.current_time() < deadline:
            with anyio.CancelScope(deadline=deadline):
                found = await searches.search(trial)
                cache.put(key, found)
        return found

    return replace(searches, search=search)
