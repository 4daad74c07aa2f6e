"""Runs async work from plain code, on a loop of its own.

That loop has its own thread. So it also works inside a running loop (Jupyter), and Ctrl-C lands
in the waiting thread, never between a reply's arrival and its journal line.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Generic, TypeVar

import anyio

from agentarena.running.halt import Halt
from agentarena.running.log import log

_T = TypeVar("_T")

_POLL_SECONDS = 0.1  # On Windows, a wait without a time-out cannot be interrupted.
_CLEAN_UP_SECONDS = 1


def run_blocking(work: Callable[[], Awaitable[_T]], halt: Halt | None = None) -> _T:
    """The first Ctrl-C asks `halt` to stop the work gently, and the next abandons it."""
    loop = _Loop(work)
    try:
        try:
            return loop.result()
        except KeyboardInterrupt as interrupt:
            if halt is None or loop.outcome.done():
                raise
            log.warning("stopping: saving the calls in flight; Ctrl-C again to leave at once")
            loop.call(halt.request, interrupt)
            return loop.result()
    except KeyboardInterrupt:
        loop.abandon()
        raise


class _Loop(Generic[_T]):
    def __init__(self, work: Callable[[], Awaitable[_T]]) -> None:
        self.outcome: Future[_T] = Future()
        self._started = threading.Event()
        threading.Thread(target=self._run, args=(work,), name="arena", daemon=True).start()

    def _run(self, work: Callable[[], Awaitable[_T]]) -> None:
        async def main() -> _T:
            self._loop = asyncio.get_running_loop()
            with anyio.CancelScope() as self._scope:
                self._started.set()
                return await work()
            raise KeyboardInterrupt

        try:
            self.outcome.set_result(anyio.run(main))
        except BaseException as error:
            self.outcome.set_exception(sole_error(error))
        finally:
            self._started.set()

    def result(self) -> _T:
        while not self.outcome.done():
            wait([self.outcome], timeout=_POLL_SECONDS)
        return self.outcome.result()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        self._started.wait()
        with suppress(RuntimeError):  # The loop has just closed.
            self._loop.call_soon_threadsafe(function, *arguments)

    def abandon(self) -> None:
        self.call(lambda: self._scope.cancel())
        wait([self.outcome], timeout=_CLEAN_UP_SECONDS)


def sole_error(error: BaseException) -> BaseException:
    """Task groups wrap errors; callers are promised the plain one."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
