"""Stops work gently, so that paid calls in flight finish, and runs it where Ctrl-C can do that.

The event loop has its own thread. So it also works inside a running loop (Jupyter), and Ctrl-C
lands in the waiting thread, never between a reply's arrival and its journal line.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

import anyio

from agentarena.system.log import log

_T = TypeVar("_T")

_POLL_SECONDS = 0.1  # On Windows, a wait without a time-out cannot be interrupted.
_CLEAN_UP_SECONDS = 1


class HaltedError(Exception):
    """The run is stopping, so this trial stays in its journal."""


class Halt:
    """A request to stop, which work checks for between its paid calls."""

    def __init__(self, whole: "Halt | None" = None) -> None:
        """Make a halt. With a `whole`, it covers one part of the work, and stops with the whole."""
        self.cause: BaseException | None = whole.cause if whole else None
        self._parts: list[Halt] = []
        if whole:
            whole._parts.append(self)
        self._waits: set[anyio.CancelScope] = set()

    def request(self, cause: BaseException) -> None:
        """Ask the work to stop. The first cause given is the one that is reported."""
        self.cause = self.cause or cause
        for wait in self._waits:
            wait.cancel()
        for part in self._parts:
            part.request(cause)

    def check(self) -> None:
        if self.cause:
            raise HaltedError

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Cancel the block when a stop is requested. Use it for work that is free to abandon."""
        self.check()
        with anyio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.discard(wait)
        if wait.cancelled_caught:
            raise HaltedError

    async def sleep(self, seconds: float) -> None:
        with self.interruptible():
            await anyio.sleep(seconds)

    async def acquire(self, limiter: anyio.CapacityLimiter) -> None:
        self.check()
        try:
            limiter.acquire_nowait()
        except anyio.WouldBlock:
            with self.interruptible():
                await limiter.acquire()


def run_blocking(work: Callable[[], Awaitable[_T]], halt: Halt | None = None) -> _T:
    """Run async work to its end. One Ctrl-C asks `halt` to stop it, and a second abandons it."""
    loop = _Loop(work)
    try:
        loop.thread.start()
        try:
            return loop.result()
        except KeyboardInterrupt as interrupt:
            if halt is None or loop.has_ended:
                raise
            log.warning("stopping: saving the calls in flight; Ctrl-C again to leave at once")
            loop.call(halt.request, interrupt)
            return loop.result()
    except KeyboardInterrupt:
        loop.abandon()
        raise


class _Loop(Generic[_T]):
    """An event loop in its own thread, which needs no lock that the waiting thread holds.

    An `Event` or a `Future` would not do: Ctrl-C in the middle of their methods leaves them locked.
    """

    def __init__(self, work: Callable[[], Awaitable[_T]]) -> None:
        self.has_ended = False
        self._has_started = self._is_abandoned = False
        self._error: BaseException | None = None
        self._news: SimpleQueue[None] = SimpleQueue()
        self.thread = threading.Thread(target=self._run, args=(work,), name="arena", daemon=True)

    def _run(self, work: Callable[[], Awaitable[_T]]) -> None:
        async def main() -> _T:
            self._loop = asyncio.get_running_loop()
            with anyio.CancelScope() as self._scope:
                self._has_started = True
                self._news.put(None)
                if not self._is_abandoned:
                    return await work()
            raise KeyboardInterrupt

        try:
            self._result = anyio.run(main)
        except BaseException as error:
            self._error = sole_error(error)
        self.has_ended = True
        self._news.put(None)

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        while not (self.has_ended or is_ready()):
            with suppress(Empty):
                self._news.get(timeout=_POLL_SECONDS)

    def result(self) -> _T:
        self._wait(lambda: False)
        if self._error:
            raise self._error
        return self._result

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        self._wait(lambda: self._has_started)
        if not self.has_ended:
            with suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(function, *arguments)

    def abandon(self) -> None:
        self._is_abandoned = True
        if self._has_started:
            self.call(self._scope.cancel)
            deadline = time.monotonic() + _CLEAN_UP_SECONDS
            self._wait(lambda: time.monotonic() > deadline)


def sole_error(error: BaseException) -> BaseException:
    """Return the first plain error inside the groups that task groups wrap errors in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
