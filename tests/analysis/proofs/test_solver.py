import json
import os

import pytest
from agentarena_solver.choice import choose

from agentarena.core.game import Position
from tests.analysis.proofs.helpers import (
    BOTH_GAMES,
    XIANGQI,
    brute_force,
    find_judge,
    small_positions,
    wins_with,
)
from tests.cli.in_process import arena
from tests.support.running import MATE_IN_TWO, records_in
from tests.support.running import arena as arena_process

NODES = 20_000
MATE_IN_FOUR = "xq_shi_qing_ya_qu_459"


@BOTH_GAMES
@pytest.mark.parametrize("count", [24, pytest.param(60, marks=pytest.mark.opt_in)])
def test_it_mates_when_it_can(game, count):
    mates = 0
    for fen in small_positions(game, count):
        distance, _ = brute_force(game.board(fen), 3)
        answer = choose(game, game.board(fen), 3, NODES)
        if distance:
            mates += 1
            assert answer.score.mate > 0, fen
            # It takes a mate by checks alone before it looks for a sooner, quiet one.
            assert wins_with(game.board(fen), answer.move, 3), fen
        else:
            assert answer.score is None or answer.score.mate < 0, fen
    assert mates >= count // 6


@BOTH_GAMES
@pytest.mark.parametrize("count", [12, pytest.param(30, marks=pytest.mark.opt_in)])
def test_it_holds_out_longest(game, count):
    real_choices = 0
    for fen in small_positions(game, count, side="b"):
        board, lasts = game.board(fen), {}
        for move in board.legal_moves():
            board.push(move)
            lasts[move] = brute_force(board, 3)[0] or 99
            board.pop()
        assert lasts[choose(game, board, 3, NODES).move] == max(lasts.values()), fen
        real_choices += len(set(lasts.values())) > 1
    assert real_choices >= count // 6


def test_it_stops_checking_before_that_loses():
    fen = "4k4/R8/9/9/9/9/9/1r7/2r6/3K5 w"
    checks = ("a8a9", "e9e8", "a9a8", "e8e9") * 2
    repeated = Position(fen, checks[:-2]).board(XIANGQI)
    assert choose(XIANGQI, XIANGQI.board(repeated.fen()), 5, NODES).move == "a9a8"
    assert Position(fen, checks).board(XIANGQI).outcome().winner == "black"
    assert choose(XIANGQI, repeated, 5, NODES).move != "a9a8"


def test_its_games_repeat_exactly(tmp_path):
    def games(name, hash_seed):
        folder = tmp_path / name
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "ARENA_CACHE_DIR": f"{folder}-cache"}
        run_solver(folder, "solver", "--case", MATE_IN_FOUR, env=env)
        return {record["case"]["id"]: record["moves"] for record in records_in(folder)}

    first = games("first", "1")
    assert len(first[MATE_IN_FOUR]) > 3
    assert games("second", "2") == first


def run_solver(folder, defender, *arguments, **options):
    flags = ["--model", "solver", "--trials", 1, "--defender", defender, "--format", "json"]
    run = arena_process if options else arena
    done = run("run", *flags, "-o", folder, *arguments, **options)
    assert done.returncode == 0, done.stderr
    [row] = json.loads(done.stdout)["rows"]
    return row


@pytest.mark.parametrize("defender", ["solver", "fairy-stockfish"])
@pytest.mark.parametrize("count", [1, pytest.param(119, marks=pytest.mark.opt_in)])
def test_the_solver_agent_wins_every_endgame(tmp_path, defender, count):
    if defender != "solver":
        find_judge(XIANGQI, depth=1)
    row = run_solver(tmp_path, defender, *(["--case", MATE_IN_TWO] if count == 1 else []))
    assert (row["solved"], row["n_cases"]) == (count, count)
