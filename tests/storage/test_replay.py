import copy
import gzip
import json
from functools import cache
from typing import get_args

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentarena import Completion, play_trial, replay, run_suite, score
from agentarena.core.digest import digest
from agentarena.core.events import Event, event_name
from agentarena.core.modes import MODES
from agentarena.storage.journal import Journal
from agentarena.storage.schema import record_schema
from agentarena.tasks.setup import TrialSetup
from tests.cli.in_process import arena
from tests.support.needs import ROOT, shared
from tests.support.running import MATE_IN_TWO, Scripted, fenced, quick_config, records_in

ARCHIVE = ROOT / "records" / "endgames"


def archived(name="sighted-checkmate"):
    return json.loads((ARCHIVE / f"{name}.json").read_text(encoding="utf-8"))


def theirs(name):
    return json.loads(gzip.decompress(shared(f"reference-records/{name}.json.gz").read_bytes()))


def changed(record, path, change):
    *parents, last = [int(key) if key.lstrip("-").isdigit() else key for key in path.split("/")]
    record = section = copy.deepcopy(record)
    for key in parents:
        section = section[key]
    new = change(section[last]) if callable(change) else change
    assert new != section[last]
    section[last] = new
    return record


def test_the_archive_replays_and_covers_every_mode_ending_and_event():
    results, records = replay(ARCHIVE), records_in(ARCHIVE)
    assert [result for result in results if not result.ok] == []
    assert {record["mode"] for record in records} == {mode.name for mode in MODES}
    assert {record["result"]["reason"] for record in records} == {
        *("checkmate", "stalemate", "repetition", "perpetual_check", "turn_cap", "resignation"),
        *("forfeit_action_limit", "forfeit_invalid_action_limit", "forfeit_no_command"),
        "forfeit_action_budget_exhausted",
    }
    told = {event["type"] for record in records for event in record["events"]}
    assert told == set(map(event_name, get_args(Event)))


def test_the_samples_of_format_1_open_whole():
    folders = [path for path in (ROOT / "records").iterdir() if path.is_dir()]
    assert all(result.ok for result in replay(folders))
    scores = score(folders)
    rows = {(row.task, row.model): row for row in scores.rows}
    assert (scores.damaged, rows["puzzle", "solver"].reward) == ({}, 4.5)
    assert rows["match", "smollm2-135m"].acpl == pytest.approx(597.9, abs=0.05)
    standings = [(row.model, row.points) for row in scores.rows if row.task == "tournament"]
    assert standings == [("solver", 2.5), ("random", 2.5), ("quitter", 1)]
    assert (rows["position", "random"].legal_rate, rows["position", "random"].unjudged_trials) == (
        1,
        0,
    )
    assert (rows["rating", "random"].game, rows["rating", "random"].games) == ("chess960", 2)
    assert (rows["endgame", "sees-3"].horizon_at_least, scores.forks) == (3, 4)
    scaffold = rows["endgame", "best-of-3"]
    assert (scaffold.agent, scaffold.cost) == ("python", pytest.approx(6 * 0.00225 + 2 * 0.00045))
    halted = Journal(ROOT / "records" / "unfinished" / "scaffold.journal")
    assert (halted.states["red"], len(halted.pending["red"])) == ({"turn": 1}, 3)
    assert rows["endgame", "caller"].setting == "tools-sighted"
    signed = Journal(ROOT / "records" / "unfinished" / "tool-calls.journal")
    trial = signed.resume(TrialSetup(signed.header.settings, {}).start(signed.header.case))
    assert trial.context("red")[2].opaque_for("/v1/messages")[0]["signature"]

    journal = Journal(ROOT / "records" / "unfinished" / "two-agents.journal")
    setup = TrialSetup(journal.header.settings, {})
    trial = journal.resume(setup.start(journal.header.case, setup))
    assert {model: len(replies) for model, replies in journal.replies.items()} == {
        "halting": 2,
        "random": 2,
    }
    assert len(trial.referee.position.moves) == 4


def test_the_published_schema_is_current_and_holds_for_records():
    schema = json.loads((ROOT / "records" / "record.schema.json").read_text(encoding="utf-8"))
    assert schema == json.loads(json.dumps(record_schema()))
    validator = jsonschema.Draft202012Validator(schema)
    for record in (r for r in records_in(ROOT / "records") if "format" in r):
        validator.validate(record)
    assert not validator.is_valid(changed(archived(), "result/status", "won"))


@pytest.mark.parametrize(
    ("path", "change", "first_difference"),
    [
        ("moves/0", "g5g8", 'moves[0]: the record has "g5g8", replay gives "g5g9"'),
        ("moves", lambda moves: [*moves, "d9e9"], "moves[3]"),
        ("opponent/moves/0/move", "d9e9", "'d9e9' is illegal"),
        ("messages/0/content", lambda text: text + " Hint: g5g9.", "messages[0].content"),
        ("messages/3/content", lambda text: text.replace("king d9", "king e9"), "king e9"),
        ("messages/6/content", fenced("move g5g8"), "events[3].ply.move"),
        ("messages/6/content", lambda text: f"Easy. {text}", "digest"),
        ("messages/-2/reasoning", lambda text: f"Easy. {text}", "digest"),
        ("messages", lambda messages: messages[:-2], "run out"),
        ("messages", lambda messages: messages + messages[-2:], "messages[14]"),
        ("events/0/legal_moves", [], "events[0].legal_moves"),
        ("result/status", "fail", "result.status"),
        ("result/reason", "stalemate", "result.reason"),
        ("case/fen", lambda fen: fen.replace("8B", "9"), "events[0].fen"),
        ("standard", True, "standard"),
        ("mode", "restricted", "mode"),
        ("totals/cost", 1.0, "totals.cost"),
        ("config/budgets/max_turns", 80, "config.budgets.max_turns"),
        ("format", 2, "format 2"),
    ],
)
def test_a_changed_record_fails_at_its_first_difference(path, change, first_difference):
    record = fresh_copy_of_the_win()
    [result] = replay(changed(record, path, change))
    assert not result.ok
    assert first_difference in result.mismatch


@cache
def fresh_copy_of_the_win():
    """Played again, since the archived one may be in older wording."""
    stored = [m for m in archived()["messages"] if m["role"] == "assistant"]
    agent = Scripted(*(Completion(m["content"], m.get("reasoning")) for m in stored))
    return play_trial(MATE_IN_TWO, "sighted", agent, "solver")[1]


def test_a_record_in_older_wording_replays_with_a_note_and_is_still_checked():
    record = fresh_copy_of_the_win()
    old = changed(changed(record, "settings/wording", "0" * 64), "messages/0/content", "Old words.")
    assert "digest" in replay(old)[0].mismatch
    old["digest"] = digest(old["messages"])
    [result] = replay(old)
    assert result.ok
    assert "wording" in result.notes[0]
    assert not replay(changed(old, "events/3/ply/check", False))[0].ok


def test_a_record_carries_its_own_templates(tmp_path):
    (tmp_path / "own.jinja").write_text("Win at {{ game.name }}.")
    config = quick_config(tmp_path, {"model.template": tmp_path / "own.jinja"})
    run_suite(config, agent=Scripted())
    (tmp_path / "own.jinja").unlink()
    [result] = replay(tmp_path)
    assert (result.ok, result.notes) == (True, ())
    assert "model.template" in records_in(tmp_path)[0]["departures"]


def test_the_papers_records_replay_with_their_verdicts():
    results = replay(shared("reference-records"))
    assert [result.ok for result in results] == [True] * 11
    assert sum(row.solved for row in score(shared("reference-records")).rows) == 4


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("moves/0", "g5g8"),
        ("moves/1", "d9e9"),
        ("moves", lambda moves: moves[:-1]),
        ("endgame/winner", "black"),
        ("endgame/outcome", "challenger_loss"),
        ("endgame/termination_reason", "resignation"),
        ("per_player_messages/red/-2/content", fenced("move h5h8")),
        ("per_player_messages/red/-1/content", lambda text: text.replace("3k2CC1", "3k2C1C")),
        ("per_player_messages/red", lambda messages: messages[:-2]),
        ("per_player_messages/red", lambda messages: messages + messages[-2:]),
    ],
)
def test_a_changed_record_of_theirs_fails(path, change):
    assert not replay(changed(theirs("repl-abl-S__win"), path, change))[0].ok


def test_only_early_records_of_theirs_are_excused_their_known_slips():
    mislabelled = theirs("repl-blind__check_flag")
    assert "stalemate" in replay(mislabelled)[0].notes[0]
    mislabelled["endgame"]["xiangqibench_version"] = "0.1.1"
    assert not replay(mislabelled)[0].ok

    forfeited = theirs("repl-abl-S-NT__tool")
    invalid = [{"role": "assistant", "content": fenced("move")}, {"role": "user", "content": "No."}]
    forfeited["per_player_messages"]["red"][-2:] = invalid * 3
    forfeited["endgame"]["termination_reason"] = "forfeit_invalid_action_limit"
    forfeited["moves"].append(forfeited["moves"][-1])
    assert "repeats its last move" in replay(forfeited)[0].notes[0]


JSON = st.sampled_from([None, 0, -1, 1.5, "", "x", "\ud800", [], [[]], {}, {"type": "moved"}, True])


@given(st.booleans(), st.randoms(use_true_random=False), JSON)
def test_a_mangled_record_never_crashes_replay_or_score(tmp_path_factory, is_ours, rng, junk):
    record = section = archived() if is_ours else theirs("repl-abl-S__win")
    while True:
        key = rng.choice(list(section) if isinstance(section, dict) else range(len(section)))
        if not (isinstance(section[key], dict | list) and section[key] and rng.random() < 0.8):
            break
        section = section[key]
    section[key] = junk
    path = tmp_path_factory.mktemp("mangled") / "record.json"
    path.write_text(json.dumps(record))
    [result], scores = replay(path), score(path)
    assert result.ok == (result.mismatch is None)
    assert len(scores.rows) + scores.excluded_records == 1


def test_the_command_reports_each_record_and_fails_if_any_does(tmp_path):
    (tmp_path / "good.json.gz").write_bytes(gzip.compress(json.dumps(archived()).encode()))
    assert arena("replay", tmp_path).returncode == 0
    (tmp_path / "torn.json").write_text('{"format": 1, "id"')
    done = arena("replay", tmp_path, "--format", "json")
    assert done.returncode == 1
    assert [(row["ok"], bool(row["mismatch"])) for row in json.loads(done.stdout)] == [
        (True, False),
        (False, True),
    ]
