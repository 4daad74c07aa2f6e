"""The paired difference between models, modes, protocols, observations or mirror images."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from agentarena.analysis.scores.defenders import DefenderName, defender_of
from agentarena.analysis.scores.grouping import Group, group_trials, mode_label, select
from agentarena.analysis.scores.namesakes import (
    format_settings,
    label,
    pick,
    split_name,
    tell_apart,
)
from agentarena.analysis.scores.statistics import Interval, mean_with_interval
from agentarena.config.observation_schema import ObservationConfig
from agentarena.core.errors import UserError
from agentarena.core.modes import get_mode
from agentarena.core.plugins import load_game
from agentarena.core.settings import differences
from agentarena.records.summary import TrialSummary

_Named = tuple[Group, dict[str, Any]]
"""A row's trials, and the settings that tell it from its namesakes."""


class Side(Struct, frozen=True):
    """One of the two rows that are compared, on their common cases alone."""

    model: str
    setting: str
    mirrored: bool
    standard: bool
    settings_digest: str
    n_trials: int
    pass_at_1: float
    solved: int
    only_solved: list[str]
    """The cases in which it has a pass and the other has none."""
    unpaired_cases: int
    """Cases that only this side played. They count for nothing."""
    settings: dict[str, Any]
    """The values that tell this row from others of its model's name."""
    defender: DefenderName | None
    observation: dict[str, Any]
    """The keys of that section that are not at their default."""

    @property
    def label(self) -> str:
        return label(self.model, self.settings)


class Comparison(Struct, frozen=True):
    game: str
    a: Side
    b: Side
    n_cases: int
    trials_per_case: int
    difference: float
    """`a`'s pass@1 less `b`'s."""
    difference_95ci: Interval
    other_differences: list[str]
    """Settings that differ too, and so may explain the difference."""


def compare(
    trials: Sequence[TrialSummary],
    *,
    models: Sequence[str] | None = None,
    modes: Sequence[str] | None = None,
    protocols: Sequence[str] | None = None,
    observations: bool = False,
    mirror: bool = False,
    per_case: int = 3,
) -> list[Comparison]:
    """Return a comparison for each pair of `score`'s rows that differ as asked and share a case.

    Each of the names is set against each later one, and a single model's namesakes against each
    other. Raises `UserError` if one of them is in no pair.
    """
    given = models, modes, protocols, observations, mirror
    axes = [axis for axis, each in zip(_HELD_EQUAL, given, strict=True) if each]
    if len(axes) != 1:
        raise UserError(
            "say what to compare: one of --models A B, --modes A B, --protocols A B, "
            "--observations and --mirror"
        )
    if trials and all(trial.match for trial in trials):
        raise UserError("compare takes endgames and puzzles; `arena score` has a match's intervals")
    trials = [trial for trial in trials if not trial.match]
    groups = list(group_trials(select(trials, (), modes or ())))
    axis, subjects = axes[0], [group.subject for group in groups]
    if models:
        asked, picked = models, [pick(model, subjects) for model in models]
    else:
        values = [_AXES[axis](group.first) for group in groups]
        asked, wanted = _wanted(axis, modes or protocols or (), values)
        picked = [[n for n, value in enumerate(values) if value == each] for each in wanted]
    named = list(zip(groups, tell_apart(subjects), strict=True))
    found: list[Comparison] = []
    paired: set[int] = set()
    # Two models may have been named apart just for their protocols.
    for free in ({axis, "observation"}, {axis, "observation", "protocol"}) if models else ({axis},):
        for first, second in () if found else _pairs(picked, axis):
            a, b = groups[first], groups[second]
            if _agree_apart_from(free, a.first, b.first) and (common := list(_common_cases(a, b))):
                found.append(_compare(named[first], named[second], common, per_case, axis))
                paired |= {first, second}
    if not found:
        raise UserError(
            f"nothing to compare: no case was played both ways with {_HELD_EQUAL[axis]}"
        )
    for name, places in zip(asked, picked, strict=True):
        if paired.isdisjoint(places) and not observations:
            raise UserError(f"{name} shares no case with the others with {_HELD_EQUAL[axis]}")
    return sorted(found, key=lambda p: (p.game, p.a.setting if models else p.a.label))


def _wanted(
    axis: str, names: Sequence[str], present: Sequence[object]
) -> tuple[Sequence[str], Sequence[object]]:
    """Return what the user calls each side of a comparison, and its value on the axis."""
    if axis == "mirror":
        return ["the cases", "their mirror images"], [False, True]
    if axis == "mode":
        return names, [get_mode(mode).label for mode in names]
    if axis == "protocol":
        return names, [name.lower() for name in names]
    # The default observation comes first, so that each difference is taken from it.
    kinds = sorted(set(map(str, present)), key=lambda kind: (kind.removesuffix(_SHUFFLED), kind))
    if len(kinds) < 2:
        raise UserError("nothing to compare: all these trials have one observation")
    return kinds, kinds


def _pairs(picked: Sequence[Sequence[int]], axis: str) -> list[tuple[int, int]]:
    """Return each pair of rows once, given the rows that each name means."""
    if len(picked) == 1 and axis == "model":
        picked = [[place] for place in picked[0]]
    if len(picked) < 2 or any(a == b for a, b in combinations(picked, 2)):
        raise UserError(f"name at least two different {axis}s, each once")
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for firsts, seconds in combinations(picked, 2):
        for a, b in product(firsts, seconds):
            pairs.setdefault(frozenset((a, b)), (a, b))
    return [(a, b) for a, b in pairs.values() if a != b]


_AXES: dict[str, Callable[[TrialSummary], object]] = {
    "task": lambda trial: trial.task,
    "game": lambda trial: trial.game,
    "protocol": lambda trial: trial.setting.partition("-")[0],
    "observation": lambda trial: format_settings(_observation(trial)),
    "model": lambda trial: _without_interface(trial.model),
    "mode": lambda trial: mode_label(trial.setting),
    "mirror": lambda trial: trial.mirrored,
}
_SHUFFLED = "legal_moves=shuffled,seed=0"
_HELD_EQUAL = {
    "model": "the same mode",
    "mode": "the same model",
    "protocol": "the same model, mode and observation",
    "observation": "the same model, mode and protocol",
    "mirror": "the same model and mode",
}


def _observation(trial: TrialSummary) -> dict[str, Any]:
    return dict(sorted(trial.settings.observation.items()))


def _without_interface(model: str) -> str:
    """Return a sweep's name less its protocol and observation, which leave it the same model."""
    name, values = split_name(model)
    swept = {"protocol", "observation", *ObservationConfig.model_fields}
    return label(name, {key: value for key, value in values.items() if key not in swept})


def _agree_apart_from(free: set[str], a: TrialSummary, b: TrialSummary) -> bool:
    return all(read(a) == read(b) for name, read in _AXES.items() if name not in free)


def _common_cases(a: Group, b: Group) -> Iterator[str]:
    """Yield the ids of the cases that both played, sorted. One id may name two positions."""
    for case_id in sorted(a.by_case.keys() & b.by_case.keys()):
        ours, theirs = a.by_case[case_id][0], b.by_case[case_id][0]
        fens = [ours.case_fen, theirs.case_fen]
        if theirs.mirrored and not ours.mirrored:
            fens[1] = load_game(theirs.game).mirror_fen(fens[1])
        # A record may name its case without giving the position.
        if not all(fens) or fens[0].split()[:2] == fens[1].split()[:2]:
            yield case_id


def _compare(
    named_a: _Named, named_b: _Named, common: list[str], per_case: int, axis: str
) -> Comparison:
    a, b = named_a[0], named_b[0]

    def pass_rates(group: Group) -> list[float]:
        cases = (group.by_case[case_id][:per_case] for case_id in common)
        return [sum(trial.passed for trial in trials) / len(trials) for trials in cases]

    def side(named: _Named, own: list[float], other: list[float]) -> Side:
        group, settings = named
        first = group.first
        return Side(
            model=first.model,
            setting=first.setting,
            mirrored=first.mirrored,
            standard=first.standard,
            settings_digest=first.settings_digest[:12],
            n_trials=sum(len(group.by_case[case_id][:per_case]) for case_id in common),
            pass_at_1=sum(own) / len(own),
            solved=sum(rate > 0 for rate in own),
            only_solved=[c for c, x, y in zip(common, own, other, strict=True) if x and not y],
            unpaired_cases=len(group.by_case) - len(common),
            settings=settings,
            defender=defender_of(group.trials),
            observation=_observation(first),
        )

    rates_a, rates_b = pass_rates(a), pass_rates(b)
    by_case = [x - y for x, y in zip(rates_a, rates_b, strict=True)]
    difference, interval = mean_with_interval(by_case)
    return Comparison(
        game=a.first.game,
        a=side(named_a, rates_a, rates_b),
        b=side(named_b, rates_b, rates_a),
        n_cases=len(common),
        trials_per_case=per_case,
        difference=difference,
        difference_95ci=interval,
        other_differences=_other_differences(a.first, b.first, axis),
    )


def _other_differences(a: TrialSummary, b: TrialSummary, axis: str) -> list[str]:
    if a.settings_digest == b.settings_digest:
        return []
    if a.is_converted != b.is_converted:
        return ["record format"]
    ours, theirs = asdict(a.settings), asdict(b.settings)
    keys = (key for key, _, _ in differences(ours, theirs))
    follow = {axis}
    is_built_in = not (ours.get("own_templates") or theirs.get("own_templates"))
    if is_built_in and any(
        ours.get(k) != theirs.get(k) for k in ("mode", "protocol", "observation")
    ):
        follow.add("wording")  # The built-in prompts differ with each of those.
    return sorted(key for key in keys if key.partition(".")[0] not in follow)
