"""Legal-move generation. Each round sets up new boards, untimed, so nothing is remembered."""

from typing import Any

from benchmarks.figures import Figure, rate
from benchmarks.measuring import Bench, check, mean_cpu


def measure(bench: Bench) -> list[Figure]:
    from agentarena import load_cases

    fens = [case.fen for case in load_cases()]
    mine, peer = bench.ours(ours, fens, bench.seconds), bench.theirs(theirs, fens, bench.seconds)
    check(len(mine["result"]) == len(fens) and all(mine["result"]), "a position has no moves")
    check(not peer or list(map(sorted, peer["result"])) == mine["result"], "the moves differ")
    rates = (side and len(fens) / side["cpu"] for side in (mine, peer))
    return [rate("Legal moves of the 119", "positions a CPU second", *rates).times(60)]


def ours(fens: list[str], seconds: float) -> Any:
    from agentarena.core.plugins import load_game

    game = load_game("xiangqi")
    return mean_cpu(
        lambda *boards: [board.legal_moves() for board in boards],
        seconds,
        prepare=lambda: tuple(map(game.board, fens)),
    )


def theirs(fens: list[str], seconds: float) -> Any:
    from xiangqibench.rules.xiangqi_env import XiangqiEnv

    def set_up(fen: str) -> XiangqiEnv:
        board = XiangqiEnv()
        board.set_state_from_fen(fen)
        return board

    return mean_cpu(
        lambda *boards: [board.get_legal_moves() for board in boards],
        seconds,
        prepare=lambda: tuple(map(set_up, fens)),
    )
