"""The rule by which begun folders resume: an unset key takes the value that its folder remembers.

Files are known to a folder only by their hashes, and a folder never says who is called or where.
So a path, a provider, a model's id and its address must always be given.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from agentarena.config.model_schema import ModelConfig
from agentarena.config.schema import Config
from agentarena.config.secrets import HIDDEN
from agentarena.config.training_schema import RewardsConfig
from agentarena.config.unset_keys import dotted, unset_among
from agentarena.core.plugins import load_game
from agentarena.core.settings import Settings
from agentarena.system.log import log
from agentarena.tasks.base import task_of
from agentarena.tasks.setup import move_order_in, usual_move_order

_MODEL_KEYS = (
    *("max_tokens", "temperature", "top_p", "reasoning_effort", "extra_body"),
    *("depth", "nodes", "threads", "hash_mb"),
)


def remembered_model_values(model: ModelConfig, settings: Settings) -> dict[str, Any]:
    """Return what a folder's settings give a model's unset keys for sampling and search."""
    stored = {
        key: value
        for key, value in settings.model.items()
        if key in _MODEL_KEYS and HIDDEN not in json.dumps(value)
    }
    return unset_among(model, stored) if settings.model.get("provider") == model.provider else {}


def with_remembered(model: ModelConfig, values: Mapping[str, Any]) -> ModelConfig:
    """Return a model with these values, which do not count as set, since none can be removed."""
    resumed = model.model_copy(update=values)
    resumed.model_fields_set.difference_update(values)
    return resumed


def remembered_values(config: Config, settings: Settings) -> dict[str, Any]:
    """Return what a folder's settings give the keys that a config leaves unset, by dotted key."""
    task = task_of(config)
    values: dict[str, Any] = {"edition": settings.edition, "cases.mirror": settings.mirror}
    shown = settings.observation | {"legal_moves": move_order_in(settings)}
    usual = usual_move_order(settings.edition, task, load_game(config.game), config.protocol)
    if shown["legal_moves"] == usual:
        del shown["legal_moves"]  # It follows from the edition.
    values |= dotted("observation", shown)
    if "seed" in settings.model:
        values["run.seed"] = settings.model["seed"]
    if (weights := settings.rewards) and config.rewards:
        values |= dotted("rewards", asdict(weights))
    elif weights and weights != task.usual_weights:
        values["rewards"] = RewardsConfig(**asdict(weights))
    return unset_among(config, values | task.remembered(settings, config))


def tell_remembered(who: str | Path, values: Mapping[str, Any]) -> None:
    if named := [f"{key}={value}" for key, value in values.items() if key != "edition"]:
        log.info("{who} goes on as it began, with {keys}", who=who, keys=", ".join(named))
