"""Finds the benchmark, if any, that a trial belongs to."""

from contextlib import suppress

from agentarena.core.cases import MAIN_SPLIT, Benchmark, Case
from agentarena.core.errors import UserError
from agentarena.core.plugins import load_game
from agentarena.records.summary import TrialSummary

BUILT_IN, OWN = "built-in", "own"


def benchmark_of(game: str) -> Benchmark | None:
    with suppress(UserError):  # The records of a game that is not installed are still scored.
        return load_game(game).benchmark()
    return None


def split_of(benchmark: Benchmark | None, trial: TrialSummary) -> str | None:
    """Return the split that a trial's case comes from, which is the main one if that has it."""
    return benchmark.split_of(trial.case_id, trial.case_fen or None) if benchmark else None


def full_case(trial: TrialSummary) -> Case:
    """Return a trial's case, or the built-in one where the record holds only a part of that."""
    benchmark = None if trial.case.title else benchmark_of(trial.game)
    return (
        benchmark.cases[trial.case_id] if benchmark and split_of(benchmark, trial) else trial.case
    )


def position_of(trial: TrialSummary) -> tuple[str, str]:
    """Return a case's id and position, which a mirrored case shares with its original."""
    fen = trial.case_fen or full_case(trial).fen
    if trial.mirrored:
        with suppress(UserError):
            fen = load_game(trial.game).mirror_fen(fen)
    return trial.case_id, " ".join(fen.split()[:2])


def kind_of_cases(benchmark: Benchmark | None, trial: TrialSummary) -> str:
    """Return the benchmark's split that a case is of, mirrored or not, or is derived from."""
    listed = benchmark.splits.get(trial.suite.split or "") if benchmark else None
    split = split_of(benchmark, trial)
    if benchmark and listed and not split:
        split = benchmark.split_of(listed[0].id, None)
    if trial.case.parent_case:
        return f"{split or OWN}-from-mate"
    return BUILT_IN if split == MAIN_SPLIT else split or OWN
