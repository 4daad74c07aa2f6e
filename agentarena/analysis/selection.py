"""The endgame trials that a diagnosis or a comparison is about."""

from collections.abc import Iterable, Sequence

from agentarena.core.errors import UserError, unknown_name
from agentarena.core.modes import get_mode
from agentarena.storage.summary import TrialSummary
from agentarena.tasks.endgame import Endgame


def mode_label(trial: TrialSummary) -> str:
    return trial.setting.partition("-")[2]


def select(
    trials: Iterable[TrialSummary], models: Sequence[str] = (), modes: Sequence[str] = ()
) -> list[TrialSummary]:
    """No names means all. A name that no trial has is a mistake, not an empty result."""
    chosen = [trial for trial in trials if trial.task == Endgame.name]
    if not chosen:
        raise UserError("these records hold no scored endgame trial")
    known = sorted({trial.model for trial in chosen})
    for model in models:
        if model not in known:
            raise UserError(unknown_name("model", model, known))
    chosen = [trial for trial in chosen if not models or trial.model in models]
    labels = {get_mode(mode).label: mode for mode in modes}
    for label, mode in labels.items():
        if not any(mode_label(trial) == label for trial in chosen):
            whose = f" of {' or '.join(models)}" if models else ""
            raise UserError(f"these records have no trial{whose} in mode {mode}")
    return [trial for trial in chosen if not labels or mode_label(trial) in labels]
