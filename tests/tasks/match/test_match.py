import json
from collections import Counter

import chess
import pytest

from agentarena import UserError, load_config, make_env, replay, run_suite, score
from agentarena.config.match_schema import OpponentConfig
from agentarena.core.game import Position
from agentarena.engine_pool.defender import Defender
from agentarena.engine_pool.pool import EnginePool
from agentarena.tasks.setup import case_set
from tests.engine_pool.helpers import CHESS, installed
from tests.support.chat_server import chat_server
from tests.support.needs import shared
from tests.support.running import arena, fenced, records_in
from tests.tasks.match.helpers import InTurn, first_legal, match_config, tagged


def test_with_no_other_settings_it_is_the_standard_hundred_games(tmp_path):
    installed("stockfish")
    config = load_config({"task": "match", "run": {"output_dir": tmp_path}})
    cases = case_set(config).chosen
    assert Counter((case.opponent, case.side) for case in cases) == {
        (f"stockfish-skill0-depth{depth}", side): 25
        for depth in (1, 5)
        for side in ("white", "black")
    }

    class Quitter:
        name = "quitter"

        def complete(self, messages):
            return tagged("resign")

    config.match.judge.enabled = False
    assert run_suite(config, agent_factory=Quitter).trials_played == 100
    [row] = score(tmp_path).rows
    assert (row.standard_rules, row.partial, row.games, row.losses) == (True, False, 100, 100)
    assert row.win_rate_95ci == (0, pytest.approx(1 - 0.025**0.01, abs=1e-4))
    options = {json.dumps(r["opponent"]["engine"]["options"]) for r in records_in(tmp_path)}
    assert [json.loads(each) for each in sorted(options)] == [
        {"depth": depth, "threads": 1, "hash_mb": 16, "options.Skill Level": "0"}
        for depth in (1, 5)
    ]
    next(tmp_path.rglob("*.json")).unlink()
    assert [(row.standard_rules, row.partial) for row in score(tmp_path).rows] == [(True, True)]


def test_each_opening_is_played_with_both_colours(tmp_path):
    rows = shared("data/chess_openings.tsv").read_text("utf-8").splitlines(keepends=True)
    (book := tmp_path / "book.tsv").write_text("".join(rows[::40]), "utf-8")
    config = match_config(tmp_path, openings=book, opponents=[{"engine": "random", "games": 6}])
    run_suite(config, agent=InTurn())
    records = records_in(tmp_path)
    assert len({(record["case"]["fen"], record["side"]) for record in records}) == 6
    assert len({record["case"]["fen"] for record in records}) == 3
    for record in records:
        board = chess.Board()
        for move in record["case"]["opening"]:
            board.push_uci(move)
        assert board.fen() == record["case"]["fen"]
        assert record["config"]["match"]["openings"] == book.name
    assert all(result.ok for result in replay(tmp_path))


@pytest.mark.parametrize(("protocol", "mode"), [("tags", "S"), ("repl", "R"), ("plain", "sighted")])
def test_xiangqi_under_any_protocol(tmp_path, protocol, mode):
    installed("fairy-stockfish")
    keys = {"game": "xiangqi", "protocol": protocol, "mode": mode, "model": "random"}
    opponents = [{"engine": "fairy-stockfish", "depth": 2, "games": 2}]
    fairy = {"engine": "fairy-stockfish", "depth": 2}
    config = match_config(tmp_path, keys, opponents=opponents, max_plies=12, judge=fairy)
    assert run_suite(config).finished
    assert [(result.ok, result.notes) for result in replay(tmp_path)] == [(True, ())] * 2
    [row] = score(tmp_path).rows
    assert (row.games, row.standard_rules, row.acpl > 0) == (2, False, True)


def test_two_models_each_see_only_their_own_conversation(tmp_path):
    def respond(request):
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        moves = {"red-one": ["b2e2", "b0c2"], "black-one": ["b9c7", "a0a0", "h9g7"]}
        return f"{request['model']} thinks.\n" + fenced(f"move {moves[request['model']][turn]}")

    with chat_server(respond) as server:
        keys = {"base_url": server.url, "price": {"input": 1, "output": 0}}
        rival = {"name": "black-one", "headers": {"x-token": "a-secret-value"}, **keys}
        overrides = {"game": "xiangqi", "protocol": "repl", "mode": "restricted"}
        overrides |= {"model": {"name": "red-one", **keys}, "run.max_cost": 0.002}
        config = match_config(
            tmp_path, overrides, opponents={"model": rival, "games": 1}, max_plies=4
        )
        assert not run_suite(config).finished
        assert not run_suite(config).finished
        assert len(server.requests) == 2
        config.run.max_cost = 1
        assert run_suite(config).finished
        config.run.max_cost, config.match.opponents[0].games = 0.005, 2
        assert not run_suite(config).finished
    assert len(server.requests) == 5
    [path] = tmp_path.rglob("*.json")
    record = json.loads(path.read_text())
    assert "a-secret-value" not in path.read_text()
    assert [(seat["side"], seat["model"], seat["status"]) for seat in record["seats"]] == [
        ("red", "red-one", "fail"),
        ("black", "black-one", "fail"),
    ]
    assert score(tmp_path).rows[0].opponent_cost == pytest.approx(0.003)
    assert record["seats"][0]["messages"] == record["messages"]
    assert "red-one" not in json.dumps(record["seats"][1]["messages"])
    assert replay(record)[0].ok
    record["seats"][1]["messages"][1]["content"] += "!"
    assert replay(record)[0].mismatch.startswith("seats[1].messages[1]")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"match.retries": 1}, r"match.retries \(was 3, now 1\)\. "),
        ({"match.max_plies": 8}, r"match.max_plies \(was 6, now 8\)\. "),
        ({"match.opponents": [{"model": "solver", "games": 1}]}, "match.opponents"),
        ({"budgets.max_turns": 9}, "set match.max_plies"),
        ({"cases.mirror": True}, "match.openings"),
    ],
)
def test_other_settings_are_refused(tmp_path, change, named):
    run_suite(match_config(tmp_path), agent=InTurn())
    with pytest.raises(UserError, match=named):
        run_suite(match_config(tmp_path, change), agent=InTurn())


async def test_an_opponent_sees_the_repetitions():
    installed("stockfish")
    a_queen_down = Position("6k1/8/8/8/8/8/8/QK6 b - - 0 1", ("g8h7", "a1b2", "h7g8", "b2a1") * 2)
    async with EnginePool() as pool:
        opponent = await Defender.open(pool, CHESS, OpponentConfig(engine="stockfish", depth=1))
        answer = await opponent.main.search(a_queen_down)
    assert (answer.move, abs(answer.score.centipawns) < 5) == ("g8h7", True)


def test_a_dry_run_counts_games_and_prices_one_prompt_a_move(tmp_path):
    installed("stockfish")
    flags = ["--model", "m", "--set", "model.price={input: 0, output: 1}", "--dry-run"]
    flags += ["--set", "model.max_tokens=100", "--format", "json", "-o", tmp_path / "runs"]
    [row] = json.loads(arena("run", "--task", "match", *flags).stdout)
    assert (row["to_play"], row["cost_high"]) == (100, pytest.approx(100 * 100 * 100 / 1e6))
    assert not (tmp_path / "runs").exists()


def test_an_environment_asks_again_after_a_refused_move_and_pays_for_the_win(tmp_path):
    (tmp_path / "book.epd").write_text("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1\n")
    match = {"openings": tmp_path / "book.epd", "opponents": "random"}
    with make_env(match_config(tmp_path / "runs", **match)) as env:
        white, black = env.cases
        episode = env.reset(white)
        prompt = episode.messages
        refused = episode.step(tagged("a1b2"))
        assert (refused.reward, refused.messages, episode.messages) == (0, prompt, prompt)
        won = episode.step(tagged("a1a8"))
        assert (won.reward, won.done, won.messages) == (1, True, [])
        assert episode.rewards == {"reward": 1}
        assert replay(episode.record)[0].ok

        episode = env.reset(black)
        assert "as Black" in episode.messages[0]["content"]
        earned = 0
        while not episode.done:
            earned += episode.step(first_legal(episode.messages[0]["content"])).reward
        assert earned == pytest.approx(episode.rewards["reward"])
        assert replay(episode.record)[0].ok


def test_a_match_section_without_its_task_does_not_run_the_endgames():
    with pytest.raises(UserError, match="add task: match"):
        case_set(load_config({"match": {"max_plies": 20}}))
    assert case_set(load_config({"task": "endgame", "match": {"max_plies": 20}})).chosen


def test_a_game_that_was_played_twice_counts_once(tmp_path):
    run_suite(match_config(tmp_path / "z"), agent=InTurn(tagged("resign")))
    run_suite(match_config(tmp_path / "a"), agent=InTurn())
    [row] = score(tmp_path).rows
    assert (row.games, row.losses, row.repeats_left_out) == (1, 1, 1)


def test_a_records_config_loads_and_holds_no_folder(tmp_path):
    engine = {
        "engine": "stockfish",
        "depth": 1,
        "games": 1,
        "options": {"SyzygyPath": str(tmp_path)},
    }
    installed("stockfish")
    run_suite(
        match_config(tmp_path, opponents=[engine, {"model": "random", "games": 1}]), agent=InTurn()
    )
    for record in records_in(tmp_path):
        assert str(tmp_path.parent) not in json.dumps(record)
        assert load_config(record["config"]).match.opponents[1].model.name == "random"


def test_rejected_prompts_in_games_under_way_do_not_give_up_on_the_model(tmp_path):
    def respond(request):
        prompt = request["messages"][0]["content"]
        is_stuck = "as White" in prompt and "start of game" not in prompt
        return (400, {"error": {"message": "no"}}) if is_stuck else first_legal(prompt)

    with chat_server(respond) as server:
        keys = {"model": {"name": "m", "base_url": server.url}}
        for games, played in ((6, 3), (8, 1)):
            config = match_config(tmp_path, keys, opponents={"engine": "random", "games": games})
            assert run_suite(config).trials_played == played


def test_other_commands_know_a_match(tmp_path):
    installed("stockfish")
    match = {
        "judge": {"engine_path": "./absent"},
        "opponents": [{"engine": "stockfish", "skill": 99}],
    }
    config = tmp_path / "t.yaml"
    keys = {"task": "tournament", "tournament": {"baseline": "random"}, "model": "random"}
    config.write_text(json.dumps(keys | {"match": match}))
    checkup = json.loads(arena("doctor", "-c", config, "--depth", 1, "--format", "json").stdout)
    failed = [each["backend"] for each in checkup["engines"] if each["status"] == "failed"]
    assert (checkup["ok"], failed) == (False, ["the opponent stockfish-skill99", "the judge"])
    assert "<uci_move>" in arena("prompt", "-c", config).stdout
    assert "no mates to prove" in arena("prove", "-c", config).stderr
