"""Lends engine processes, as many at once as the cores and the memory allow."""

import math
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

import anyio
from anyio.abc import Process

from agentarena.core.engine import Engine
from agentarena.running import machine
from agentarena.running.engines import reaper
from agentarena.running.engines.cache import AnswerCache
from agentarena.running.engines.process import EngineProcess, open_detached

_SHARE_OF_FREE_MEMORY = 0.6
_IDLE_PER_CORE = 3


@dataclass(eq=False)
class Lease:
    engine: Engine
    process: EngineProcess
    name: str | None = None
    """What the process calls itself, once it has been greeted."""


class EnginePool:
    """Use it with `async with`: no process outlives that block."""

    def __init__(self, cores: int | None = None, memory_mb: int | None = None) -> None:
        self.cores = cores or machine.cores()
        self.cache = AnswerCache()
        self._memory_mb = memory_mb or int(machine.free_memory_mb() * _SHARE_OF_FREE_MEMORY)
        self._slots = anyio.Semaphore(self.cores)
        self._next_in_line = anyio.Lock()
        self._live: list[Lease] = []
        self._idle: list[Lease] = []
        self._reaper: Process | None = None
        self._starting = anyio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            for lease in list(self._live):
                await self._end(lease)
            if self._reaper:
                await self._reaper.aclose()

    @asynccontextmanager
    async def lease(self, engine: Engine, *, fresh: bool = False) -> AsyncIterator[Lease]:
        """A process comes back only from a block that ended well.

        After an error or a cancellation it may still owe an answer, so it is ended instead.
        """
        async with self._slots_for(engine):
            lease = await self._take(engine, fresh)
            try:
                yield lease
            except BaseException:
                await self._end(lease)
                raise
            self._idle.append(lease)

    @asynccontextmanager
    async def _slots_for(self, engine: Engine) -> AsyncIterator[None]:
        # A slot is a core with its share of the memory. Even the greediest engine gets to run.
        by_memory = math.ceil(engine.memory_mb * self.cores / self._memory_mb)
        held = 0
        try:
            async with self._next_in_line:
                while held < min(self.cores, max(engine.threads, by_memory)):
                    await self._slots.acquire()
                    held += 1
            yield
        finally:
            for _ in range(held):
                self._slots.release()

    async def _take(self, engine: Engine, fresh: bool) -> Lease:
        if idle := next((lease for lease in self._idle if lease.engine is engine), None):
            self._idle.remove(idle)
            if not fresh:
                return idle
            await self._end(idle)
        async with self._starting:
            while self._idle and self._is_crowded(engine):
                await self._end(self._idle.pop(0))
            # Shielded, so that no process exists that neither the pool nor the reaper knows of.
            with anyio.CancelScope(shield=True):
                self._reaper = self._reaper or await open_detached(
                    [sys.executable, "-P", reaper.__file__], subprocess.DEVNULL
                )
                lease = Lease(engine, await EngineProcess.start(engine.command))
                self._live.append(lease)
                assert self._reaper.stdin
                with suppress(OSError, anyio.BrokenResourceError):
                    await self._reaper.stdin.send(b"%d\n" % lease.process.pid)
        return lease

    def _is_crowded(self, engine: Engine) -> bool:
        memory_mb = engine.memory_mb + sum(lease.engine.memory_mb for lease in self._live)
        return memory_mb > self._memory_mb or len(self._idle) >= _IDLE_PER_CORE * self.cores

    async def _end(self, lease: Lease) -> None:
        await lease.process.close()
        if lease in self._live:
            self._live.remove(lease)
