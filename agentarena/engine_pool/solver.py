"""The solver on the pool, for work that needs proofs."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from agentarena.core.engine import Channel, Engine, EngineOptions
from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.proof import (
    Finding,
    ProofRequest,
    Prover,
    ProverFor,
    ProvingEngine,
    SelfPlay,
    SelfPlayRequest,
)
from agentarena.engine_pool.choosing import SOLVER, find_engine
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.system.stopping import run_blocking

_T = TypeVar("_T")


@dataclass(frozen=True)
class PooledProver:
    """A `Prover` whose proofs are searched on the pool, and cached."""

    pooled: PooledEngine
    pool: EnginePool
    backlog: int
    """How many requests to keep queued, if that is more than the pool has cores."""

    @property
    def capacity(self) -> int:
        return max(self.pool.cores, self.backlog)

    # Any cached answer will do, since whoever asked checks every proof.

    async def prove(self, request: ProofRequest) -> Finding:
        return await self.pooled.ask(["prove", request], partial(_call, "prove", request), Finding)

    async def self_play(self, request: SelfPlayRequest) -> SelfPlay:
        question = partial(_call, "self_play", request)
        return await self.pooled.ask(["self_play", request], question, SelfPlay)


async def _call(method: str, request: object, engine: Engine, channel: Channel) -> Any:
    return await getattr(engine, method)(channel, request)


def provers_on(pool: EnginePool, backlog: int = 0) -> ProverFor:
    """Return a function that gives each game's prover, and opens it on first use."""
    opened: dict[str, PooledProver] = {}

    async def prover_for(game: Game) -> Prover:
        if game.name not in opened:
            engine = find_engine(game, SOLVER, EngineOptions(), EngineOptions())
            if not isinstance(engine, ProvingEngine):
                raise UserError(f"the engine {engine.name!r} cannot prove mates")
            # Nodes limit the work. A limit in seconds would make results depend on the machine.
            pooled = await PooledEngine.open(pool, game, engine, math.inf)
            opened[game.name] = PooledProver(pooled, pool, backlog)
        return opened[game.name]

    return prover_for


def with_provers(
    work: Callable[[ProverFor], Awaitable[_T]],
    cores: int | None = None,
    executor: str = "local",
    backlog: int = 0,
) -> _T:
    """Run `work` with a function that gives each game's prover. No process outlives the work.

    Work that reads `capacity` only once can ask for a `backlog`, to use nodes that join later.
    """

    async def run() -> _T:
        async with EnginePool(cores) if cores else open_pool(executor) as pool:
            return await work(provers_on(pool, backlog))

    return run_blocking(run)
