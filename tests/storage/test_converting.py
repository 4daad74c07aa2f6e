"""A `xiangqibench` record is read as one of ours."""

import gzip
import json

import pytest

from agentarena import replay, score
from agentarena.records.reading import read_head, read_record
from agentarena.storage.replay import verified
from agentarena.storage.summary import Summaries
from tests.cli.in_process import arena
from tests.support.needs import shared


@pytest.fixture
def changed(tmp_path):
    def save(name, endgame=(), **fields):
        packed = shared("reference-records/repl-blind__invalid.json.gz").read_bytes()
        record = json.loads(gzip.decompress(packed))
        record["endgame"].update(endgame)
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps(record | fields | {"game_id": name}))
        return path

    return save


def test_the_archive_is_one_row_whose_trials_keep_their_own_case_and_budgets(changed, tmp_path):
    changed("a", config={"max_turns": 30})
    path = changed("b", config={"max_turns": 50})
    trials = Summaries.load(tmp_path).trials
    assert [trial.settings.budgets.max_turns for trial in trials] == [30, 50]
    assert trials[1].case.fen == json.loads(path.read_text())["endgame"]["case"]["fen"]
    [row] = score(tmp_path).rows
    assert (row.n_trials, row.settings_digest, row.edition, row.cost) == (2, "archive", None, None)
    assert read_head(path).id == read_record(path).id != trials[0].id


def test_one_that_does_not_replay_is_still_scored_and_shown(changed):
    path = changed("a", {"setting": "repl-unknown"}, moves=["a0a9"])
    assert not replay(path)[0].ok
    assert [row.setting for row in score(path).rows] == ["repl-unknown"]
    assert json.loads(arena("show", path, "--format", "json").stdout)["moves"] == ["a0a9"]


def test_replaying_puts_back_the_empty_replies():
    record = read_record(shared("reference-records/repl-sighted__early_no_command_budget.json.gz"))
    messages = verified(record).messages
    assert [m.role for m in messages if not m.content] == ["assistant"] * 3
    assert [m.content for m in messages if m.content] == [m.content for m in record.messages]


def test_it_is_not_forked(changed, tmp_path):
    done = arena("fork", changed("a"), "--with", "board", "-o", tmp_path / "forks")
    assert "not forked: 1 record in the xiangqibench format" in done.stderr
    assert not list(tmp_path.glob("forks/**/*.json"))
