"""Edition 1 is read-only. The records in `edition_1/` were played while it could be."""

import json
import shutil
from pathlib import Path

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from agentarena.core.game import Position
from agentarena.core.messages import Message
from agentarena.core.modes import Budgets
from agentarena.tasks.setup import built_in_setup
from tests.running.paid import paid_config, three_calls
from tests.support.chat_server import chat_server
from tests.support.needs import ROOT
from tests.support.running import MATE_IN_TWO, Scripted, arena, quick_config, records_in

SAMPLES, RECORDS = Path(__file__).with_name("edition_1"), ROOT / "records"


def placed(source, target):
    target.parent.mkdir(parents=True)
    return shutil.copy(source, target)


@pytest.fixture
def begun(tmp_path):
    folder = tmp_path / "scripted" / "endgame-xiangqi-repl-sighted"
    return placed(SAMPLES / "thinking.json", folder / f"{MATE_IN_TWO}.1.json")


class NeverCalled(Scripted):
    def complete(self, messages):
        raise AssertionError("it was called")


def test_its_records_replay_by_its_own_reading_and_score():
    assert [result.ok for result in replay(SAMPLES)] == [True] * 4
    assert {(row.edition, row.guessed_rate) for row in score(SAMPLES).rows} == {(1, None)}


@pytest.mark.parametrize("place", [0, 2], ids=["prompt", "reply"])
def test_a_changed_message_does_not_replay(place):
    record = json.loads((SAMPLES / "own-templates.json").read_bytes())
    assert "by digest only" in replay(record)[0].notes[0]
    record["messages"][place]["content"] += " "
    assert "digest" in replay(record)[0].mismatch


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("<answer>Ra8#</answer> or Ra7", "Ra8"),
        (r"\boxed{\text{resign}}", "resign"),
        ("Candidate move: Ra7. **Move:** Ra8, not Rb1", "Ra8"),
        ("1. Ra8+ Kh7 and the king is on h7", "Kh7"),
        ("<think><answer>Ra7</answer></think>Hm.", None),
    ],
)
def test_plain_replies_are_read_as_they_were(text, word):
    setup = built_in_setup("endgame", "chess", "plain", "sighted", Budgets(), edition=1)
    protocol = setup.protocol
    kept, command = protocol.read(Message("assistant", text), Position(setup.game.start_fen))
    assert (kept.content, command and [command.verb, *command.arguments][-1]) == (text, word)


def test_a_config_cannot_name_it():
    with pytest.raises(UserError, match=r"edition 1 is read-only.*leave this key out"):
        load_config({"edition": 1})


@pytest.mark.parametrize(
    ("keys", "redo"), [({}, False), ({"edition": 2}, False), ({"cases.ids": MATE_IN_TWO}, True)]
)
def test_its_folder_is_refused_before_any_call(tmp_path, begun, keys, redo):
    with pytest.raises(UserError, match=r"sighted is of edition 1, which is read-only.*--redo"):
        run_suite(quick_config(tmp_path, keys), agent=NeverCalled(), redo=redo)
    assert list(tmp_path.rglob("*.j*")) == [begun]


def test_redo_sets_its_folder_aside_and_plays_the_newest(tmp_path, begun):
    assert run_suite(quick_config(tmp_path), agent=Scripted(), redo=True).finished
    assert [record["settings"].get("edition") for record in records_in(tmp_path)] == [None, 3]
    assert [row.edition for row in score(tmp_path).rows] == [3]


def test_its_tournament_is_refused_before_the_qualifying_match(tmp_path):
    shutil.copytree(RECORDS / "tournaments", tmp_path / "tournament-chess-tags-sighted")
    models = [{"name": name, "provider": "random"} for name in "abc"]
    keys = {"task": "tournament", "models": models, "tournament": {"baseline": "c"}}
    with pytest.raises(UserError, match="is of edition 1"):
        run_suite(load_config(keys, {"run.output_dir": tmp_path}))
    assert [path.name for path in tmp_path.iterdir()] == ["tournament-chess-tags-sighted"]


def test_its_losses_are_not_forked(tmp_path):
    done = arena("fork", SAMPLES / "tags.json", "--with", "board", "-o", tmp_path / "forks")
    assert (done.returncode, "edition 1, which is read-only" in done.stderr) == (2, True)
    assert not (tmp_path / "forks").exists()


def test_its_records_count_against_the_cap(tmp_path, begun):
    record = json.loads(begun.read_bytes())
    replies = record["totals"]["replies"]
    with chat_server(three_calls) as server:
        price = {"price": {"input": 0, "output": 10**6}}
        models = ["m", {"name": record["model"], "protocol": "plain"}]
        report = run_suite(paid_config(server, tmp_path, models, each=price, max_cost=replies))
    assert (server.requests, "cap of" in report.unscored[0].reason) == ([], True)
