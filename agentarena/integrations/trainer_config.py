"""What a trainer takes of a config."""

from agentarena.config.loading import require_config
from agentarena.config.model_schema import ModelConfig
from agentarena.config.schema import Config
from agentarena.core.errors import UserError
from agentarena.tasks.setup import TrialSetup


def trainer_config(config: Config) -> Config:
    """Return the config with nothing of its model but the wording.

    The trainer chooses the model and calls it. Raises `UserError` if the wording is in doubt.
    """
    templates = {model.template for model in require_config(config).entrants or [config.model]}
    if len(templates) > 1:
        raise UserError("the config's models have different templates; keep one")
    if any(model.has_own_interface for model in config.entrants):
        raise UserError("a trainer takes protocol and observation from the config, not its model")
    TrialSetup.from_config(config, config.modes[0], None).protocol.check_is_text("a trainer")
    without_model = {"model": ModelConfig(template=templates.pop()), "models": []}
    return config.model_copy(update=without_model)
