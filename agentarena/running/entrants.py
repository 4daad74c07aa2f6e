"""Turns a model's config into the provider that writes its replies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from agentarena.agents.base import Provider, endpoint_provider, model_settings, provider_class
from agentarena.agents.python import (
    Agent,
    AgentFactory,
    PythonProvider,
    make_agent,
    option_settings,
    source_settings,
    with_options,
)
from agentarena.config.model_schema import ModelConfig
from agentarena.config.providers import PYTHON_PROVIDER
from agentarena.config.schema import Config
from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.engine_pool.agent import PooledProvider
from agentarena.engine_pool.pool import EnginePool
from agentarena.tasks.setup import has_named_opponents


@dataclass(frozen=True)
class Entrant:
    model: ModelConfig
    settings: dict[str, Any]
    """What affects its replies."""
    make_provider: Callable[[], Provider]
    """Put off until there is a trial to play, so that a finished run needs no key."""
    behaviour: str | None = None
    """The digest of how the entrant's build searches, if it is an engine."""


async def configured_entrant(
    model: ModelConfig, config: Config, game: Game, pool: EnginePool
) -> Entrant:
    """Return the entrant that a `model` section describes, or raise `UserError`."""
    model = model.resolved()
    model.check_keys()
    make: Callable[[], Provider]
    behaviour = None
    if model.calls_endpoint:  # Its SDK is slow to import, and a finished run needs none.
        settings, make = model_settings(model), partial(endpoint_provider, model)
    elif issubclass(kind := provider_class(model), PooledProvider):
        opened = await kind.open(model, pool, game, has_named_opponents(config))
        settings, make = opened.settings, lambda: opened
        behaviour = opened.engines.main.identity.behaviour
    else:
        settings, make = await kind.prepare(model, config)
    settings = {"provider": model.provider, **settings, **_scaffold_settings(model)}
    return Entrant(model, settings, make, behaviour)


def given_entrant(config: Config, agent: Agent | None, factory: AgentFactory | None) -> Entrant:
    """Return the entrant for an agent passed in from Python, which runs under its own name."""
    if agent is not None and factory is not None:
        raise UserError("pass agent or agent_factory, not both")
    if config.models or config.model.sweep:
        raise UserError("an agent stands in for one model, but the config lists models")
    if factory is None and config.model.options:
        raise UserError("model.options are a factory's arguments; pass agent_factory, not agent")
    make = with_options(factory or (lambda: cast(Agent, agent)), config.model)
    first = make_agent(make)
    name = str(getattr(first, "name", None) or config.model.name)
    if not name:
        raise UserError("the agent has no name")
    model = config.model.model_copy(
        update={"name": name, "provider": PYTHON_PROVIDER, "model": None}
    )
    model.check_keys()
    settings = {"provider": PYTHON_PROVIDER, **model_settings(model), **_scaffold_settings(model)}
    del settings["model"]
    settings |= source_settings(type(first), model)
    return Entrant(model, settings, partial(PythonProvider, make, first, model))


def _scaffold_settings(model: ModelConfig) -> dict[str, Any]:
    uses = {role: {"provider": m.provider, **model_settings(m)} for role, m in model.uses.items()}
    return option_settings(model) | ({"uses": uses} if uses else {})


def caller_entrant(config: Config) -> Entrant:
    """Return an entrant that is never called: whoever steps the trial supplies its replies."""

    def no_provider() -> Provider:
        raise RuntimeError("this agent's replies come from the caller")

    model = config.model.model_copy(update={"name": "policy", "provider": PYTHON_PROVIDER})
    return Entrant(model, {"provider": PYTHON_PROVIDER}, no_provider)
