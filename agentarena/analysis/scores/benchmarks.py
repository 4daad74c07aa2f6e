"""Finds the benchmark, if any, that a trial belongs to."""

from contextlib import suppress

from agentarena.core.cases import MAIN_SPLIT, Benchmark, Case
from agentarena.core.errors import UserError
from agentarena.core.plugins import load_game
from agentarena.records.summary import TrialSummary
from agentarena.tasks.base import task_or_base


def is_diagnosed(task: str) -> bool:
    return task_or_base(task).is_diagnosed


def benchmark_of(game: str) -> Benchmark | None:
    with suppress(UserError):  # The records of a game that is not installed are still scored.
        return load_game(game).benchmark()
    return None


def built_in_cases(game: str) -> dict[str, Case]:
    benchmark = benchmark_of(game)
    return benchmark.cases if benchmark else {}


def full_case(trial: TrialSummary) -> Case:
    """Return a trial's case, or the built-in one where the record holds only a part of that."""
    if not trial.case.title and split_of(benchmark_of(trial.game), trial):
        return built_in_cases(trial.game)[trial.case_id]
    return trial.case


def split_of(benchmark: Benchmark | None, trial: TrialSummary) -> str | None:
    """Return the split that a trial's case comes from, which is the main one if that has it."""
    if benchmark is None or not is_diagnosed(trial.task):
        return None
    return benchmark.split_of(trial.case_id, trial.case_fen or None)


def kind_of_cases(benchmark: Benchmark | None, trial: TrialSummary) -> str:
    """Return what a trial's case is one of. Trials of different kinds never share a row."""
    if split := split_of(benchmark, trial):
        return "built-in" if split == MAIN_SPLIT else split
    listed = benchmark.splits.get(trial.suite.split or "") if benchmark else None
    # Mirrored and derived cases are no longer the split's own, but must not mix across splits.
    source = benchmark.split_of(listed[0].id, None) if benchmark and listed else None
    if trial.case.parent_case:
        return f"{source or 'own'}-from-mate"
    return "own" if source in (None, MAIN_SPLIT) else str(source)
