"""Starts the reaper with a pool's first process, and tells it which processes to end."""

import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil
from anyio.abc import Process

from agentarena.engine_pool import reaper_main
from agentarena.engine_pool.process import CLOSED, open_detached


class Reaper:
    def __init__(self) -> None:
        self._process: Process | None = None

    async def start(self) -> None:
        """Start the reaper's process, unless it is running."""
        if self._process is None:
            # Without `site`, Python starts faster, but must be told where psutil is.
            psutil_folder = str(Path(psutil.__file__).parents[1])
            command = [sys.executable, "-P", "-S", reaper_main.__file__, psutil_folder]
            self._process = await open_detached(command, subprocess.DEVNULL)

    async def watch(self, pids: Iterable[int]) -> None:
        """Have these processes and their descendants ended, should this process die."""
        await self._send("".join(f"{pid}\n" for pid in pids))

    async def close(self) -> None:
        # Closing the pipe would not do, since a fork of this process may hold it open.
        await self._send(reaper_main.END)
        if process := self._process:
            self._process = None
            await process.aclose()

    async def _send(self, lines: str) -> None:
        if self._process and self._process.stdin:
            with suppress(*CLOSED):
                await self._process.stdin.send(lines.encode())
