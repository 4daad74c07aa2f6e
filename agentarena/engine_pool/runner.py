"""Puts a question to an engine's process on this machine, once and within a time limit."""

from pathlib import Path
from typing import TypeVar

import anyio

from agentarena.core.engine import Engine, EngineCrashedError
from agentarena.core.errors import EngineError
from agentarena.engine_pool.pool import EnginePool, Lease, Question

_T = TypeVar("_T")

_HANDSHAKE_SECONDS = 60


class EngineChangedError(EngineError):
    """A new process would not be the engine that the run began with."""


class LocalRunner:
    def __init__(self, pool: EnginePool, engine: Engine, timeout: float, name: str = "") -> None:
        self.engine = engine
        self.name = name
        """The name that every process must give. If it is empty, the first process sets it."""
        self._pool = pool
        self._timeout = timeout
        self._stamps = self._file_stamps()

    async def attempt(self, question: Question[_T], *, is_retry: bool) -> _T:
        seconds = min(self._timeout, _HANDSHAKE_SECONDS)
        try:
            # Whatever ended one process may have ended the idle ones too.
            async with self._pool.lease(self.engine, fresh=is_retry) as lease:
                if lease.name is None:
                    with anyio.fail_after(seconds):
                        await self._handshake(lease)
                seconds = self._timeout
                with anyio.fail_after(seconds):
                    return await question(self.engine, lease.process)
        except TimeoutError:
            raise EngineCrashedError(
                f"it gave no answer in time (the limit is {seconds:g} s)"
            ) from None

    def has_changed(self) -> bool:
        """Return whether the engine's files have changed since the run began."""
        return self._file_stamps() != self._stamps

    async def _handshake(self, lease: Lease) -> None:
        if self.has_changed():
            raise EngineChangedError(f"{self.engine.name}'s files changed during the run")
        lease.name = await self.engine.start(lease.process)
        await self._pool.reaper.watch(each.pid for each in lease.process.process_tree())
        # A launcher script stays the same when the program behind it does not.
        if self.name and lease.name != self.name:
            raise EngineChangedError(
                f"{self.engine.name} calls itself {lease.name!r}, not {self.name!r}"
            )
        self.name = lease.name

    def _file_stamps(self) -> dict[str, tuple[int, int] | None]:
        return {role: stamp(path) for role, path in self.engine.files.items()}


def stamp(path: Path) -> tuple[int, int] | None:
    """Return a file's size and modification time, or None if it cannot be read."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
