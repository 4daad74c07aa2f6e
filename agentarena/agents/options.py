"""A Python agent's `options`, which are its factory's keyword arguments."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from agentarena.config.model_schema import ModelConfig
from agentarena.config.secrets import Secrets

_Agent = TypeVar("_Agent")


def with_options(factory: Callable[..., _Agent], model: ModelConfig) -> Callable[[], _Agent]:
    """Return a factory that gives each agent its own copy of the model's options."""

    def make() -> _Agent:
        try:
            return factory(**copy.deepcopy(model.options))
        except Exception as error:
            if (shown := Secrets(model).hide(str(error))) == str(error):
                raise
            raise RuntimeError(shown) from None

    return make


def option_settings(model: ModelConfig) -> dict[str, Any]:
    """Return the options as a folder remembers them. An engine's are part of its identity."""
    if model.traits.runs_engine or not model.options:
        return {}
    return {"options": Secrets(model).hide_in_options(model.options)}
