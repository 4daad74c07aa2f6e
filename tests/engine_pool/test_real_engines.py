"""The installed Stockfish and Fairy-Stockfish."""

import hashlib
import json

import pytest
from agentarena_uci import UciEngine

from agentarena import load_config, replay, run_suite
from agentarena.core.engine import Answer, EngineOptions
from agentarena.core.errors import UserError
from agentarena.core.game import Position
from agentarena.core.plugins import engine_class
from agentarena.core.scoresheets import Score
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.system.paths import cache_folder
from tests.engine_pool.helpers import CASES, CHESS, GAME_OF, REFUSED, XIANGQI, installed, opened
from tests.support.chat_server import chat_server
from tests.support.running import fenced, records_in

BOTH = ["stockfish", "fairy-stockfish"]
MATE_IN_TWO = "r5k1/5ppp/8/8/8/8/3R1PPP/3R2K1 w - - 0 1"


def openings(game, count):
    moves = game.board(game.start_fen).legal_moves()[:count]
    return [Position(game.start_fen, (move,)) for move in moves]


async def test_stockfish_gives_a_move_and_an_evaluation(pool):
    engine = await opened(pool, "stockfish", depth=8)
    expected = {
        Position(MATE_IN_TWO): Answer("d2d8", Score(mate=2)),
        Position(MATE_IN_TWO, ("d2d8",)): Answer("a8d8", Score(mate=-1)),
        Position(MATE_IN_TWO, ("d2d8", "a8d8", "d1d8")): Answer(None, Score(mate=0)),
        Position("7k/5Q2/8/8/8/8/8/K7 b - - 0 1"): Answer(None, Score(centipawns=0)),
        Position("7k/8/8/8/8/8/8/KN6 w - - 0 1"): Answer(None, Score(centipawns=0)),
    }
    assert {position: await engine.search(position) for position in expected} == expected
    a_queen_down = await engine.search(Position(CHESS.start_fen.replace("BQK", "B1K")))
    assert a_queen_down.score.centipawns < -300


async def test_fairy_stockfishs_ranks_are_translated(pool):
    engine = await opened(pool, "fairy-stockfish", depth=10)
    for case in map(CASES.get, REFUSED):
        answer = await engine.search(Position(case.fen))
        assert answer == Answer(case.first_move, Score(mate=(case.mate_plies + 1) // 2))
    stalemated = Position("3k5/4P4/9/9/9/9/9/9/9/4K4 b - - 0 1")
    assert await engine.search(stalemated) == Answer(None, Score(mate=0))


async def test_fairy_stockfish_defends_every_case_with_a_legal_move(pool):
    engine = await opened(pool, "fairy-stockfish", depth=3, hash_mb=1)
    for case in CASES.values():
        position = Position(case.fen, (case.first_move,))
        assert (await engine.search(position)).move in position.board(XIANGQI).legal_moves()


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("limit", [{"depth": 7}, {"nodes": 3000}])
async def test_an_answer_does_not_depend_on_earlier_searches(pool, name, limit):
    engine, positions = await opened(pool, name, **limit), openings(GAME_OF[name], 6)
    forwards = [await engine.search(at, cached=False) for at in positions]
    backwards = [await engine.search(at, cached=False) for at in reversed(positions)]
    assert forwards == backwards[::-1]
    assert engine.identity.options == {**limit, "threads": 1, "hash_mb": 16}


async def test_a_weakened_stockfish_is_asked_every_time(pool):
    engine = await opened(pool, "stockfish", depth=1, options={"Skill Level": "0"})
    assert len({(await engine.search(Position(CHESS.start_fen))).move for _ in range(40)}) > 1
    assert engine.identity.options["options.Skill Level"] == "0"


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("stockfish", {"options": {"Skil Level": "0"}}, "did you mean 'Skill Level'"),
        ("stockfish", {"options": {"Skill Level": "21"}}, "from 0 to 20"),
        ("stockfish", {"nnue": __file__}, "cannot load its network"),
        ("fairy-stockfish", {"options": {"Ponder": "yes"}}, "true or false"),
        ("fairy-stockfish", {"hash_mb": 10**9}, "Hash cannot be"),
    ],
)
async def test_a_setting_that_would_not_be_in_force_is_an_error(pool, name, options, cause):
    with pytest.raises(UserError, match=cause):
        await opened(pool, name, **options)


@pytest.mark.parametrize(
    ("backend", "game", "program", "cause"),
    [
        ("stockfish", CHESS, "fairy-stockfish", "so it is not stockfish"),
        ("fairy-stockfish", XIANGQI, "stockfish", "so it is not fairy-stockfish"),
        ("uci", XIANGQI, "fairy-stockfish", "counts ranks from 1"),
    ],
)
async def test_a_program_must_be_the_one_that_the_record_names(pool, backend, game, program, cause):
    engine = engine_class(backend)(game, EngineOptions(installed(program).command[0]))
    with pytest.raises(UserError, match=cause):
        await PooledEngine.open(pool, game, engine, 600)


async def test_a_profile_of_a_few_lines_is_a_working_engine(pool, monkeypatch):
    class Profile(UciEngine):
        name = "mine"
        games = ("chess",)
        id_prefix = "Fairy"
        path_variable = "MINE_PATH"

    monkeypatch.setenv("MINE_PATH", installed("fairy-stockfish").command[0])
    engine = await PooledEngine.open(pool, CHESS, Profile(CHESS, EngineOptions(hash_mb=1)), 600)
    assert (await engine.search(Position(MATE_IN_TWO))).move == "d2d8"


async def test_uci_drives_any_other_engine(pool):
    options = EngineOptions(installed("fairy-stockfish").command[0], depth=6, hash_mb=1)
    engine = await PooledEngine.open(pool, CHESS, engine_class("uci")(CHESS, options), 600)
    assert await engine.search(Position(MATE_IN_TWO)) == Answer("d2d8", Score(mate=2))
    assert engine.identity.name.startswith("Fairy-Stockfish")


@pytest.mark.parametrize(
    ("name", "trials"),
    [("stockfish", 2), *(pytest.param(n, 20, marks=pytest.mark.opt_in) for n in BOTH)],
)
def test_the_same_moves_with_1_worker_or_100_and_the_cache_cold_or_warm(
    name, trials, tmp_path, monkeypatch
):
    game, _ = GAME_OF[name], installed(name)
    cases = tmp_path / "cases.fen"
    cases.write_text("\n".join(at.board(game).fen() for at in openings(game, 5)))

    def moves(workers, cache, output):
        monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path / cache))
        config = {
            "game": game.name,
            "model": "random",
            "defender": {"backend": name, "depth": 4, "hash_mb": 1},
            "cases": {"path": cases},
            "budgets": {"max_turns": 4},
            "run": {"trials": trials, "workers": workers, "output_dir": tmp_path / output},
        }
        run_suite(load_config(config))
        return {(r["case"]["id"], r["trial"]): r["moves"] for r in records_in(tmp_path / output)}

    def cache_entries():
        return {path: path.stat().st_mtime_ns for path in cache_folder().glob("*/*/*")}

    alone = moves(1, "first", "alone")
    assert len(alone) == 5 * trials
    assert moves(100, "second", "cold") == alone
    filled = cache_entries()
    assert moves(100, "second", "warm") == alone
    assert cache_entries() == filled != {}


@pytest.mark.parametrize(
    "model",
    [
        {"name": "Stockfish"},
        {"name": "label", "provider": "engine", "model": "stockfish"},
        {"name": "label", "provider": "engine"},
    ],
)
def test_an_engine_as_the_agent(tmp_path, model):
    binary = installed("stockfish").files["binary"]
    config = {
        "game": "chess",
        "model": {**model, "depth": 6, "hash_mb": 1},
        "defender": {"backend": "solver"},
        "run": {"trials": 1, "output_dir": tmp_path},
    }
    assert run_suite(load_config(config), cases=[{"fen": MATE_IN_TWO}]).passes == 1
    (record,) = records_in(tmp_path)
    assert record["moves"] == ["d2d8", "a8d8", "d1d8"]
    assert record["messages"][2]["served_provider"] == "stockfish"
    assert hashlib.sha256(binary.read_bytes()).hexdigest() in json.dumps(record["settings"])
    assert [result.ok for result in replay(tmp_path)] == [True]


def test_a_served_model_may_share_an_engines_name(tmp_path):
    with chat_server(lambda request: fenced("resign")) as server:
        config = {
            "model": {"name": "stockfish", "base_url": server.url},
            "defender": "solver",
            "cases": {"limit": 1},
            "run": {"trials": 1, "output_dir": tmp_path},
        }
        run_suite(load_config(config))
    assert [request["model"] for request in server.requests] == ["stockfish"]
