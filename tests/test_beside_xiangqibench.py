"""`xiangqibench` as a black box: the same replies must give the same games and scores."""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import xiangqibench
from msgspec.structs import asdict
from xiangqibench.defender import DefenderChoice
from xiangqibench.replay import Completion
from xiangqibench.runner import play_trial

from agentarena import load_cases, load_config, replay, score
from agentarena.core.messages import Message
from agentarena.core.modes import MODES, Budgets
from agentarena.tasks.setup import built_in_setup
from tests.support.erratic import play_erratically
from tests.support.running import fenced

CASES = load_cases()
THEIR_CASES = {case.id: case for case in xiangqibench.load_cases()}
TIGHT = Budgets(6, 3, 2, 2, 2, 3, 2)


def their_cli(*arguments):
    program = Path(sys.executable).with_name("xiangqibench")
    return subprocess.run([program, *arguments], capture_output=True, check=True).stdout


class Playback:
    """Their agent and their defender, giving what ours were given."""

    name = backend = "playback"

    def __init__(self, replies, moves):
        self.replies, self.moves = list(replies), list(moves)

    def complete(self, messages):
        reply = self.replies.pop(0)
        return Completion(reply.text, reply.reasoning)

    def choose(self, *_):
        return DefenderChoice(self.moves.pop(0), "playback", 1)

    def info(self):
        return {"backend": "playback"}


def choose_game(seed):
    rng = random.Random(seed)
    budgets = TIGHT if seed % 4 == 0 else Budgets()
    setup = built_in_setup("endgame", "xiangqi", "repl", rng.choice(MODES).name, budgets)
    case = rng.choice(CASES)
    return setup, case, *play_erratically(setup, case, seed)


def both_play(setup, case, trial, replies):
    playback = Playback(replies, [given.move for given in trial.opponent_moves])
    summary, record = play_trial(
        THEIR_CASES[case.id],
        xiangqibench.get_mode(setup.seat.mode.name),
        playback,
        playback,
        budgets=asdict(setup.seat.budgets),
        api_attempts=1,
    )
    outcome = trial.referee.outcome
    assert record["moves"] == list(trial.referee.position.moves)
    assert (summary.winner, summary.termination_reason or "turn_cap") == (
        outcome.winner,
        outcome.reason,
    )
    assert not playback.replies
    return record


ENDINGS = {
    *("checkmate", "repetition", "perpetual_check", "turn_cap", "resignation"),
    *("forfeit_action_limit", "forfeit_invalid_action_limit", "forfeit_no_command"),
    "forfeit_action_budget_exhausted",
}


@pytest.mark.parametrize("per_ending", [1, pytest.param(100, marks=pytest.mark.opt_in)])
def test_erratic_agents_get_the_same_moves_and_verdicts(per_ending):
    # Our side is fast, so it finds the seeds that end each way, and only those go to theirs.
    endings = Counter()
    for seed in range(per_ending * 300):
        game = choose_game(seed)
        outcome = game[2].referee.outcome
        ending = (outcome.reason, outcome.winner)
        if endings[ending] < per_ending:
            endings[ending] += 1
            [result] = replay(json.loads(json.dumps(both_play(*game))))
            # Their records do not say what the no-command budget was.
            unknowable = game[0].seat.budgets == TIGHT and "exhausted" in outcome.reason
            assert result.ok or unknowable, (seed, result.mismatch)
    print(endings.total(), endings)
    assert {reason for reason, _ in endings} >= ENDINGS


@pytest.mark.parametrize(("command", "times"), [("history", 9), ("$$ move", 3)])
def test_their_forfeits_replay_when_the_commands_were_in_the_reasoning(command, times):
    setup = built_in_setup("endgame", "xiangqi", "repl", "R", Budgets())
    trial, reply = setup.start(CASES[0]), Completion("Hm.", fenced(command))
    for _ in range(times):
        trial.take(Message("assistant", reply.text, reply.reasoning))
    assert replay(both_play(setup, CASES[0], trial, [reply] * times))[0].ok


def test_their_record_replays_when_they_took_a_command_from_thinking_in_the_text():
    setup = built_in_setup("endgame", "xiangqi", "repl", "R", Budgets())
    trial = setup.start(CASES[0])
    trial.take(Message("assistant", fenced("resign")))
    reply = Completion(f"{fenced('history')}\n<think>{fenced('resign')}</think>")
    assert replay(both_play(setup, CASES[0], trial, [reply]))[0].ok


@pytest.fixture(scope="module")
def their_records(tmp_path_factory):
    """Two models in two modes, with from none to four trials of a case."""
    folder, rng = tmp_path_factory.mktemp("theirs"), random.Random(3)
    record = both_play(*choose_game(1))
    del record["trajectory"], record["per_player_messages"], record["endgame"]["status"]
    endings = [
        *[("challenger_win", "red", "checkmate")] * 5,
        ("challenger_loss", "black", "checkmate"),
        ("challenger_loss", "black", "forfeit_no_command"),
        ("challenger_loss", "black", "forfeit_action_limit"),
        ("challenger_loss", "black", "forfeit_invalid_action_limit"),
        ("challenger_loss", "black", "forfeit_action_budget_exhausted"),
        ("challenger_loss", "black", "forfeit_api_error"),
        ("draw", "draw", "repetition"),
        ("turn_cap", None, None),
        ("aborted", None, None),
    ]
    for model, setting in [("a", "repl-sighted"), ("a", "repl-blind"), ("b", "repl-blind")]:
        for case in THEIR_CASES.values():
            for number in range(rng.choice([0, 1, 2, 3, 3, 3, 4])):
                outcome, winner, reason = rng.choice(endings)
                record["endgame"] |= {
                    "model": model,
                    "setting": setting,
                    "started_at": rng.randrange(3),
                    "case_id": case.id,
                    "case": case.to_dict(),
                    "outcome": outcome,
                    "winner": winner,
                    "termination_reason": reason,
                }
                record["result"] = {"winner": winner, "reason": reason}
                record["game_id"] = name = f"{model}{setting}{case.id}{number}"
                (folder / f"{name}.json").write_text(json.dumps(record), encoding="utf-8")
    return folder


@pytest.mark.parametrize(("split", "n"), [("main", 3), ("main", 2), ("ablation-gpt-5.5", 4)])
def test_the_same_records_get_the_same_scores_and_intervals(their_records, split, n):
    flags = ["--split", split, "--trials", str(n), "--format", "json"]
    theirs = json.loads(their_cli("score", their_records, *flags))
    ours = score(their_records, split=split, trials=n).to_dict()
    assert ours["excluded_records"] == theirs["excluded_records"] > 0
    by_name = {(row["model"], row["setting"]): row for row in ours["rows"]}
    assert len(by_name) == len(theirs["rows"]) == 3
    for row in theirs["rows"]:
        own = by_name[row["model"], row["setting"]]
        assert {key: own[key.replace("_95ci", "_bootstrap_95ci")] for key in row} == row


@pytest.mark.parametrize("split", ["main", "ablation-gemini-3.1-pro", "ablation-gpt-5.5"])
def test_the_cases_are_theirs_in_their_order(split):
    assert [(c.id, c.fen, c.mate_plies, c.first_move, c.title) for c in load_cases(split)] == [
        (c.id, c.fen, c.win_in_plies, c.first_winning_move, c.name)
        for c in xiangqibench.load_cases(split)
    ]


def test_their_example_config_and_case_listing_load_as_they_are(tmp_path):
    their_cli("init", tmp_path / "theirs.yaml")
    config = load_config(tmp_path / "theirs.yaml")
    assert (config.model.name, config.defender.backend) == ("gpt-5.5", "pikafish")
    (tmp_path / "cases.jsonl").write_bytes(their_cli("cases", "--format", "jsonl"))
    listed = load_cases(path=tmp_path / "cases.jsonl")
    assert [(c.id, c.fen, c.mate_plies) for c in listed] == [
        (c.id, c.fen, c.mate_plies) for c in CASES
    ]
