"""Calls the Ray driver, which runs in a child process.

Ray kills its driver when the head dies, which in the run's own process would lose the paid replies
in flight. It also takes over SIGTERM, and prints to standard output.
"""

import asyncio
import itertools
import os
import pickle
import subprocess
import sys
from collections.abc import AsyncIterator
from concurrent.futures import FIRST_COMPLETED
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from agentarena.core.errors import ArenaError
from agentarena.engine_pool.process import CLOSED, open_detached
from agentarena.system.log import log

CLOSING_SECONDS = 5
LENGTH_BYTES = 8

_DRIVER_ENDED = "Ray ended the connection, as it does when the head or this machine's node dies"


class RayFailedError(ArenaError):
    """Ray could not deliver a call, even after its own restarts and retries."""


class Connection:
    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._requests, self._replies, self._log = process.stdin, process.stdout, process.stderr
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._reading = asyncio.create_task(self._read_replies())
        self._logging = asyncio.create_task(self._read_log())

    async def call(self, seconds: float, method: str, *arguments: object) -> Any:
        """Return the result of a method of `Driver`. Cancelling this cancels the search too."""
        number = next(self._numbers)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await self._send(number, method, *arguments)
            await asyncio.wait([reply, self._reading], timeout=seconds, return_when=FIRST_COMPLETED)
        finally:
            del self._waiting[number]
            if not reply.done():
                await self._send(number)  # A bare number cancels that call.
        if not reply.done():
            silent = f"it gave no answer for {seconds:g} s"
            raise RayFailedError(_DRIVER_ENDED if self._reading.done() else silent)
        if isinstance(outcome := reply.result(), Exception):
            raise outcome
        return outcome

    async def _send(self, *message: object) -> None:
        with anyio.CancelScope(shield=True), suppress(*CLOSED):
            await self._requests.send(pickle.dumps(message))

    async def _read_replies(self) -> None:
        stream = BufferedByteReceiveStream(self._replies)
        with suppress(*CLOSED):
            while True:
                length = int.from_bytes(await stream.receive_exactly(LENGTH_BYTES))
                number, outcome = pickle.loads(await stream.receive_exactly(length))
                if reply := self._waiting.get(number):
                    reply.set_result(outcome)

    async def _read_log(self) -> None:
        with suppress(*CLOSED):
            async for chunk in self._log:
                log.debug("ray: {output}", output=chunk.decode(errors="replace").strip())


@asynccontextmanager
async def open_connection() -> AsyncIterator[Connection]:
    """Start the driver. Leaving the block ends it, and Ray then ends its actors."""
    command = [sys.executable, "-P", "-m", f"{__package__}.driver"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with anyio.CancelScope(shield=True):
        process = await open_detached(command, subprocess.PIPE, environment)
    try:
        yield Connection(process)
    finally:
        assert process.stdin
        with anyio.move_on_after(CLOSING_SECONDS + 1, shield=True):
            await process.stdin.aclose()
            await process.wait()
        with anyio.move_on_after(1, shield=True):
            await process.aclose()  # If cancelled, it kills the process.
