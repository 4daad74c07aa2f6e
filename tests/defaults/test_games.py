"""Under default settings, a match pays for winning, and no two of its games are the same."""

import pytest

from agentarena import UserError, load_config, make_env, replay, run_suite
from agentarena.core.cases import Case
from agentarena.tasks.setup import case_set
from tests.engine_pool.helpers import installed
from tests.support.chat_server import chat_server
from tests.support.running import MATE_IN_TWO, fenced, records_in
from tests.tasks.match.helpers import first_legal, tagged
from tests.tasks.position.helpers import BACK_RANK, ByPrompt, listed_moves


def test_a_match_pays_for_the_result_and_nothing_for_its_length():
    def earned(reply):
        episode = env.reset(Case("won", BACK_RANK))
        while not episode.done:
            episode.step(reply(episode.messages))
        return episode.rewards

    def stall(sent):
        return tagged(next(move for move in listed_moves(sent) if not move.startswith("a1")))

    match = {"opponents": ["random"], "max_plies": 8}
    with make_env(load_config({"task": "match", "match": match})) as env:
        assert earned(lambda _: tagged("a1a8")) == {"reward": 1}
        assert earned(stall) == {"reward": 0.5}
        assert earned(lambda _: tagged("resign")) == {"reward": 0}


def test_a_deterministic_agent_meets_twenty_distinct_games_of_xiangqi(tmp_path):
    installed("fairy-stockfish")
    keys = {"task": "match", "game": "xiangqi", "match": {"judge": "off", "max_plies": 2}}
    config = load_config(keys, {"cases.limit": 20, "run.output_dir": tmp_path})
    run_suite(config, agent=ByPrompt(lambda sent: first_legal(sent[-1]["content"])))
    games = {
        (r["case"]["opponent"], r["side"], r["case"]["fen"], *r["moves"])
        for r in records_in(tmp_path)
    }
    assert len(games) == 20
    assert all(result.ok for result in replay(tmp_path))


@pytest.mark.parametrize(("games", "starts"), [(2, 1), (6, 3)])
def test_a_pairing_has_an_opening_for_each_further_pair_of_games(tmp_path, games, starts):
    models = [{"name": name, "provider": "solver", "depth": 1} for name in "ab"]
    keys = {"task": "tournament", "models": models, "match": {"max_plies": 2}}
    run_suite(
        load_config(keys, {"tournament.games_per_pairing": games, "run.output_dir": tmp_path})
    )
    assert len({record["case"]["fen"] for record in records_in(tmp_path)}) == starts
    assert all(result.ok for result in replay(tmp_path))


def test_the_challenges_own_match_keeps_the_usual_start():
    assert len({case.fen for case in case_set(load_config({"task": "match"})).chosen}) == 1


def test_the_papers_protocol_needs_pikafish_unless_a_defender_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("PIKAFISH_PATH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with chat_server(lambda _: fenced("resign")) as server:
        keys = {"protocol": "paper", "model": {"name": "m", "base_url": server.url}}
        keys |= {"cases": {"ids": MATE_IN_TWO}, "run": {"trials": 1, "output_dir": tmp_path}}
        with pytest.raises(UserError, match=r"(?is)pikafish.*name another --defender"):
            run_suite(load_config(keys))
        assert not server.requests
        assert run_suite(load_config(keys, {"defender": "solver"})).trials_played == 1
        # The folder remembers the defender that was named.
        assert run_suite(load_config(keys, {"run.trials": 2})).trials_played == 1
