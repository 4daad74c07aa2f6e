"""The built-in defender's reply to the reference first move, with nothing cached."""

import signal
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from benchmarks.figures import Figure, cost
from benchmarks.measuring import Bench, check

_DEPTH = 5
"""The peer's default, and ours behind Pikafish."""
_SAMPLE = 9
_MOST_SECONDS = 10


def measure(bench: Bench) -> list[Figure]:
    from agentarena import load_cases
    from agentarena.core.plugins import load_game

    game, positions = load_game("xiangqi"), []
    for case in load_cases():
        board = game.board(case.fen)
        board.push(case.first_move)
        positions.append((board.fen(), board.legal_moves()))
    # Half the replies are forced, and we play those without a search. That is no comparison.
    with_choice = [position for position in positions if len(position[1]) > 1]
    count = min(bench.scaled(_SAMPLE), len(with_choice))
    sample = [with_choice[n * len(with_choice) // count] for n in range(count)]

    fens = [fen for fen, _ in sample]
    mine, deeper = bench.ours(ours, fens, _DEPTH), bench.ours(ours, fens, None)
    peer = bench.theirs(theirs, fens)
    for (_, legal), (move, _) in zip(sample * 2, mine + deeper, strict=True):
        check(move in legal, f"we answered {move}")
    for (_, legal), (move, _) in zip(sample, peer or (), strict=False):
        check(move is None or move in legal, f"the peer answered {move}")
    note = f"{count} of the {len(with_choice)} positions that leave a choice"
    if stopped := sum(move is None for move, _ in peer or ()):
        bound = ", so its figure and the ratio are lower bounds" if 2 * stopped >= count else ""
        note += f"; the peer was stopped after about {_MOST_SECONDS} s in {stopped}{bound}"
    same, default, their = (s and 1000 * median(cpu for _, cpu in s) for s in (mine, deeper, peer))
    return [
        cost(f"The built-in defender, {_DEPTH} plies", "median CPU ms", same, their, note).times(
            100
        ),
        cost("The built-in defender, at its default depth", "median CPU ms", default, None),
    ]


def ours(fens: list[str], depth: int | None) -> Any:
    from agentarena_solver import Solver
    from agentarena_solver.choice import choose

    from agentarena.core.engine import EngineOptions
    from agentarena.core.plugins import load_game

    game = load_game("xiangqi")
    settings = Solver(game, EngineOptions(depth=depth)).settings
    limits = settings["depth"], settings["nodes"]
    return [_timed(lambda fen: choose(game, game.board(fen), *limits).move, fen) for fen in fens]


def theirs(fens: list[str]) -> Any:
    from xiangqibench.defender.defender import RuleDefender

    return [_timed(lambda fen: RuleDefender("red", _DEPTH).choose(fen).move, f) for f in fens]


class _OutOfTime(BaseException):
    """Not an `Exception`, which the search might catch."""


def _timed(choose: Callable[[str], str | None], fen: str) -> tuple[str | None, float]:
    def stop(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGPROF, stop)
    # While a CPU timer is set, Linux updates the process's clock only at each tick.
    start = time.thread_time()
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    try:
        move = choose(fen)
    except _OutOfTime:
        move = None
    signal.setitimer(signal.ITIMER_PROF, 0)
    return move, time.thread_time() - start
