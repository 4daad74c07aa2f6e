"""The columns of a CSV by which an analysis groups: the settings, the case, and how it went."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from agentarena.analysis.diagnosis.losses import Loss
from agentarena.analysis.scores.defenders import defender_of
from agentarena.analysis.scores.namesakes import Subject, format_settings, tell_apart
from agentarena.core.modes import Setting
from agentarena.core.plugins import load_game
from agentarena.metrics.benchmarks import full_case
from agentarena.metrics.groups import group_trials
from agentarena.records.reading import read_head
from agentarena.records.summary import TrialSummary

_SAMPLING = ("reasoning_effort", "temperature", "top_p", "max_tokens")


def model_columns(setting: str, model: Mapping[str, Any]) -> dict[str, object]:
    """Return how a model was asked. A sampling setting is None where the endpoint chose it."""
    extra = model.get("extra_body")
    return {
        **Setting.of(setting)._asdict(),
        "provider": model.get("provider"),
        "model_id": model.get("model"),
        **{name: model.get(name) for name in _SAMPLING},
        "extra_body": json.dumps(extra, sort_keys=True, ensure_ascii=False) if extra else None,
    }


class GroupingColumns:
    def __init__(self, trials: Sequence[TrialSummary], losses: Iterable[Loss]) -> None:
        self._losses = {loss.path: loss for loss in losses}
        self._shared: dict[str, dict[str, object]] = {}
        groups = list(group_trials(trials))
        subjects = list(map(Subject.of, groups))
        for group, subject, settings in zip(groups, subjects, tell_apart(subjects), strict=True):
            first, defender = group.first, defender_of(group.trials)
            shared = model_columns(first.setting, subject.stored.get("model", {})) | {
                "settings": format_settings(settings),
                "settings_digest": first.settings_digest[:12],
                "edition": first.edition,
                "mirrored": first.mirrored,
                "defender": defender and defender.name,
                "defender_key": defender and defender.key,
            }
            self._shared |= {trial.path: shared for trial in group.trials}

    def of(self, trial: TrialSummary) -> dict[str, object]:
        """Return a trial's columns. Raises `ArenaError` if its record cannot be read."""
        case, record = full_case(trial), read_head(trial.path)
        moves_second = trial.match and load_game(trial.game).board(case.fen).turn != record.side
        played = next(iter(record.moves[1:] if moves_second else record.moves), None)
        finished_at = record.finished_at
        reference = case.first_move or next(iter(case.solution), None)
        loss = self._losses.get(trial.path)
        seconds = finished_at - trial.started_at if finished_at and trial.started_at else None
        return self._shared[trial.path] | {
            "mate_plies": case.mate_plies,
            "category": case.category,
            "first_move": played,
            "reference_first_move": reference,
            "first_move_is_reference": played == reference if reference else None,
            "cause": loss and str(loss.cause),
            "turning_point_ply": loss and loss.turning_point and loss.turning_point.ply,
            "duration_s": seconds and round(seconds, 3),
        }
