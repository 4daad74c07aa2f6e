"""The Ray actor on each node, which runs searches on that machine's own engine pool."""

import os
import threading
import time

import anyio

from agentarena.core.errors import ArenaError
from agentarena.engine_pool.pool import EnginePool, Question
from agentarena.engine_pool.ray.builds import EngineSpec, RefusedError
from agentarena.engine_pool.runner import EngineChangedError, LocalRunner
from agentarena.engine_pool.searcher import PooledEngine


class _NodeRunner(LocalRunner):
    def __init__(self, pool: EnginePool, spec: EngineSpec) -> None:
        super().__init__(pool, spec.find(), spec.timeout, spec.identity.name)
        self._spec = spec

    def has_changed(self) -> bool:
        # Each new process of the solver loads its code from the disk again.
        return super().has_changed() or self._spec.find().cache_salt != self.engine.cache_salt


class EngineActor:
    """Every call names its engine, so Ray can restart the actor and repeat the call."""

    def __init__(self, cores: int) -> None:
        self._pool = EnginePool(cores)
        self._runners: dict[int, LocalRunner] = {}
        self._checking = anyio.Lock()
        threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()

    async def check(self, spec: EngineSpec) -> int:
        """Return how many cores a search takes here. Raises `RefusedError` for another build."""
        async with self._checking:
            if spec.number not in self._runners:
                try:
                    runner = _NodeRunner(self._pool, spec)
                    spec.verify(engine := runner.engine)
                    pooled = PooledEngine(self._pool, engine.game, engine, runner)
                    await pooled.check_is_like(spec.identity)
                except ArenaError as error:
                    raise RefusedError(str(error)) from None
                self._runners[spec.number] = runner
        return self._pool.slots_for(self._runners[spec.number].engine)

    async def attempt(self, spec: EngineSpec, question: Question[object], is_retry: bool) -> object:
        """Answer a question with this node's copy of the engine."""
        if spec.number not in self._runners:
            await self.check(spec)
        try:
            return await self._runners[spec.number].attempt(question, is_retry=is_retry)
        except EngineChangedError as error:
            raise RefusedError(str(error)) from None

    async def close(self) -> None:
        await self._pool.__aexit__()


def _exit_with_parent(parent: int) -> None:
    """End the actor once its node's Ray has died. Ray would wait for the searches to finish."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
