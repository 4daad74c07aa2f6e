"""Steps of the training environment: a reply in, and the next message out."""

from typing import Any

from benchmarks.figures import Figure, rate
from benchmarks.games import NO_SEARCH, rehearse
from benchmarks.measuring import Bench, check, mean_cpu
from benchmarks.peer import ListedDefender

_GAMES, _PLIES = 6, 40


def measure(bench: Bench) -> list[Figure]:
    games = bench.ours(rehearse, bench.scaled(_GAMES), _PLIES)
    sides = bench.ours(ours, games, bench.seconds), bench.theirs(theirs, games, bench.seconds)
    for side in filter(None, sides):
        check(side["result"] == [game["moves"] for game in games], "other games were played")
    steps = sum(len(game["replies"]) for game in games)
    rates = (side and steps / side["cpu"] for side in sides)
    return [rate("`make_env`, sighted", "steps a CPU second", *rates).times(100)]


def ours(games: list[Any], seconds: float) -> Any:
    from agentarena import load_config, make_env

    def play(game: dict[str, Any]) -> list[str]:
        episode = env.reset(game["case"])
        for reply in game["replies"]:
            episode.step(reply)
        return episode.record["moves"]

    keys = {"mode": "sighted", "defender": NO_SEARCH, "cases": {"split": "main"}}
    with make_env(load_config(keys)) as env:
        play(games[0])
        return mean_cpu(lambda: list(map(play, games)), seconds)


def theirs(games: list[Any], seconds: float) -> Any:
    """It has no such environment. The nearest thing is a trial with a scripted agent."""
    from xiangqibench import get_mode, load_cases
    from xiangqibench.llm.base import ScriptedAgent
    from xiangqibench.runner import play_trial

    cases = {case.id: case for case in load_cases()}

    def play(game: dict[str, Any]) -> list[str]:
        players = ScriptedAgent(game["replies"]), ListedDefender(game["moves"])
        return play_trial(cases[game["case"]], get_mode("sighted"), *players)[1]["moves"]

    play(games[0])
    return mean_cpu(lambda: list(map(play, games)), seconds)
