"""Lets an environment's engines be used from any thread and, after a fork or a pickle, any process.

Threads and pipes cannot follow an environment into another process. So each process starts engines
of its own when it first needs them, and never touches those that it has inherited.
"""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Generic, Protocol, TypeVar

import anyio
from anyio.from_thread import BlockingPortal

from agentarena.core.errors import UserError
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.system.stopping import sole_error


class PoolThread:
    """An engine pool on an event loop of its own, so that plain and async callers can share it."""

    def __init__(self, executor: str) -> None:
        ready: Future[tuple[BlockingPortal, EnginePool]] = Future()

        # Not `start_blocking_portal`: a forked process would wait for ever to leave its block.
        async def serve() -> None:
            async with open_pool(executor) as pool, BlockingPortal() as portal:
                loop, closing = asyncio.get_running_loop(), asyncio.Event()
                self._stop = partial(loop.call_soon_threadsafe, closing.set)
                ready.set_result((portal, pool))
                await closing.wait()

        def run() -> None:
            try:
                anyio.run(serve)
            except BaseException as error:
                if ready.done():
                    raise
                ready.set_exception(sole_error(error))

        self._process = os.getpid()
        self._thread = threading.Thread(target=run, name="arena-engines", daemon=True)
        self._thread.start()
        self.portal, self.pool = ready.result()

    def close(self) -> None:
        """End the engines, unless they are another process's."""
        if self._process == os.getpid() and self._thread.is_alive():
            self._stop()
            if threading.current_thread() is not self._thread:  # Garbage is collected anywhere.
                self._thread.join()


class Closable(Protocol):
    def close(self) -> None: ...


_T = TypeVar("_T", bound=Closable)


class PerProcess(Generic[_T]):
    """One of something for each process that asks, closed with this object at the latest."""

    def __init__(self) -> None:
        self._made: dict[int, _T] = {}
        self.close = weakref.finalize(self, _close_own, self._made)

    @property
    def any(self) -> _T | None:
        """One that was made here or inherited, even if it is closed."""
        return next(iter(self._made.values()), None)

    def get(self, make: Callable[[], _T]) -> _T:
        """Return this process's own. Raises `UserError` once it is closed."""
        if not self.close.alive:
            raise UserError("the environment is closed")
        if (process := os.getpid()) not in self._made:
            # No lock, since a fork could inherit it held. Of two threads, the first to finish wins.
            made = make()
            if self._made.setdefault(process, made) is not made:
                made.close()
        return self._made[process]


def _close_own(made: dict[int, _T]) -> None:
    if own := made.get(os.getpid()):
        own.close()
