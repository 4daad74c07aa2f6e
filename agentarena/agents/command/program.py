"""One start of a command's program: its folder, its environment, its output and its end."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread
import psutil
from anyio.abc import Process

from agentarena.agents.command import launcher
from agentarena.core.text import one_line

_KEPT_BYTES = 1 << 20
_READ_EVERY_SECONDS = 0.02
_STOP_SECONDS = 5
_INHERITED = ("PATH", "SYSTEMROOT", "PATHEXT")

Launch = Callable[[Path], list[str]]
"""Returns the arguments that go before a command, given the program's folder."""


def unfenced(folder: Path) -> list[str]:
    psutil_folder = str(Path(psutil.__file__).parents[1])
    return [sys.executable, "-I", "-S", launcher.__file__, "", psutil_folder]


class Program:
    def __init__(self, log: Path, hide_secrets: Callable[[str], str]) -> None:
        self.log = log
        self.last_line = ""
        self._hide_secrets = hide_secrets

    async def run(
        self, command: Sequence[str], variables: Mapping[str, str], launch: Launch
    ) -> int:
        """Run the program and return its exit status. Cancelling this ends the program."""
        folder = Path(tempfile.mkdtemp(prefix="arena-agent-"))
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"HOME": str(folder), "LANG": "C.UTF-8", **variables}
        process = None
        try:
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    [*launch(folder), *command],
                    stderr=subprocess.STDOUT,
                    cwd=folder,
                    env=environment,
                    start_new_session=True,  # Ctrl-C is ours to act on.
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            assert process
            await self._keep_output(process)
            return await process.wait()
        finally:
            with anyio.CancelScope(shield=True):
                if process:
                    await self._end(process)
                await anyio.to_thread.run_sync(shutil.rmtree, folder, True)

    async def _end(self, process: Process) -> None:
        assert process.stdin
        with anyio.move_on_after(_STOP_SECONDS):
            # Closing the pipe would not do, since a fork of this process may hold it open.
            with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                await process.stdin.send(b"\n")
            await self._keep_output(process)
            await process.wait()
        with suppress(ProcessLookupError):
            process.kill()
        await process.aclose()

    async def _keep_output(self, process: Process) -> None:
        """Add the output to the log, of which only the end is kept."""
        assert process.stdout
        async for chunk in process.stdout:
            text = self._hide_secrets(chunk.decode(errors="replace"))
            self.last_line = one_line(text.strip().rpartition("\n")[2]) or self.last_line
            with suppress(OSError), self.log.open("a+b") as file:
                file.write(text.encode())
                if file.tell() > _KEPT_BYTES:
                    file.seek(-_KEPT_BYTES // 2, os.SEEK_END)
                    end = file.read()
                    file.truncate(0)
                    file.write(end)
            await anyio.sleep(_READ_EVERY_SECONDS)  # A flood must not hold up other trials.
