"""A thousand trials at once, against a model that takes three seconds a call. It is wall time."""

import json
from typing import Any

from benchmarks.figures import Figure, cost, rate
from benchmarks.games import NO_SEARCH, rehearse
from benchmarks.measuring import Bench, check, run_program
from benchmarks.model_server import model_server

_CASES, _TRIALS, _PLIES = 91, 11, 20
_CALL_SECONDS = 3
_PEER_SECONDS = 30


def measure(bench: Bench) -> list[Figure]:
    games = bench.ours(rehearse, bench.scaled(_CASES), _PLIES)
    trials, delay = len(games) * _TRIALS, _CALL_SECONDS * bench.size

    def config(side: str, model: dict[str, str]) -> object:
        sections = {
            "model": model,
            "defender": NO_SEARCH,
            "cases": {"ids": [game["case"] for game in games]},
            "budgets": {"max_turns": _PLIES},
            "run": {"trials": _TRIALS, "workers": trials, "output_dir": bench.folder / side},
        }
        return bench.write(side, sections)

    with model_server(delay) as server:
        run = bench.arena("run", "-c", config("ours", server.model))
        calls = server.take_calls()
        check(len(calls) == trials * _PLIES, f"{len(calls)} calls were made")
        stored = [json.loads(p.read_bytes())["moves"] for p in bench.folder.glob("ours/**/*.json")]
        check(sorted(stored) == sorted([g["moves"] for g in games] * _TRIALS), "other games")
        program = bench.peer_python and bench.peer_python.with_name("xiangqibench")
        their_run = bench.theirs(stop_early, program, config("theirs", server.model))
        their_calls = server.take_calls()

    def share(calls: list[dict[str, Any]]) -> float:
        return 100 * (len(calls) - 1) / (calls[-1]["at"] - calls[0]["at"]) / (trials / delay)

    check(not their_run or len(their_calls) > len(games), "the peer made hardly a call")
    peaks = [f"{max(c['in_flight'] for c in side):,}" for side in (calls, their_calls) if side]
    work, note = f"{trials:,} trials in flight", f"at most {' and '.join(peaks)} calls at once"
    shares = share(calls), their_run and share(their_calls)
    return [
        rate(work, "% of the ideal rate", *shares, note).at_least(90),
        # The peer never has that many trials open, so its memory is no comparison.
        cost(work, "peak MB", run["mb"], None).at_most(500),
    ]


def stop_early(program: str, config: str) -> Any:
    """The peer would take a quarter of an hour. Its early calls are its cheapest."""
    return run_program(program, "run", "-c", config, timeout=_PEER_SECONDS)
