import json
import os
from itertools import pairwise

import msgspec
import pytest

from agentarena import UserError, load_config, run_suite, score
from agentarena.analysis.scores.ladder_fit import rate_rungs
from agentarena.config.match_schema import LadderConfig
from agentarena.core.plugins import load_game
from agentarena.engine_pool.pool import EnginePool
from agentarena.running.jobs import calibrate
from agentarena.running.ladders import ladder_engine, shipped_ladder, shipped_ladders
from agentarena.system.stopping import run_blocking
from agentarena.tasks.competition_rules import whole_game
from agentarena.tasks.ladder import Pairing
from tests.engine_pool.helpers import installed
from tests.engine_pool.test_third_game import EXAMPLE, register
from tests.support.running import arena

SHIPPED = {(ladder.game, ladder.competition_rules): ladder for ladder in shipped_ladders()}
ENGINES = {"chess": "stockfish", "chess960": "stockfish", "xiangqi": "fairy-stockfish"}
# Folders remember these, and would not resume under another.
SCALES = {
    ("chess", False): "chess/Stockfish 15.1/20ac5a",
    ("chess960", False): "chess960/Stockfish 15.1/82dcef",
    ("xiangqi", False): "xiangqi/Fairy-Stockfish 11.1 LB 64/59810f",
    ("xiangqi", True): "xiangqi/Fairy-Stockfish 11.1 LB 64/f61490",
}


def engine_for(pool, game, competition_rules):
    installed(ENGINES[game])
    keys = LadderConfig(engine=ENGINES[game])
    return ladder_engine(pool, whole_game(game, None, competition_rules), keys)


@pytest.mark.parametrize("rules", SCALES, ids=str)
def test_a_shipped_ladder_follows_from_its_games_and_has_no_wide_gap(rules):
    ladder = SHIPPED[rules]
    assert ladder.scale == SCALES[rules]
    assert ladder.rungs == rate_rungs(ladder.pairings)
    assert (ladder.rungs[0].name, ladder.rungs[0].rating) == ("random", 0)
    assert max(high.rating - low.rating for low, high in pairwise(ladder.rungs)) <= 220


@pytest.mark.parametrize("rules", SCALES, ids=str)
async def test_debians_engines_find_their_ladders(rules):
    async with EnginePool() as pool:
        engine = engine_for(pool, *rules)
        if (await engine.at(1)).identity.name != SHIPPED[rules].engine:
            pytest.skip("it is not Debian's version")
        assert await shipped_ladder(engine) == SHIPPED[rules]


@pytest.mark.opt_in
@pytest.mark.parametrize("rules", SCALES, ids=str)
async def test_shipped_games_come_out_the_same_when_played_again(rules):
    async with EnginePool() as pool:
        engine = engine_for(pool, *rules)
        if not (ladder := await shipped_ladder(engine)):
            pytest.skip("no calibration ships for this build")
        [shipped] = [each for each in ladder.pairings if (each.lower, each.higher) == (0.95, 4)]
        assert await calibrate.play_pairing(engine, 0.95, 4, sum(shipped.pairs)) == shipped


def test_a_rating_is_on_the_ladder_of_its_rule(tmp_path):
    async def is_shipped():
        async with EnginePool() as pool:
            return await shipped_ladder(engine_for(pool, "xiangqi", False))

    if not run_blocking(is_shipped):
        pytest.skip("no calibration ships for this build")

    def scale(name, overrides):
        keys = {"task": "rating", "game": "xiangqi", "rating.engine": "fairy-stockfish"}
        keys |= {"model": "random", "match.max_plies": 2, "run.output_dir": tmp_path / name}
        run_suite(load_config(None, keys | {"cases.limit": 2} | overrides))
        [row] = score(tmp_path / name).rows
        return row.scale

    earlier, old_file = SCALES["xiangqi", False], tmp_path / "ladder.json"
    assert scale("new", {}) == SCALES["xiangqi", True]
    assert scale("old", {"match.competition_rules": False}) == earlier
    assert scale("old", {"cases.limit": 4}) == earlier
    old_file.write_bytes(msgspec.json.encode(SHIPPED["xiangqi", False]))
    assert scale("edition-2", {"edition": 2, "rating.calibration": old_file}) == earlier
    with pytest.raises(UserError, match=r"calibrated with match\.competition_rules: false"):
        scale("refused", {"rating.calibration": old_file})


async def test_each_rule_is_calibrated_apart_and_the_solver_knows_neither(monkeypatch):
    async def by_the_rule(engine, lower, higher, pairs):
        assert not (await engine.at(1)).engine.game.competition_rules
        return Pairing(lower, higher, (1, 0, 0, 0, 1 + engine.game.competition_rules))

    monkeypatch.setattr(calibrate, "play_pairing", by_the_rule)
    async with EnginePool() as pool:
        games = (whole_game("xiangqi", None, loses) for loses in (False, True))
        engines = [ladder_engine(pool, game, LadderConfig(engine="solver")) for game in games]
        old, new = [await calibrate.calibrate(engine) for engine in engines]
    assert (old.competition_rules, new.competition_rules, old.scale == new.scale) == (
        False,
        True,
        False,
    )


async def test_wide_gaps_are_filled_and_no_pairing_is_played_twice(monkeypatch):
    played = []

    async def by_formula(engine, lower, higher, pairs):
        played.append((lower, higher))
        lead = 1600 * (min(higher, 1) - min(lower, 1)) + 10 * (higher - lower)
        won = round(pairs / (1 + 10 ** (-lead / 400)))
        return Pairing(lower, higher, (pairs - won, 0, 0, 0, won))

    monkeypatch.setattr(calibrate, "play_pairing", by_formula)
    async with EnginePool() as pool:
        engine = ladder_engine(pool, load_game("chess"), LadderConfig(engine="solver"))
        ladder = await calibrate.calibrate(engine, 1000)
        assert await calibrate.calibrate(engine, 1000) == ladder
    assert [rung.depth for rung in ladder.rungs] == [*(n / 8 for n in range(9)), 3, 5]
    assert ladder.rungs[8].rating == pytest.approx(1610, abs=10)
    assert len(played) == len(set(played)) == len(ladder.pairings)


@pytest.mark.opt_in
def test_a_plug_in_game_gets_a_ladder_from_the_solver(tmp_path, monkeypatch):
    register(tmp_path / "site", {"tictactoe": "arena_tictactoe:TicTacToe"})
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tmp_path / "site", EXAMPLE])))
    flags, path = ["--game", "tictactoe", "--format", "json"], tmp_path / "ladder.json"
    calibrated = arena("calibrate", *flags, "--pairs", 10, "-o", path)
    assert "calibrating, pairing 1 of 11" in calibrated.stderr
    rungs = json.loads(calibrated.stdout)
    foot, top = (next(r for r in rungs if r["rung"] == name) for name in ("random", "depth-5"))
    assert foot["rating_95ci"] == [0, 0]
    assert 0 < top["rating_95ci"][0] < top["rating"]

    flags += ["--set", f"rating.calibration={path}", "--set", "rating.margin=150"]
    ran = arena("run", "--task", "rating", "--model", "random", *flags, "-o", tmp_path / "runs")
    [row] = json.loads(ran.stdout)["rows"]
    assert row["scale"] == foot["scale"]
    assert row["rating_95ci"][0] < 0 < row["rating_95ci"][1]
