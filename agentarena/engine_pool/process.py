"""One engine process, as lines in and out that cannot hang or flood their reader."""

import asyncio
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Self

import anyio
import psutil
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from agentarena.core.engine import EngineCrashedError
from agentarena.core.errors import EngineError
from agentarena.core.text import one_line

IDLE_SECONDS = 20.0
"""A process that neither writes nor computes for this long has hung."""

_MAX_LINE_BYTES = 1 << 20
_MAX_ANSWER_LINES = 100_000
_MAX_ANSWER_BYTES = 64 << 20
_KEPT_STDERR_BYTES = 200
_FLOODS = "it floods its output"
_GRACE_SECONDS = 0.5
CLOSED = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)
"""The errors of a pipe whose other end has gone."""


async def open_detached(
    command: Sequence[str], output: int, environment: dict[str, str] | None = None
) -> Process:
    """Start a process out of the terminal's reach, so that Ctrl-C is ours to act on."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        return await anyio.open_process(
            list(command),
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
            creationflags=flags,
        )
    except OSError as error:
        raise EngineError(f"cannot start {command[0]}: {error.strerror}") from None


class EngineProcess:
    """The `Channel` to an engine's process."""

    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        self.pid = process.pid
        self._process = process
        self._input = process.stdin
        self._output = BufferedByteReceiveStream(process.stdout)
        self._last_lines: deque[str] = deque(maxlen=2)
        self._lines = self._bytes = 0
        self._tree: set[psutil.Process] = set()
        self._stderr_tail = b""
        # It lives as long as the process, which outlasts any one caller's task group.
        self._stderr_reader = asyncio.create_task(self._read_stderr())

    @classmethod
    async def start(cls, command: Sequence[str]) -> Self:
        return cls(await open_detached(command, subprocess.PIPE))

    async def send(self, *lines: str) -> None:
        self._lines = self._bytes = 0
        # If it has died, what it last wrote says why, and `receive` reports that.
        with suppress(*CLOSED):
            await self._input.send("".join(f"{line}\n" for line in lines).encode())

    async def receive(self) -> str:
        try:
            data = await self._next_line()
        except anyio.DelimiterNotFound:
            raise EngineCrashedError(_FLOODS) from None
        except CLOSED:
            raise EngineCrashedError(await self._describe_exit()) from None
        if not self._tree:
            self.process_tree()
        self._lines, self._bytes = self._lines + 1, self._bytes + len(data)
        if self._lines > _MAX_ANSWER_LINES or self._bytes > _MAX_ANSWER_BYTES:
            raise EngineCrashedError(_FLOODS)
        if line := data.decode(errors="replace").strip():
            self._last_lines.append(line)
        return line

    async def _next_line(self) -> bytes:
        cpu_seconds = 0.0
        while True:
            with anyio.move_on_after(IDLE_SECONDS / 2):
                return await self._output.receive_until(b"\n", _MAX_LINE_BYTES)
            before, cpu_seconds = cpu_seconds, self._cpu_seconds()
            if before and cpu_seconds - before < 0.01:
                raise EngineCrashedError(f"it did nothing for {IDLE_SECONDS:g} s")

    async def _read_stderr(self) -> None:
        """Read stderr apart from the answers, so that a warning is never taken for one."""
        assert self._process.stderr
        with suppress(*CLOSED):
            async for chunk in self._process.stderr:
                self._stderr_tail = (self._stderr_tail + chunk)[-_KEPT_STDERR_BYTES:]
                self._bytes += len(chunk)
                if self._bytes > _MAX_ANSWER_BYTES:
                    _signal(self.process_tree(), psutil.Process.kill)

    def process_tree(self) -> set[psutil.Process]:
        """Return the process and every descendant that it has been seen to have.

        Should a launcher script die, nothing else would lead to the engine that it started.
        """
        with suppress(psutil.Error):
            if self._process.returncode is None:
                root = psutil.Process(self.pid)
                self._tree |= {root, *root.children(recursive=True)}
        self._tree = {member for member in self._tree if member.is_running()}
        return self._tree

    def _cpu_seconds(self) -> float:
        total = 1e-9
        for member in self.process_tree():
            with suppress(psutil.Error):
                total += sum(member.cpu_times()[:2])
        return total

    async def _describe_exit(self) -> str:
        with anyio.move_on_after(_GRACE_SECONDS):
            await self._process.wait()
            await asyncio.wait([self._stderr_reader])
        if self._bytes > _MAX_ANSWER_BYTES:
            return _FLOODS
        last = self._stderr_tail.decode(errors="replace").strip() or " / ".join(self._last_lines)
        said = f" after writing {one_line(last)!r}" if last else ""
        return f"it exited with status {self._process.returncode}{said}"

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            tree = self.process_tree()
            # Pikafish frees its shared memory only on a signal that it can catch.
            _signal(tree, psutil.Process.terminate)
            with anyio.move_on_after(_GRACE_SECONDS):
                await self._process.wait()
            _signal(tree, psutil.Process.kill)
            self._stderr_reader.cancel()
            with anyio.move_on_after(_GRACE_SECONDS):
                await self._process.aclose()


def _signal(processes: Iterable[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            send(process)
