"""`protocol: paper` beside `xiangqibench run`. None of that package's text is written here."""

import json
import random
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
import xiangqibench
from msgspec.structs import asdict
from xiangqibench.cli import main as their_main
from xiangqibench.harness.adapter import XiangqiAdapter
from xiangqibench.harness.harness import GameHarness
from xiangqibench.replay import replay_record
from xiangqibench.runner import play_trial

from agentarena import UserError, load_config, make_env, replay, run_suite, score
from agentarena.core.messages import Message, as_chat
from agentarena.core.modes import MODES, Budgets
from agentarena.core.results import OpponentMove
from agentarena.protocols import paper
from agentarena.tasks.setup import built_in_setup
from tests.engine_pool.helpers import ACCEPTED, ScriptedPikafish
from tests.running.test_resuming import forked, kill
from tests.support.chat_server import chat_server, completion
from tests.support.erratic import Erratic
from tests.support.running import (
    MATE_IN_TWO,
    Scripted,
    arena,
    fenced,
    quick_config,
    records_in,
    wait_until,
)
from tests.test_beside_xiangqibench import CASES, THEIR_CASES, Playback, choose_game, their_cli

PAPER = {"protocol": "paper"}


class Listening(Playback):
    def complete(self, messages):
        self.sent.append(list(messages))
        return super().complete(messages)


def told_both_ways(mode, budgets, case, replies, moves):
    """Returns the requests of our trial, and those of theirs."""
    setup = built_in_setup("endgame", "xiangqi", "paper", mode, budgets)
    trial, ours, to_give, to_play = setup.start(case), [], iter(replies), iter(moves)
    while not trial.is_over:
        if side := trial.agent_to_reply:
            ours.append(as_chat(trial.context(side)))
            reply = next(to_give)
            trial.take(Message("assistant", reply.text, reply.reasoning))
        else:
            trial.take(OpponentMove(next(to_play), "erratic"))
    theirs = Listening(replies, moves)
    theirs.sent, their_mode = [], xiangqibench.get_mode(mode)
    _, record = play_trial(
        THEIR_CASES[case.id], their_mode, theirs, theirs, budgets=asdict(budgets)
    )
    assert as_chat(trial.context("red")) == record["per_player_messages"]["red"]
    return ours, theirs.sent


@pytest.mark.parametrize("each", [1, pytest.param(10, marks=pytest.mark.opt_in)])
def test_erratic_agents_are_sent_the_same_messages_to_every_kind_of_ending(each):
    seen = Counter()
    for seed in range(1500 * each):
        setup, case, trial, replies = choose_game(seed)
        kinds = [trial.referee.outcome.reason, setup.seat.mode.name]
        if any(seen[kind] < each for kind in kinds) and len(replies) <= 15 * each:
            seen.update(kinds)
            moves = [given.move for given in trial.opponent_moves]
            ours, theirs = told_both_ways(kinds[1], setup.seat.budgets, case, replies, moves)
            assert ours == theirs, seed
        if each == 1 and len(seen) >= len(MODES) + 9:
            break
    assert len(seen) >= len(MODES) + 9


def test_thinking_marks_are_read_and_sent_back_as_the_paper_does():
    texts = [
        f"<think>{fenced('history')}</think>Hm.",
        f"{fenced('moves')}</think>",
        fenced("resign"),
    ]
    replies = [xiangqibench.llm.Completion(text) for text in texts]
    ours, theirs = told_both_ways("sighted", Budgets(), CASES[0], replies, [])
    assert ours == theirs
    assert [turn["content"] for turn in ours[-1] if turn["role"] == "assistant"] == texts[:2]


def erratic_endpoint(request):
    """Its reply depends on the conversation alone, in which it follows the moves."""
    sent = request["messages"]
    case = next(case for case in CASES if case.fen.split()[0] in sent[1]["content"])
    rng = random.Random(json.dumps(sent))
    if len(sent) > 14:
        return fenced("resign")
    player = Erratic(rng.random(), case.fen)
    player.weights, player.shuffles = [6, 2, 2, 1, 2, 0], False
    for turn in sent[2:]:
        for word in turn["content"].split("\n")[0].split() if turn["role"] == "user" else ():
            if player.board.find_move(word):
                player.follow([*player.moves, word])
    reply = player.reply()
    body = completion(reply.text, rng.choice(["stop", "stop", "length", "content_filter"]))
    body["choices"][0]["message"]["reasoning_content"] = reply.reasoning
    return 200, body


def conversations(server):
    return Counter(json.dumps(request["messages"]) for request in server.requests)


@pytest.fixture(scope="module", params=[2, pytest.param(6, marks=pytest.mark.opt_in)])
def both_ran(request, tmp_path_factory):
    """Their command in each of the first few modes, and ours in those with a kill on the way."""
    modes = MODES[: request.param]
    folder = tmp_path_factory.mktemp("paper")
    engine = ScriptedPikafish(folder / "engine")
    shared = {
        "defender": {"backend": "pikafish", "engine_path": str(engine.path)},
        "cases": {"ids": ACCEPTED[:2]},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARENA_CACHE_DIR", str(folder / "cache"))
        patch.setenv("A_KEY", "not-a-secret")
        with chat_server(erratic_endpoint) as theirs:
            model = {"name": "m", "base_url": theirs.url, "api_key_env": "A_KEY"}
            for mode in modes:
                run = {"mode": mode.name, "trials": 1, "output_dir": str(folder / "theirs")}
                (folder / "theirs.yaml").write_text(
                    json.dumps(shared | {"model": model, "run": run})
                )
                their_main(["run", "-c", str(folder / "theirs.yaml")])
        with chat_server(erratic_endpoint) as ours:
            run = {"trials": 1, "workers": 2, "output_dir": str(folder / "ours")}
            keys = {"model": model | {"base_url": ours.url}, "mode": [m.name for m in modes]}
            (folder / "ours.yaml").write_text(json.dumps(shared | keys | PAPER | {"run": run}))
            process, _ = forked(["run", "-c", folder / "ours.yaml"], folder)
            wait_until(lambda: len(ours.requests) > len(theirs.requests) // 2)
            kill(process)
            assert list(folder.rglob("*.journal"))
            assert run_suite(load_config(folder / "ours.yaml")).finished
    return folder, conversations(ours), conversations(theirs), 2 * len(modes)


def test_every_request_is_that_of_their_run_across_a_kill(both_ran):
    _, ours, theirs, trials = both_ran
    assert ours.keys() == theirs.keys()
    assert theirs.total() <= ours.total() <= theirs.total() + 2
    assert len(theirs) > 5 * trials


def test_its_rows_are_exact_and_its_records_replay_with_the_package_or_without(both_ran):
    runs = both_ran[0] / "ours"
    assert {(row.paper_exact, row.standard) for row in score(runs).rows} == {(True, True)}
    assert {(result.ok, result.notes) for result in replay(runs)} == {(True, ())}
    without = (
        "import sys; sys.modules['xiangqibench'] = None; from agentarena.cli import main; main()"
    )

    def bare(*arguments):
        command = [sys.executable, "-c", without, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    record = next(runs.rglob("*.json"))
    changed = json.loads(record.read_bytes())
    changed["messages"][0]["content"] += "!"
    (tampered := both_ran[0] / "changed.json").write_text(json.dumps(changed))
    *sound, unsound = json.loads(bare("replay", runs, tampered, "--format", "json").stdout)
    assert ([each["ok"] for each in sound], unsound["ok"]) == ([True] * both_ran[-1], False)
    assert all("by digest only, since xiangqibench is not" in each["notes"][0] for each in sound)
    flags = "--protocol", "paper", "--model", "random", "--defender", "solver"
    refused = bare("run", *flags, "-o", both_ran[0] / "none")
    assert (refused.returncode, ".[paper]" in refused.stderr) == (2, True)


def test_their_score_and_replay_take_the_export(both_ran, tmp_path):
    ours, exported = both_ran[0] / "ours", tmp_path / "exported"
    assert arena("export", ours, "--to", "xiangqibench", "-o", exported).returncode == 0
    records = records_in(exported)
    assert [replay_record(record).ok for record in records] == [True] * both_ran[-1]
    assert all(record["endgame"]["standard"] for record in records)
    theirs = json.loads(their_cli("score", exported, "--format", "json"))
    assert (
        theirs["rows"]
        == json.loads(their_cli("score", ours.with_name("theirs"), "--format", "json"))["rows"]
    )
    assert all(result.ok for result in replay(exported))


def test_only_exact_trials_are_standard_in_an_export_and_rows_keep_their_digits(tmp_path):
    runs, exported = tmp_path / "runs", tmp_path / "exported"
    win = Scripted(fenced("move g5g9"), fenced("move h5h9"))
    keys = {"cases": {"ids": [MATE_IN_TWO]}, "defender.fallback_depth": 1}
    # Trial 1 is played last, and is the only one that is lost.
    run_suite(quick_config(runs, keys | PAPER | {"run.trials": 4}), agent=win)
    next(runs.rglob("*.1.json")).unlink()
    run_suite(quick_config(runs, keys | PAPER), agent=Scripted())
    run_suite(quick_config(runs, keys), agent=win)
    run_suite(quick_config(runs, keys | {"protocol": "plain", "model": "random"}))
    done = arena("export", runs, "--to", "xiangqibench", "-o", exported)
    assert "played by commands" in done.stderr
    assert "1 of them were not played under protocol paper" in done.stderr
    assert not any(record["endgame"]["standard"] for record in records_in(exported))
    assert all(replay_record(record).ok for record in records_in(exported))
    theirs = json.loads(their_cli("score", exported, "--format", "json"))["rows"]
    ours = [row for row in score(runs, split="main").to_dict()["rows"] if row["model"] != "random"]
    assert not any(row["paper_exact"] for row in ours)
    for row in ours:
        [same] = [each for each in theirs if row["setting"] in each["model"]]
        figures = same.keys() - {"model", "setting"}
        own = {key: row[key.replace("_95ci", "_bootstrap_95ci")] for key in figures}
        assert own == {key: same[key] for key in figures}
    again = arena("export", runs, "--to", "xiangqibench", "-o", exported)
    assert (again.returncode, "already holds records" in again.stderr) == (2, True)


@pytest.mark.parametrize("fault", ["position", "verdict", "crash"])
def test_a_disagreement_stops_the_trial_unscored_before_another_call(tmp_path, monkeypatch, fault):
    real_move, asked = XiangqiAdapter.make_move, []

    def make_move(adapter, move):
        if fault == "crash":
            raise KeyError(move)
        if fault == "position":
            return real_move(adapter, next(m for m in adapter.get_legal_moves() if m != move))
        result = real_move(adapter, move)
        adapter.forfeit("red", "resignation")
        return result

    class Agent(Scripted):
        def complete(self, messages):
            asked.append(messages)
            return fenced("move g5g9")

    monkeypatch.setattr(XiangqiAdapter, "make_move", make_move)
    config = quick_config(tmp_path, PAPER | {"cases": {"ids": [MATE_IN_TWO]}})
    for _ in range(2):
        [left] = run_suite(config, agent=Agent()).unscored
        assert (left.cause, len(asked), records_in(tmp_path)) == ("referees_disagree", 1, [])


def test_the_package_never_runs_on_the_event_loop(tmp_path, monkeypatch):
    threads, real = set(), GameHarness.execute

    def execute(*arguments, **keys):
        threads.add(threading.current_thread().name)
        return real(*arguments, **keys)

    class FailsOnce(Scripted):
        def complete(self, messages):
            if len(messages) == 6 and not failed:
                failed.append(True)
                raise ConnectionError
            return fenced("history" if len(messages) < 8 else "resign")

    failed = []
    monkeypatch.setattr(GameHarness, "execute", execute)
    assert run_suite(
        quick_config(tmp_path, PAPER | {"run.api_attempts": 1}), agent=FailsOnce()
    ).finished
    assert (failed, threads) == ([True], {"arena-wording_0"})


def test_a_step_gives_both_of_the_papers_messages(tmp_path):
    with make_env(quick_config(tmp_path, PAPER | {"cases": {"ids": [MATE_IN_TWO]}})) as env:
        episode = env.reset()
        step = episode.step(fenced("move g5g9"))
        assert (len(step.messages), step.messages) == (2, episode.messages[-2:])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"task": "puzzle", "game": "chess"}, "is for xiangqi endgames"),
        ({"task": "match", "game": "xiangqi", "match.opponents": ["random"]}, "is for xiangqi"),
        ({"model.template": __file__}, "takes no template"),
    ],
)
def test_what_the_paper_has_no_words_for_is_refused(tmp_path, keys, said):
    with pytest.raises(UserError, match=said):
        run_suite(quick_config(tmp_path, PAPER | keys), agent=Scripted())


def test_another_release_of_the_package_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "_digest_of_sources", lambda: "another")
    with pytest.raises(UserError, match=f"not release {xiangqibench.__version__}"):
        run_suite(quick_config(tmp_path, PAPER), agent=Scripted())


def test_none_of_its_prompts_is_in_this_repository():
    root = Path(__file__).parents[2]
    templates = (Path(xiangqibench.__file__).parent / "harness" / "templates").iterdir()
    lines = {line.strip() for path in templates for line in path.read_text("utf-8").splitlines()}
    sentences = [line for line in lines if len(line) > 50 and len(line.split()) > 8]
    folders = ["agentarena", "docs", "examples", "games", "records", "tests"]
    files = (
        p
        for name in folders
        for p in (root / name).rglob("*")
        if p.is_file() and p.suffix != ".pyc"
    )
    ours = b"\n".join(path.read_bytes() for path in files)
    assert len(sentences) > 20
    assert [line for line in sentences if line.encode() in ours] == []
