"""Which trials are asked about, which may be pooled, and which cases a pool of them covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from agentarena.analysis.scores.benchmarks import (
    benchmark_of,
    is_diagnosed,
    kind_of_cases,
    split_of,
)
from agentarena.analysis.scores.namesakes import Subject, pick
from agentarena.core.cases import Benchmark
from agentarena.core.errors import UserError
from agentarena.core.modes import MODES, get_mode
from agentarena.core.plugins import task_names
from agentarena.records.summary import TrialSummary


@dataclass(frozen=True)
class Group:
    """One model's trials under one set of settings."""

    first: TrialSummary
    by_case: dict[str, list[TrialSummary]]
    """Each case's trials from the earliest, with the cases in their listed order."""
    expected_cases: int

    @property
    def subject(self) -> Subject:
        return Subject(self.first.model, self.first)

    @property
    def trials(self) -> list[TrialSummary]:
        return [trial for trials in self.by_case.values() for trial in trials]


def mode_label(setting: str) -> str:
    return setting.partition("-")[2]


def mode_name(setting: str) -> str:
    """Return the name of a setting's mode. Another program's record may have one of its own."""
    label = mode_label(setting)
    return next((mode.name for mode in MODES if mode.label == label), label or setting)


def mode_place(setting: str) -> int:
    """Return where a setting's mode comes in a table."""
    return next((n for n, m in enumerate(MODES) if m.label == mode_label(setting)), len(MODES))


def select(
    trials: Iterable[TrialSummary],
    models: Sequence[str] = (),
    modes: Sequence[str] = (),
    *,
    to_diagnose: bool = False,
) -> list[TrialSummary]:
    """Return the trials of these models and modes, or all. A name with no trial is an error."""
    chosen = [trial for trial in trials if not to_diagnose or is_diagnosed(trial.task)]
    if not chosen:
        kinds = f"{' or '.join(filter(is_diagnosed, task_names()))} " if to_diagnose else ""
        raise UserError(f"these records hold no scored {kinds}trial")
    if models:
        groups = list(group_trials(chosen))
        subjects = [group.subject for group in groups]
        places = {place for model in models for place in pick(model, subjects)}
        paths = {trial.path for place in places for trial in groups[place].trials}
        chosen = [trial for trial in chosen if trial.path in paths]
    labels = {get_mode(mode).label: mode for mode in modes}
    for label, mode in labels.items():
        if not any(mode_label(trial.setting) == label for trial in chosen):
            whose = f" of {' or '.join(models)}" if models else ""
            raise UserError(f"these records have no trial{whose} in mode {mode}")
    return [trial for trial in chosen if not labels or mode_label(trial.setting) in labels]


def check_has_splits(trials: Iterable[TrialSummary], split: str) -> None:
    games = {trial.game for trial in trials}
    if games and not any(map(benchmark_of, games)):
        raise UserError(f"--split {split}: these records' game has no built-in splits")


def group_trials(trials: Iterable[TrialSummary], split: str | None = None) -> Iterator[Group]:
    """Yield the trials of each row. With `split`, a group covers it whole, played or not."""
    pools: dict[tuple[object, ...], list[TrialSummary]] = defaultdict(list)
    benchmarks: dict[str, Benchmark | None] = {}
    for trial in sorted(trials, key=attrgetter("trial", "started_at", "path")):
        if trial.game not in benchmarks:
            benchmarks[trial.game] = benchmark_of(trial.game)
        kind = kind_of_cases(benchmarks[trial.game], trial)
        key = (trial.task, trial.game, trial.setting, trial.model, trial.settings_digest)
        pools[*key, trial.standard, kind].append(trial)

    for pool in pools.values():
        benchmark = benchmarks[pool[0].game]
        if benchmark and (source := split_of(benchmark, pool[0])):
            yield from _on_benchmark(pool, benchmark, source, split)
        elif not split:
            yield from map(_on_own_cases, _with_agreeing_cases(pool))


def _by_case(pool: Iterable[TrialSummary]) -> dict[str, list[TrialSummary]]:
    by_case = defaultdict(list)
    for trial in pool:
        by_case[trial.case_id].append(trial)
    return by_case


def _on_benchmark(
    pool: list[TrialSummary], benchmark: Benchmark, source: str, split: str | None
) -> Iterator[Group]:
    played = _by_case(pool)
    if split:
        covered = {case.id: played.get(case.id, []) for case in benchmark.split(split)}
        if any(covered.values()):
            yield Group(pool[0], covered, len(covered))
        return
    run_on = {trial.suite.split or source for trial in pool}
    only = run_on.pop() if len(run_on) == 1 else source
    listed = benchmark.splits.get(only) or benchmark.split(source)
    ordered = {case.id: played[case.id] for case in listed if case.id in played}
    yield Group(pool[0], ordered | played, len(listed))


def _with_agreeing_cases(pool: list[TrialSummary]) -> Iterable[list[TrialSummary]]:
    """Return the pool, split by file if two files give one id to different positions."""
    positions = {(trial.case_id, trial.case_fen) for trial in pool}
    if len(positions) == len({case_id for case_id, _ in positions}):
        return [pool]
    by_source = defaultdict(list)
    for trial in pool:
        by_source[trial.suite.digest].append(trial)
    return by_source.values()


def _on_own_cases(pool: list[TrialSummary]) -> Group:
    played = _by_case(pool)

    def listed_at(case_id: str) -> tuple[int, str]:
        return played[case_id][0].suite.index, case_id

    ordered = {case_id: played[case_id] for case_id in sorted(played, key=listed_at)}
    return Group(pool[0], ordered, max(trial.suite.size for trial in pool))
