"""The providers whose agent is an engine."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

from msgspec.structs import replace

from agentarena.agents.base import Prompt, Provider
from agentarena.agents.baselines import move_reply
from agentarena.config.model_schema import ModelConfig
from agentarena.core.engine import EngineOptions
from agentarena.core.game import Game
from agentarena.core.messages import Message
from agentarena.core.plugins import engine_names
from agentarena.engine_pool.choosing import AUTO, SOLVER, find_engine
from agentarena.engine_pool.defender import Defender, engine_settings
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.system.log import log

_SOLVER_AGENT_NODES = 4_000_000


class PooledProvider(Provider):
    """A provider that searches on the run's pool, and so is opened in place of `prepare`."""

    def __init__(self, engines: Defender, settings: dict[str, Any]) -> None:
        self.engines, self.settings = engines, settings

    @classmethod
    @abstractmethod
    async def open(cls, model: ModelConfig, pool: EnginePool, game: Game, history: bool) -> Self:
        """Start the model's engine, which sees the game so far if `history`. Raises `UserError`."""


class SolverProvider(PooledProvider):
    @classmethod
    async def open(cls, model: ModelConfig, pool: EnginePool, game: Game, history: bool) -> Self:
        solver = await _open(pool, game, SOLVER, model.engine_options(), model.timeout)
        return cls(Defender(solver, None), engine_settings(solver.identity))

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        return move_reply(prompt, (await self.engines.search(prompt.position, prompt.game))[0])


class EngineProvider(PooledProvider):
    """Each reply names the engine that chose it, since the solver answers where one refuses."""

    @classmethod
    async def open(cls, model: ModelConfig, pool: EnginePool, game: Game, history: bool) -> Self:
        name = model.model_id.lower()
        backend = name if model.model or name in engine_names() else AUTO
        options = replace(model.engine_options(), history=history)
        main = await _open(pool, game, backend, options, model.timeout)
        identity, fallback = main.identity, None
        if backend == AUTO:
            chosen = {"backend": identity.backend, "engine": identity.name}
            log.info("{model}: auto chose {backend} ({engine})", model=model.name, **chosen)
        settings = {"name": identity.name, **engine_settings(identity)}
        if main.engine.may_refuse_positions:
            fallback = await _open(pool, game, SOLVER, EngineOptions(), model.timeout)
            settings["fallback"] = engine_settings(fallback.identity)
        return cls(Defender(main, fallback), settings)

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        move, identity = await self.engines.search(prompt.position, prompt.game)
        message = move_reply(prompt, move)
        return replace(message, served_model=identity.name, served_provider=identity.backend)


async def _open(
    pool: EnginePool, game: Game, backend: str, options: EngineOptions, timeout: float
) -> PooledEngine:
    solver_options = replace(options, nodes=options.nodes or _SOLVER_AGENT_NODES)
    engine = find_engine(game, backend, options, solver_options)
    return await PooledEngine.open(pool, game, engine, timeout)
