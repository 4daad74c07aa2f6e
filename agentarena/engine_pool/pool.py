"""Lends engine processes, as many at once as the cores and the memory allow."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import anyio

from agentarena.core.engine import Channel, Engine
from agentarena.engine_pool.cache import AnswerCache
from agentarena.engine_pool.process import EngineProcess
from agentarena.engine_pool.reaper import Reaper
from agentarena.records.record import EngineIdentity
from agentarena.system import machine

_T = TypeVar("_T")

_SHARE_OF_FREE_MEMORY = 0.6

Question = Callable[[Engine, Channel], Awaitable[_T]]
"""One exchange with a process of the engine that it is given. It must pickle, for a cluster."""


class Runner(Protocol):
    """Puts questions to one engine, on this machine or on a cluster."""

    async def attempt(self, question: Question[_T], *, is_retry: bool) -> _T:
        """Return the answer. Raises `EngineCrashedError` if another attempt may do better."""


@dataclass(eq=False)
class Lease:
    """An engine's process, lent to one question at a time."""

    engine: Engine
    process: EngineProcess
    name: str | None = None
    """The name that the process gave in its handshake, or None before that."""


class EnginePool:
    """This machine's engine processes. Use the pool with `async with`: none outlives that block."""

    def __init__(
        self, cores: int | None = None, memory_mb: int | None = None, *, probes_anew: bool = False
    ) -> None:
        self._max_processes = max(cores or 1, machine.engines_allowed())
        self._cores = cores or min(machine.cores(), self._max_processes)
        self.cache, self.probe_cache = AnswerCache(), AnswerCache("builds")
        self.probes: dict[str, object] = {}
        """The probe results that this pool has seen, so that each build is probed once."""
        self.probes_anew = probes_anew
        """Whether the probes that are cached on disk are measured again."""
        self._memory_mb = memory_mb or int(machine.free_memory_mb() * _SHARE_OF_FREE_MEMORY) or 1
        self._slots = anyio.Semaphore(self._cores)
        self._queue = anyio.Lock()
        self._live: list[Lease] = []
        self._idle: list[Lease] = []
        self.reaper = Reaper()
        self._starting = anyio.Lock()

    @property
    def cores(self) -> int:
        """How many searches of one thread can run at once."""
        return self._cores

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            for lease in list(self._live):
                await self._end(lease)
            await self.reaper.close()

    async def place(
        self, engine: Engine, identity: EngineIdentity, timeout: float, here: Runner
    ) -> Runner:
        """Return the runner for an engine's searches. `here` runs them on this machine."""
        return here

    @asynccontextmanager
    async def lease(self, engine: Engine, *, fresh: bool = False) -> AsyncIterator[Lease]:
        """Lend a process, which is kept for reuse only if the block ends well.

        After an error or a cancellation it may still owe an answer, so it is ended instead.
        """
        async with self._hold_slots(self.slots_for(engine)):
            lease = await self._take(engine, fresh)
            try:
                yield lease
            except BaseException:
                await self._end(lease)
                raise
            self._idle.append(lease)

    def slots_for(self, engine: Engine) -> int:
        """Return how many cores, each with its share of the memory, an engine takes up."""
        by_memory = math.ceil(engine.memory_mb * self._cores / self._memory_mb)
        return min(self._cores, max(engine.threads, by_memory))

    @asynccontextmanager
    async def _hold_slots(self, slots: int) -> AsyncIterator[None]:
        held = 0
        try:
            async with self._queue:
                while held < slots:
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
            while self._idle and self._lacks_room_for(engine):
                await self._end(self._idle.pop(0))
            # Shielded, so that no process exists that neither the pool nor the reaper knows of.
            with anyio.CancelScope(shield=True):
                await self.reaper.start()
                lease = Lease(engine, await EngineProcess.start(engine.command))
                self._live.append(lease)
                await self.reaper.watch([lease.process.pid])
        return lease

    async def end_idle(self, engine: Engine | None = None) -> None:
        """End the idle processes of one engine, or of all."""
        while lease := next((each for each in self._idle if engine in (None, each.engine)), None):
            self._idle.remove(lease)
            await self._end(lease)

    def _lacks_room_for(self, engine: Engine) -> bool:
        memory_mb = engine.memory_mb + sum(lease.engine.memory_mb for lease in self._live)
        return memory_mb > self._memory_mb or len(self._live) >= self._max_processes

    async def _end(self, lease: Lease) -> None:
        await lease.process.close()
        if lease in self._live:
            self._live.remove(lease)
