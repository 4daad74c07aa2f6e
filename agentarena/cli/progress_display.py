"""Shows a run's progress on stderr: a bar on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from agentarena.cli.output import tell
from agentarena.running.progress import Progress

_LONGEST_SILENCE_SECONDS = 60
_SHORTEST_GAP_SECONDS = 5


def describe(progress: Progress) -> str:
    parts = [f"{progress.done:,}/{progress.total:,} trials", f"{progress.passes:,} passed"]
    if progress.unscored:
        parts.append(f"{progress.unscored:,} unscored")
    parts.append(f"tokens {progress.input_tokens:,} in, {progress.output_tokens:,} out")
    if left := progress.seconds_left():
        parts.append(f"{timedelta(seconds=round(left))} left")
    return " | ".join(parts)


@contextmanager
def showing(progress: Progress) -> Iterator[None]:
    with _bar(progress) if sys.stderr.isatty() else _lines(progress):
        yield
    if progress.started:
        tell(describe(progress))


@contextmanager
def _bar(progress: Progress) -> Iterator[None]:
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def draw() -> RenderableType:
        line = Table.grid(padding=(0, 1))
        if progress.started:
            line.add_row(ProgressBar(progress.total, progress.done, 16), Text(describe(progress)))
        return line

    console = Console(stderr=True, highlight=False)
    with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _lines(progress: Progress) -> Iterator[None]:
    finished = threading.Event()

    def report() -> None:
        last_done, last_time = -1, 0.0
        while not finished.wait(_SHORTEST_GAP_SECONDS):
            is_due = progress.done != last_done or (
                time.monotonic() - last_time > _LONGEST_SILENCE_SECONDS
            )
            if progress.started and is_due:
                last_done, last_time = progress.done, time.monotonic()
                tell(describe(progress))

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
