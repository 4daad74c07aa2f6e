import gzip
import json
import shutil
from statistics import fmean

import chess
import chess.engine
import pytest

from agentarena import UserError, arun_suite, run_suite, score
from agentarena.config.match_schema import JudgeConfig
from agentarena.core.centipawns import acpl, losses
from agentarena.core.errors import EngineError
from agentarena.core.game import Position
from agentarena.core.scoresheets import Score
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.running.jobs.judge import Judge
from tests.engine_pool.helpers import CHESS, installed
from tests.support.running import arena, records_in
from tests.tasks.match.helpers import InTurn, judge, match_config, stockfish, tagged

TWO_GAMES = [{"engine": "random", "games": 2}]


def test_the_formula():
    scores = [Score(30), Score(20), Score(1500), Score(mate=-3), Score(mate=2), Score(mate=0)]
    assert losses(scores) == [50, 1020, 3, 1, 0]
    assert acpl([50, 10], resigned=False) == 30
    assert acpl([50, 30], resigned=True) == 360
    assert (acpl([], resigned=True), acpl([], resigned=False)) == (1000, None)


def test_acpl_is_what_python_chess_and_stockfish_give_on_their_own(tmp_path):
    agent = InTurn(tagged("f2f3"), tagged("g2g4"), tagged("resign"))
    run_suite(match_config(tmp_path, opponents=TWO_GAMES, max_plies=9, judge=judge(5)), agent=agent)
    by_game = []
    with chess.engine.SimpleEngine.popen_uci(installed("stockfish").command) as engine:

        def value(board, side):
            info = engine.analyse(
                chess.Board(board.fen()), chess.engine.Limit(depth=5), game=object()
            )
            return max(-1000, min(1000, info["score"].pov(side).score(mate_score=1000)))

        for record in records_in(tmp_path):
            board, side, lost = chess.Board(), record["side"] == "white", []
            for move in record["moves"]:
                before, is_own = value(board, side), board.turn == side
                board.push_uci(move)
                lost += [max(0, before - value(board, side))] * is_own
            by_game.append((lost, [1000] * (record["result"]["reason"] == "resignation")))
    [row] = score(tmp_path).rows
    assert [penalty for _, penalty in by_game] == [[1000], []]
    assert row.acpl == pytest.approx(fmean(fmean(lost + penalty) for lost, penalty in by_game))
    assert row.acpl_without_penalty == pytest.approx(fmean(fmean(lost) for lost, _ in by_game))


async def test_judgements_are_the_same_whatever_the_engines_order_or_cache(tmp_path, monkeypatch):
    installed("stockfish")
    lines = [
        "e2e4 e7e5 g1f3 b8c6 f1c4 g8f6 f3g5",
        "g1f3 b8c6 e2e4 e7e5 f1c4",
        "f2f3 e7e5 g2g4 d8h4",
    ]
    games = [Position(CHESS.start_fen, tuple(line.split())) for line in lines]

    async def judged(cores, cache, order):
        monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path / cache))
        async with EnginePool(cores=cores) as pool:
            opened = await Judge.open(pool, CHESS, JudgeConfig(**judge(8)))
            return {game: await opened.judge(game) for game in order}

    first = await judged(1, "a", games)
    assert await judged(2, "b", games[::-1]) == first
    assert await judged(2, "a", games[::-1]) == first
    assert first[games[2]].scores[-2:] == [Score(mate=1), Score(mate=0)]


async def test_a_draw_by_the_rules_scores_nothing_whatever_the_material():
    installed("stockfish")
    fivefold = Position("6k1/8/8/8/8/8/8/QK6 w - - 0 1", ("a1b2", "g8h7", "b2a1", "h7g8") * 4)
    async with EnginePool() as pool:
        opened = await Judge.open(pool, CHESS, JudgeConfig(**judge(2)))
        *earlier, last = (await opened.judge(fivefold)).scores
    assert (Score(0) in earlier, last) == (False, Score(0))


def test_games_are_judged_again_without_being_played_again(tmp_path):
    agent = InTurn()
    run_suite(match_config(tmp_path, opponents=TWO_GAMES, judge=judge(2)), agent=agent)
    calls, stored = len(agent.sent), records_in(tmp_path)
    assert run_suite(
        match_config(tmp_path, opponents=TWO_GAMES, judge=judge(4)), agent=agent
    ).finished
    assert (len(agent.sent), records_in(tmp_path)) == (calls, stored)
    deep, shallow = score(tmp_path).rows
    assert (deep.judge.depth, shallow.judge.depth, deep.acpl != shallow.acpl) == (4, 2, True)

    # `score` needs no engine, and a judgement that is changed or missing gives no figure.
    one, other = sorted(tmp_path.rglob(f"*.{deep.judge.key}.judgement"))
    one.write_text(one.read_text().replace('"centipawns":', '"centipawns":-', 1).replace("--", ""))
    done = arena("score", tmp_path, "--format", "json", env={"STOCKFISH_PATH": "/absent"})
    rows = json.loads(done.stdout)["rows"]
    assert [(row["acpl"], row["unjudged_games"]) for row in rows] == [(None, 1), (shallow.acpl, 0)]
    assert f"{one.name} is damaged" in done.stderr
    shutil.copy(other, one)
    assert score(tmp_path).rows[0].acpl is None
    run_suite(match_config(tmp_path, opponents=TWO_GAMES, judge=judge(4)), agent=agent)
    assert score(tmp_path).rows == [deep, shallow]


def test_a_failed_analysis_leaves_the_game_unjudged_and_play_goes_on(tmp_path, monkeypatch):
    async def fail(self, position):
        raise EngineError("it broke")

    config = match_config(tmp_path, opponents=[{"engine": "random", "games": 6}], judge=judge(2))
    with monkeypatch.context() as patch:
        patch.setattr(PooledEngine, "search", fail)
        report = run_suite(config, agent=InTurn())
    assert (report.trials_played, len(report.unjudged), report.finished) == (6, 6, False)
    assert [(row.games, row.acpl) for row in score(tmp_path).rows] == [(6, None)]
    assert run_suite(config, agent=InTurn()).finished
    assert score(tmp_path).rows[0].acpl > 0


def test_a_judge_that_cannot_score_is_refused_before_any_call(tmp_path):
    agent = InTurn()
    with pytest.raises(UserError, match=r"match\.judge: off"):
        run_suite(match_config(tmp_path, judge={"engine": "solver"}), agent=agent)
    assert agent.sent == []


def test_stronger_entrants_get_lower_acpl_and_higher_ratings(tmp_path):
    models = ["random", stockfish(1), stockfish(8)]
    opponents = [{"engine": "stockfish", "depth": 3, "games": 2}]
    keys = {"models": models, "run.workers": 1}
    run_suite(match_config(tmp_path / "m", keys, opponents=opponents, max_plies=30, judge=judge(8)))
    assert [row.model for row in score(tmp_path / "m").rows] == ["depth-8", "depth-1", "random"]

    keys |= {"task": "tournament", "tournament": {"system": "round-robin", "games_per_pairing": 2}}
    run_suite(match_config(tmp_path / "t", keys, max_plies=200))
    best, middle, worst = score(tmp_path / "t").rows
    assert (best.model, middle.model, worst.model) == ("depth-8", "depth-1", "random")
    assert 4000 > best.elo_95ci[1] > best.elo > middle.elo > worst.elo > worst.elo_95ci[0] > -1000


def test_judgements_are_found_gzipped_or_beside_any_copy(tmp_path):
    runs, bare = tmp_path / "runs", tmp_path / "bare"
    run_suite(match_config(runs, opponents=TWO_GAMES, judge=judge(2)), agent=InTurn())
    [row] = score(runs).rows
    shutil.copytree(runs, bare, ignore=shutil.ignore_patterns("*.judgement"))
    assert score([bare, runs]).rows == [row]

    for path in [*runs.rglob("*.json"), *runs.rglob("*.judgement")]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    run_suite(match_config(runs, opponents=TWO_GAMES, judge=judge(3)), agent=InTurn())
    deeper, same = score(runs).rows
    assert (deeper.unjudged_games, same) == (0, row)


async def test_a_mistake_in_a_judged_match_is_raised_plainly(tmp_path):
    model = {"name": "m", "api_key_env": "NO_SUCH_VARIABLE"}
    with pytest.raises(UserError, match="NO_SUCH_VARIABLE"):
        await arun_suite(match_config(tmp_path, {"model": model}, judge=judge(1)))
