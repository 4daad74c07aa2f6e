"""The whole `run` command over HTTP, with its start-up, its journals and its closing scores."""

import tempfile
from statistics import mean, median
from typing import Any

from benchmarks.figures import Figure, cost
from benchmarks.games import NO_SEARCH
from benchmarks.measuring import Bench, check
from benchmarks.model_server import ModelServer, model_server

_CASES = 119
_REASONING = 50_000


def measure(bench: Bench) -> list[Figure]:
    parts = _cpu_a_call, _first_request, _long_reasoning
    return [part(bench) for part in parts]


def _run(
    bench: Bench, server: ModelServer, cases: int, *, peer: bool = False, **keys: Any
) -> dict[str, Any] | None:
    """Return the command's costs with its `calls`, having checked that each trial was stored."""
    output = bench.folder / tempfile.mkdtemp(dir=bench.folder)
    run = {"trials": 1, "workers": 16, "output_dir": output} | keys.pop("run", {})
    model = server.model | keys.pop("model", {})
    sections = {"model": model, "defender": NO_SEARCH, "cases": {"limit": cases}, "run": run}
    config = bench.write("run", sections | keys)
    if not (done := (bench.xiangqibench if peer else bench.arena)("run", "-c", config)):
        return None
    stored = sum(1 for _ in output.glob("*/**/*.json"))
    check(stored == cases * run["trials"], f"{stored} trials were stored")
    return done | {"calls": server.take_calls()}


def _cpu_a_call(bench: Bench) -> Figure:
    cases = bench.scaled(_CASES)
    with model_server(0, calls=31) as server:
        # The peer plays each case once, since three times would take it a quarter of an hour.
        runs = _run(bench, server, cases, run={"trials": 3}), _run(bench, server, cases, peer=True)
    costs = (run and 1000 * run["cpu"] / len(run["calls"]) for run in runs)
    note = "; ".join(
        f"{len(run['calls']):,} calls of {mean(c['bytes'] for c in run['calls']) / 1000:.0f} kB"
        for run in runs
        if run
    )
    return cost(f"A call, in {3 * cases} trials of 31", "CPU ms", *costs, note)


def _first_request(bench: Bench) -> Figure:
    with model_server(0, calls=1) as server:
        rounds = [
            [_run(bench, server, 1, peer=peer) for peer in (False, True)]
            for _ in range(bench.scaled(7))
        ]
    waits = (
        runs[0] and median(run["calls"][0]["came"] - run["began"] for run in runs)
        for runs in zip(*rounds, strict=True)
    )
    return cost("From the command to its first request", "s", *waits).at_most(1.5)


def _long_reasoning(bench: Bench) -> Figure:
    games, calls = bench.scaled(100), bench.scaled(200)
    with model_server(0, calls=calls, reasoning=_REASONING) as server:
        run = _run(bench, server, games, run={"workers": games}, budgets={"max_turns": 200})
    work = f"{games} games in flight, with up to {calls} calls of 50 kB reasoning"
    return cost(work, "peak MB", run["mb"], None, f"{len(run['calls']):,} calls").at_most(600)
