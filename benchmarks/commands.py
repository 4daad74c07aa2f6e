"""Fifty fenced commands at once, each of which asks its model before every move."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.figures import Figure, cost, rate
from benchmarks.games import NO_SEARCH
from benchmarks.measuring import ROOT, Bench, SkippedError, check
from benchmarks.model_server import model_server

_COMMANDS, _PLIES, _CALL_SECONDS = 50, 20, 1
_AGENT = ROOT / "tests" / "support" / "mcp_agent.py"
# The imitation needs a board, and its answer is not used.
_PLAY = "board = call('start_game'); play(lambda moves: ask(board) and A_MOVE.findall(moves))"


def measure(bench: Bench) -> list[Figure]:
    if not shutil.which("bwrap"):
        raise SkippedError("bubblewrap is not installed")
    count, runs = bench.scaled(_COMMANDS), bench.folder / "runs"
    with model_server(_CALL_SECONDS * bench.size) as server, ThreadPoolExecutor(1) as thread:
        model = {"name": "coder", "provider": "command", "uses": {"main": server.model}}
        model["command"] = [Path(sys.executable).resolve(), "-S", _AGENT, _PLAY]
        model["sandbox"] = {"readable": _AGENT}
        sections = {"model": model, "defender": NO_SEARCH, "cases": {"limit": count}}
        sections["budgets"] = {"max_turns": _PLIES}
        sections["run"] = {"trials": 1, "workers": count, "output_dir": runs}
        running = thread.submit(bench.arena, "run", "-c", bench.write("ours", sections))
        at_once = megabytes = 0
        while not wait([running], 0.5).done:
            fences, memory = _look()
            at_once, megabytes = max(at_once, fences), max(megabytes, memory)
        run, calls = running.result(), server.take_calls()
    records = [json.loads(path.read_bytes()) for path in runs.rglob("*.json")]
    check(len(records) == count, f"{len(records)} trials were finished")
    check(not any("forfeit" in each["result"]["reason"] for each in records), "a command forfeited")
    check(sum(each["totals"]["replies"] for each in records) == len(calls), "calls were lost")
    work = f"{count} fenced commands, {len(calls):,} moves"
    return [
        rate(work, "programs at once", at_once, None).at_least(count),
        cost(work, "s", run["wall"], None, f"a game takes up to {_PLIES // 2} calls of 1 s"),
        cost(work, "peak MB of all processes", megabytes, None),
    ]


def _look() -> tuple[int, float]:
    """Return how many of our programs are running, and the memory of all our processes."""
    programs = memory = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            programs += process.cmdline()[1:3] == ["-S", str(_AGENT)]
            memory += process.memory_full_info().pss
    return programs, memory / 1e6
