"""What the fixed searches show of a build: its behaviour, and whether it sees who is ahead."""

import shutil

import pytest

from agentarena import UserError, load_config, run_suite
from agentarena.core.digest import digest
from agentarena.engine_pool import probe
from agentarena.engine_pool.pool import EnginePool
from agentarena.running.jobs.doctor import check_up
from agentarena.system.paths import cache_folder
from tests.engine_pool.helpers import (
    CHESS,
    START,
    XIANGQI,
    ScriptedPikafish,
    installed,
    is_alive,
    opened,
)
from tests.engine_pool.scripted_pikafish import PROBE, ZEROS
from tests.engine_pool.test_doctor import doctor_of
from tests.support.running import Scripted, quick_config
from tests.tasks.match.helpers import match_config

DEBIANS = {
    "Stockfish 15.1": "9c28d75ebd25",
    "Fairy-Stockfish 11.1 LB 64": "f780b8300af1",
}


@pytest.fixture
def measured(monkeypatch):
    """The engines that are probed, with a cache that no other test has filled."""
    (cache_folder() / "builds").unlink()
    engines, measure = [], probe._measure

    def counting(engine, *more):
        engines.append(engine)
        return measure(engine, *more)

    monkeypatch.setattr(probe, "_measure", counting)
    return engines


async def behaviour_of(open_it, *arguments, **options):
    async with EnginePool() as pool:
        return (await open_it(pool, *arguments, **options)).identity.behaviour


def test_the_fixed_positions_never_change():
    positions = [list(probe.fixed_positions(game)) for game in (CHESS, XIANGQI)]
    assert [len(set(each)) for each in positions] == [5, 5]
    assert digest(positions)[:12] == "bb428940e4dd"


@pytest.mark.parametrize("name", ["stockfish", "fairy-stockfish"])
async def test_a_real_engines_behaviour_is_what_stored_records_hold(pool, name):
    identity = (await opened(pool, name)).identity
    assert identity.behaviour
    assert identity.behaviour.startswith(DEBIANS.get(identity.name, ""))


async def test_no_setting_or_padding_changes_it_and_each_file_is_probed_once(measured, tmp_path):
    usual = await behaviour_of(opened, "stockfish")
    weak = {"depth": 2, "threads": 2, "hash_mb": 1, "options": {"Skill Level": "0"}}
    assert await behaviour_of(opened, "stockfish", **weak) == usual
    assert len(measured) == 1
    with open(shutil.copy(installed("stockfish").command[0], tmp_path), "ab") as copy:  # noqa: PTH123
        copy.write(b"built elsewhere")
    assert await behaviour_of(opened, "stockfish", engine_path=copy.name, **weak) == usual
    assert len(measured) == 2


async def test_the_name_the_network_and_the_nodes_each_count(tmp_path):
    ours, like, counting, trained = (ScriptedPikafish(tmp_path / name) for name in "abcd")
    counting.counts(10)
    trained.network.write_bytes(trained.network.read_bytes() + b" retrained")
    builds = (ours, like, counting, trained, ScriptedPikafish(tmp_path / "e", name="Pikafish 2"))
    found = [await behaviour_of(each.open) for each in builds]
    assert found[0] == found[1]
    assert len(set(found) - {None}) == 4


async def test_a_script_is_probed_once_in_each_run(pikafish, measured):
    async with EnginePool() as pool:
        before = (await pikafish.open(pool)).identity
        await pikafish.open(pool, depth=3)
        assert list(map(is_alive, pikafish.probing_pids())) == [False]
    pikafish.counts(10)
    assert await behaviour_of(pikafish.open) != before.behaviour
    assert len(measured) == 2


@pytest.mark.parametrize("nodes", ["clock", "unknown", "crash"])
async def test_an_engine_whose_counts_say_nothing_has_none_and_plays(pool, pikafish, nodes, caplog):
    pikafish.counts(nodes)
    engine = await pikafish.open(pool)
    assert engine.identity.behaviour is None
    assert (await engine.search(START)).move
    assert ("only its hash identifies it" in caplog.text) == (nodes == "crash")


async def test_like_builds_share_their_answers(pool, tmp_path):
    builds = [ScriptedPikafish(tmp_path / name) for name in "abc"]
    builds[2].counts(10)
    for each in builds:
        await (await each.open(pool)).search(START)
    assert [len(each.searches()) for each in builds] == [1, 0, 1]


@pytest.mark.parametrize("game", [CHESS, XIANGQI])
def test_each_games_position_is_a_rook_up(game):
    board = game.board(game.rook_up_fen)
    rooks = [piece.side for piece in board.pieces() if piece.kind == "rook"]
    assert (rooks.count(board.turn), len(rooks)) == (2, 3)


@pytest.mark.usefixtures("nothing_installed")
@pytest.mark.usefixtures("nothing_installed")
def test_doctor_fails_a_network_of_zeros(pikafish):
    pikafish.network.write_bytes(ZEROS)
    ran = doctor_of(pikafish)
    assert ran.exit_code == 1
    assert "[FAIL]    pikafish for xiangqi" in ran.stdout
    assert "cannot tell that it is a rook up (it says 12 centipawns)" in ran.stdout


@pytest.mark.usefixtures("nothing_installed")
async def test_doctor_fails_it_in_every_role(pikafish):
    pikafish.network.write_bytes(ZEROS)
    files = {"engine_path": pikafish.path}
    match = {"opponents": [{"engine": "pikafish", **files}], "judge": files}
    keys = {"game": "xiangqi", "model": {"name": "pikafish", **files}, "match": match}
    report = await check_up(load_config({"task": "match", **keys}), ["xiangqi"], depth=2)
    failed = [each for each in (*report.engines, *report.models) if each.status == "failed"]
    assert ["a rook up" in each.problem for each in failed] == [True] * 3


async def test_an_engine_that_likes_every_position_fails_too(pool, pikafish, monkeypatch):
    monkeypatch.setattr(probe, "_CLEAR_LEAD_CENTIPAWNS", 12)
    pikafish.network.write_bytes(ZEROS)
    with pytest.raises(UserError, match="cannot tell that it is a rook down"):
        await pikafish.open(pool)


async def test_a_game_without_such_a_position_is_not_checked(pool, pikafish, monkeypatch):
    monkeypatch.setattr(type(XIANGQI), "rook_up_fen", None)
    pikafish.network.write_bytes(ZEROS)
    assert (await pikafish.open(pool)).identity.behaviour
    assert pikafish.commands().count(PROBE) == 6


def test_it_may_neither_defend_nor_judge(pikafish, tmp_path):
    pikafish.network.write_bytes(ZEROS)
    keys = {"defender.backend": "pikafish", "defender.engine_path": pikafish.path}
    with pytest.raises(UserError, match="cannot tell that it is a rook up"):
        run_suite(quick_config(tmp_path / "runs", keys), agent=Scripted())

    keys, judge = {"game": "xiangqi", "model": "random"}, {"engine_path": pikafish.path}
    with pytest.raises(UserError, match="cannot tell that it is a rook up"):
        run_suite(match_config(tmp_path / "match", keys, judge=judge))
    assert not list(tmp_path.glob("match/**/*.j*"))
