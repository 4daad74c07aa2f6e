"""CPU time a model call over HTTP, with the journal on and the defender left out."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.figures import Figure, cost
from benchmarks.games import NO_SEARCH, rehearse
from benchmarks.measuring import Bench, check, mean_cpu
from benchmarks.model_server import model_server
from benchmarks.peer import ListedDefender

_GAMES, _PLIES = 12, 40


def measure(bench: Bench) -> list[Figure]:
    games = bench.ours(rehearse, bench.scaled(_GAMES), _PLIES)
    calls = sum(len(game["replies"]) for game in games)
    costs, sizes = [], []
    with model_server(delay=0) as server:
        for call, side in ((bench.ours, ours), (bench.theirs, theirs)):
            timed = call(side, games, server.model, bench.folder, bench.seconds)
            costs.append(timed and 1000 * timed["cpu"] / calls)
            if timed:
                served = server.take_calls()[len(games[0]["replies"]) :]
                check(len(served) == calls * timed["rounds"], f"{len(served)} calls were made")
                stored = [json.loads(p.read_bytes()) for p in Path(timed["result"]).rglob("*.json")]
                moves = sorted(record["moves"] for record in stored)
                check(moves == sorted(game["moves"] for game in games), "other games were stored")
                sizes.append(f"{mean(request['bytes'] for request in served) / 1000:.0f} kB")
    note = f"{calls} calls; the mean request is {' and '.join(sizes)}"
    return [cost("A call over HTTP", "CPU ms", *costs, note).times(20)]


def ours(games: list[Any], model: dict[str, str], folder: str, seconds: float) -> Any:
    from agentarena import load_config, run_suite

    def play(games: list[Any]) -> str:
        run = {"trials": 1, "workers": len(games), "output_dir": tempfile.mkdtemp(dir=folder)}
        cases = {"ids": [game["case"] for game in games]}
        run_suite(load_config({"model": model, "defender": NO_SEARCH, "cases": cases, "run": run}))
        return run["output_dir"]

    play(games[:1])
    return mean_cpu(lambda: play(games), seconds)


def theirs(games: list[Any], model: dict[str, str], folder: str, seconds: float) -> Any:
    """Its `run_suite` cannot be given a defender, so this does that function's job."""
    from xiangqibench import get_mode, load_cases
    from xiangqibench.config import ModelConfig
    from xiangqibench.llm import build_agent
    from xiangqibench.runner import play_trial, write_record

    cases = {case.id: case for case in load_cases()}
    agents = {game["case"]: build_agent(ModelConfig(**model)) for game in games}

    def play(games: list[Any]) -> str:
        output = tempfile.mkdtemp(dir=folder)

        def play_one(game: dict[str, Any]) -> None:
            players = agents[game["case"]], ListedDefender(game["moves"])
            write_record(output, play_trial(cases[game["case"]], get_mode("sighted"), *players)[1])

        with ThreadPoolExecutor(len(games)) as threads:
            list(threads.map(play_one, games))
        return output

    play(games[:1])
    return mean_cpu(lambda: play(games), seconds)
