"""Fairy-Stockfish plays on in silence without a network that is not named for the game."""

import os

import pytest

from agentarena import UserError, run_suite
from tests.engine_pool.helpers import fairy_with_network
from tests.support.running import Scripted, quick_config, records_in
from tests.tasks.match.helpers import match_config


def defended(tmp_path, network, **keys):
    defender = {"backend": "fairy-stockfish", **fairy_with_network(tmp_path, network)}
    return quick_config(tmp_path / "runs", {"defender": defender, **keys})


def test_a_network_that_is_named_for_the_game_is_taken(tmp_path):
    assert run_suite(defended(tmp_path, "xiangqi-83f16c17fe26.nnue"), agent=Scripted()).finished
    [record] = records_in(tmp_path / "runs")
    assert "network" in record["settings"]["defender"]["sha256"]


@pytest.mark.parametrize(
    "network", ["best.nnue", "Xiangqi.nnue", "xiangqi/a.nnue", f"a{os.pathsep}b/xiangqi.nnue"]
)
def test_any_other_is_refused_before_a_call(tmp_path, network):
    with pytest.raises(UserError, match=r"ignores the network .* starts with 'xiangqi'"):
        run_suite(defended(tmp_path, network), agent=Scripted())
    assert not list(tmp_path.glob("runs/**/*.j*"))


@pytest.mark.parametrize("role", ["model", "opponent", "judge"])
def test_it_is_refused_in_every_role(tmp_path, role):
    files = fairy_with_network(tmp_path, "best.nnue")
    engine, keys = {"engine": "fairy-stockfish", **files}, {"game": "xiangqi", "model": "random"}
    keys |= {
        "model": {"model": {"name": "fairy-stockfish", "provider": "engine", **files}},
        "opponent": {"match.opponents": [engine]},
        "judge": {"match.judge": engine},
    }[role]
    with pytest.raises(UserError, match="ignores the network"):
        run_suite(match_config(tmp_path / "runs", keys))


def test_an_engine_that_needs_no_fallback_takes_no_fallback_depth(tmp_path):
    with pytest.raises(UserError, match="does not use fallback_depth"):
        run_suite(
            defended(tmp_path, "xiangqi.nnue", **{"defender.fallback_depth": 1}), agent=Scripted()
        )
