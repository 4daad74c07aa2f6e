"""Picks the endgames that `diagnose` and `fork` are asked about."""

from collections.abc import Iterable, Sequence

from agentarena.analysis.scores.namesakes import Subject, pick
from agentarena.core.errors import UserError
from agentarena.core.modes import Setting, get_mode
from agentarena.core.plugins import task_names
from agentarena.metrics.groups import group_trials
from agentarena.records.summary import TrialSummary
from agentarena.tasks.base import task_or_base


def is_diagnosed(task: str) -> bool:
    return task_or_base(task).is_diagnosed


def select(
    trials: Iterable[TrialSummary], models: Sequence[str], modes: Sequence[str]
) -> list[TrialSummary]:
    """Return the trials of these models and modes, or all. A name with no trial is an error."""
    if not (chosen := [trial for trial in trials if is_diagnosed(trial.task)]):
        kinds = " or ".join(filter(is_diagnosed, task_names()))
        raise UserError(f"these records hold no scored {kinds} trial")
    if models:
        groups = list(group_trials(chosen))
        subjects = list(map(Subject.of, groups))
        places = {place for model in models for place in pick(model, subjects)}
        paths = {trial.path for place in places for trial in groups[place].trials}
        chosen = [trial for trial in chosen if trial.path in paths]
    played = [Setting.of(trial.setting).mode for trial in chosen]
    wanted = require_modes(modes, played, models)
    return [t for t, mode in zip(chosen, played, strict=True) if not wanted or mode in wanted]


def require_modes(modes: Sequence[str], played: Sequence[str], models: Sequence[str]) -> set[str]:
    """Return the modes by their usual names. Raises `UserError` if one was not played."""
    for mode in modes:
        if get_mode(mode).name not in played:
            whose = f" of {' or '.join(models)}" if models else ""
            raise UserError(f"these records have no trial{whose} in mode {mode}")
    return {get_mode(mode).name for mode in modes}
