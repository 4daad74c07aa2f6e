"""Small random positions, a search too simple to be wrong, and real engines as judges."""

import json
import random
from contextlib import suppress

import pytest

from agentarena.core.engine import EngineNotFoundError, EngineOptions
from agentarena.core.errors import InvalidPositionError
from agentarena.core.game import Position
from agentarena.core.plugins import engine_class, load_game
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.system.stopping import run_blocking
from tests.cli.in_process import arena
from tests.support.needs import missing

XIANGQI, CHESS = load_game("xiangqi"), load_game("chess")
BOTH_GAMES = pytest.mark.parametrize("game", [XIANGQI, CHESS], ids=lambda game: game.name)

LADDER = "7k/8/8/8/8/8/R7/1R4K1 w - - 0 1"
"""Either rook goes to the seventh rank, and the other mates."""


def prove(*arguments, status=0):
    done = arena("prove", *arguments, "--format", "json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def wins_with(board, move, plies):
    attacker = board.turn
    board.push(move)
    if outcome := board.outcome():
        wins = outcome.winner == attacker
    else:
        wins = plies > 1 and all(_wins_after(board, r, plies - 2) for r in board.legal_moves())
    board.pop()
    return wins


def _wins_after(board, reply, plies):
    board.push(reply)
    wins = any(wins_with(board, move, plies) for move in board.legal_moves())
    board.pop()
    return wins


def brute_force(board, max_plies):
    """The distance to mate and every move that keeps it, or None and no moves."""
    for plies in range(1, max_plies + 1, 2):
        if moves := [move for move in board.legal_moves() if wins_with(board, move, plies)]:
            return plies, sorted(moves)
    return None, []


def small_positions(game, count, side="w"):
    """The first side has two or three attackers, and the second little beside its king."""
    dice, found = random.Random(7), []
    while len(found) < count:
        with suppress(InvalidPositionError):
            fen = f"{_scatter(game, dice)} {side} - - 0 1"
            if not game.board(fen).outcome():
                found.append(fen)
    return found


def _scatter(game, dice):
    if game is XIANGQI:
        rows = [["1"] * 9 for _ in range(10)]
        for piece in dice.choices("RCNNPP", k=dice.randint(2, 3)) + dice.choices("ncp", k=1):
            rows[dice.randrange(5)][dice.randrange(1, 8)] = piece
        rows[dice.randrange(3)][dice.randrange(3, 6)] = "k"
        rows[9][dice.randrange(3, 6)] = "K"
    else:
        rows = [["1"] * 8 for _ in range(8)]
        for piece in dice.choices("QRRBNP", k=dice.randint(2, 3)) + dice.choices("nbp", k=1):
            rows[dice.randrange(1, 7)][dice.randrange(8)] = piece
        rows[0][dice.randrange(8)] = "k"
        rows[dice.randrange(2, 4)][dice.randrange(8)] = "K"
    text = "/".join("".join(row) for row in rows)
    for run in range(9, 1, -1):
        text = text.replace("1" * run, str(run))
    return text


def find_judge(game, depth):
    name = "fairy-stockfish" if game is XIANGQI else "stockfish"
    try:
        return engine_class(name)(game, EngineOptions(depth=depth, hash_mb=16))
    except EngineNotFoundError:
        missing(name)


def judged_distances(game, fens, plies):
    """By Stockfish or Fairy-Stockfish. Both prune, so a miss of `plies` is searched deeper."""
    quick, deep = find_judge(game, depth=20), find_judge(game, depth=30)

    async def distance(searchers, fen):
        for searcher in searchers:
            moves = (await searcher.search(Position(fen))).score.mate
            if (found := moves and 2 * moves - 1) and found <= plies:
                break
        return found

    async def judge():
        async with EnginePool() as pool:
            searchers = [await PooledEngine.open(pool, game, each, 300) for each in (quick, deep)]
            return [await distance(searchers, fen) for fen in fens]

    return run_blocking(judge)
