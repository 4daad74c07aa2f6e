"""Playing, judging and scoring positions."""

import json
import random
from pathlib import Path

import pytest
from agentarena_uci.client import UciEngine

from agentarena import make_env, replay, run_suite, score
from agentarena.cli import app
from agentarena.core.engine import Line
from agentarena.core.errors import EngineError, UserError
from agentarena.core.scoresheets import Score
from agentarena.running.jobs.judge import rank_among
from tests.engine_pool.helpers import installed
from tests.tasks.match.helpers import tagged
from tests.tasks.position.helpers import (
    BACK_RANK,
    FREE_QUEEN,
    ByPrompt,
    as_pgn,
    listed_moves,
    position_config,
    random_games,
)


@pytest.fixture(autouse=True)
def _stockfish():
    installed("stockfish")


@pytest.fixture
def searches(monkeypatch):
    """The positions that an engine is really asked to search."""
    asked, go = [], UciEngine._go

    async def counted(self, channel, fen, limit):
        asked.append(fen)
        await go(self, channel, fen, limit)

    monkeypatch.setattr(UciEngine, "_go", counted)
    return asked


def erratic(messages):
    rng = random.Random(json.dumps(messages))
    move = rng.choice(listed_moves(messages))
    return rng.choice([tagged(move)] * 3 + [f"<uci_move>{move}</uci_move>", tagged("a1a1"), "Hm."])


def test_each_kind_of_reply_earns_what_the_docs_say():
    weights = {"rewards": {"legal": 1, "improvement": 2, "top_k": 3, "format": 0.5, "outcome": 4}}
    cases = [{"id": "mate", "fen": BACK_RANK}, {"id": "queen", "fen": FREE_QUEEN}]
    with make_env(position_config(None, weights), cases=cases) as env:
        mate = env.reset("mate").step(tagged("a1a8"))
        assert (mate.reward, mate.done, mate.ending, mate.rank) == (10.5, True, "checkmate", 1)
        assert set(mate.rewards.values()) == {10.5, 1}

        best, blunder = (env.reset("queen").step(tagged(move)) for move in ("c3d5", "c3e4"))
        assert (best.happened, best.move, best.rank, best.ending) == ("moved", "c3d5", 1, "moved")
        assert (blunder.best_move, best.rewards["outcome_reward"]) == ("c3d5", 0)
        assert best.loss < 200 < 900 < blunder.loss
        assert best.reward == pytest.approx(1 + 2 * (1 - best.loss / 1000) + 3 + 0.5)

        for reply, happened, earned in [
            (tagged("c3c4"), "illegal", 0.5),
            (tagged("Nxd5"), "malformed", 0),
            (tagged("resign"), "resigned", 0),
            ("c3d5", "no_command", 0),
        ]:
            step = env.reset("queen").step(reply)
            assert (step.happened, step.reward, step.done, step.loss) == (
                happened,
                earned,
                True,
                None,
            )


def test_moves_of_equal_worth_share_a_rank_and_any_mate_is_the_best():
    lines = [Line((move,), Score(centipawns=n)) for move, n in zip("abc", (9, 9, 1), strict=True)]
    assert [rank_among(lines, move) for move in "abcd"] == [1, 1, 3, None]
    two_mates = [{"fen": "6k1/5ppp/8/8/8/8/8/RR2K3 w - - 0 1"}]
    with make_env(position_config(None, {"rewards.k": 1}), cases=two_mates) as env:
        assert [env.reset().step(tagged(move)).reward for move in ("a1a8", "b1b8")] == [3, 3]


def test_a_group_of_replies_costs_a_search_for_each_distinct_move_and_one_more(searches):
    with make_env(position_config(), cases=[{"fen": FREE_QUEEN}]) as env:
        searches.clear()
        for move in ["c3d5", "c3e4", "a2a3", "h1h8"] * 4:
            env.reset().step(tagged(move))
    assert len(searches) == 3 + 1


@pytest.mark.parametrize("game", ["chess", pytest.param("xiangqi", marks=pytest.mark.opt_in)])
def test_a_reward_in_training_is_the_score_of_the_same_reply_in_a_run(saved, monkeypatch, game):
    installed("fairy-stockfish")
    keys = {"game": game, "rewards.format": 0.5, "observation.legal_moves": "shuffled"}
    config = position_config(
        saved(as_pgn(random_games(4, game=game), game)), keys, count=12, split="all"
    )
    steps = {}
    with make_env(config) as env:
        for case in env.cases:
            episode = env.reset(case)
            steps[case.id] = episode.step(erratic(episode.messages))
    monkeypatch.setenv("ARENA_CACHE_DIR", "another-cache")
    assert run_suite(config, agent=ByPrompt(erratic)).finished

    monkeypatch.setattr(UciEngine, "__init__", None)  # Nothing below may need an engine.
    for case_id, step in steps.items():
        [row] = score(list(Path("runs").rglob(f"{case_id}.1.json"))).rows
        assert (row.reward, row.rewards) == (step.reward, step.rewards)
    [row], moved = score("runs").rows, [step for step in steps.values() if step.loss is not None]
    assert 0 < len(moved) < row.positions == 12
    assert row.legal_rate == len(moved) / 12
    assert row.best_move_rate == sum(step.rank == 1 for step in moved) / 12
    assert row.top_k_rate == sum(step.rank is not None for step in moved) / 12
    assert row.acpl == pytest.approx((sum(s.loss for s in moved) + 2000 * (12 - len(moved))) / 12)
    assert row.reward_95ci[0] < row.reward < row.reward_95ci[1]
    assert [result.ok for result in replay("runs")] == [True] * 12


def test_a_judge_that_fails_costs_no_reply_and_the_next_run_only_judges(monkeypatch):
    config, agent = position_config(count=5), ByPrompt(lambda sent: tagged(listed_moves(sent)[0]))

    async def broken(*_):
        raise EngineError("it is broken")

    with monkeypatch.context() as patch:
        patch.setattr(UciEngine, "top_lines", broken)
        assert len(run_suite(config, agent=agent).unjudged) == 5
    [row] = score("runs").rows
    assert (row.legal_rate, row.unjudged_trials, row.acpl, row.reward) == (1, 5, None, None)
    assert run_suite(config, agent=agent).finished
    assert (score("runs").rows[0].unjudged_trials, agent.calls) == (0, 5)


@pytest.mark.opt_in
def test_damaged_marks_are_made_again_and_another_judge_has_a_row_of_its_own():
    config, agent = position_config(count=5), ByPrompt(lambda sent: tagged(listed_moves(sent)[0]))
    run_suite(config, agent=agent)
    [whole] = score("runs").rows
    marks = next(Path("runs").rglob("*.judgement"))
    marks.write_text(marks.read_text().replace('"before":', '"before":1'))
    scores = score("runs")
    assert list(scores.damaged) == [str(marks)]
    assert (scores.rows[0].unjudged_trials, scores.rows[0].best_move_rate) == (1, None)
    assert run_suite(config, agent=agent).finished
    assert score("runs").rows == [whole]

    run_suite(position_config(count=5, judge={"depth": 2}), agent=agent)
    assert [row.judge.depth for row in score("runs").rows] == [4, 2]
    assert agent.calls == 5


def test_the_table_shows_the_figures_and_a_merely_legal_move_is_not_exported(capsys):
    run_suite(position_config(None, {"model": "random"}, count=4, split="test"))
    app(["score", "runs"], standalone_mode=False)
    [row], table = score("runs").rows, capsys.readouterr().out
    assert f"{row.acpl:.1f} (" in table
    assert f"{row.reward:.3f}" in table
    assert "test split" in table
    assert app(["export", "runs", "--to", "sft", "-o", "x.jsonl"], standalone_mode=False) == 1
    app(["export", "runs", "--to", "pgn", "-o", "x.pgn"], standalone_mode=False)
    assert Path("x.pgn").read_text("utf-8").count('[Result "*"]') == 4 - row.endings.get(
        "checkmate", 0
    )


def test_rewards_that_need_no_judge_start_no_engine_and_the_others_need_theirs(searches):
    no_engine = {"rewards": {"improvement": 0, "top_k": 0}}
    with make_env(position_config(None, no_engine), cases=[{"fen": BACK_RANK}]) as env:
        assert env.reset().step(tagged("a1a2")).reward == 1
    assert not searches
    with pytest.raises(UserError, match=r"positions\.judge is off"):
        make_env(position_config(judge=False))


def test_the_history_of_a_given_case_must_lead_to_it():
    case = {"fen": BACK_RANK, "lead_in": {"fen": FREE_QUEEN, "moves": ["c3d5"]}}
    with pytest.raises(UserError, match="does not lead to its position"):
        make_env(position_config(), cases=[case])
