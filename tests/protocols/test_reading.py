"""One text gives one move, whoever wrote it, and its record says how the move was found."""

import csv
import io
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agentarena import Completion, make_env, replay, run_suite, score
from agentarena.cli import app
from agentarena.core.cases import Case
from tests.support.chat_server import chat_server, completion
from tests.support.running import Scripted, fenced, records_in
from tests.tasks.puzzle.helpers import BACK_RANK, puzzle_config, save

FOLDER = Path(__file__).with_name("forms")
FORMS = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_bytes().splitlines()]
MATE = Case("mate", "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", solution=("a1a8",))


def config_for(folder, **keys):
    return puzzle_config(None, {"run.output_dir": folder, **keys})


def played(folder, case, agent=None, **keys):
    run_suite(config_for(folder, **keys), agent=agent, cases=[case])
    [record] = records_in(folder)
    return record


def from_every_writer(folder, case, text, finish_reason="stop", **keys):
    """The records of an endpoint, a Python agent and an episode that all keep giving one reply."""
    reply = Completion(text, finish_reason=finish_reason)
    with chat_server(lambda _: (200, completion(text, finish_reason))) as server:
        model = {"name": "m", "base_url": server.url}
        served = played(folder / "served", case, model=model, **keys)
    with make_env(config_for(folder, **keys), cases=[case]) as env:
        episode = env.reset(case)
        while not episode.done:
            episode.step(reply)
    return served, played(folder / "own", case, Scripted(reply), **keys), episode.record


def first_reply(record):
    reply = next(message for message in record["messages"] if message["role"] == "assistant")
    return reply["content"], reply.get("reasoning"), reply.get("move_found")


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form["file"])
def test_each_form_plays_its_move(tmp_path, form):
    case = Case("form", form["fen"], solution=tuple(form["solution"].split()))
    text = (FOLDER / form["file"]).read_text(encoding="utf-8")
    end = form.get("finish_reason", "stop")
    records = from_every_writer(tmp_path, case, text, end, protocol=form["protocol"])
    for record in records:
        assert next(iter(record["moves"]), None) == form["move"]
        assert first_reply(record) == first_reply(records[0])
        assert replay(record)[0].ok


DRAFT_LAST = f"{fenced('move a1a8')}<think>{fenced('move a1a7')}</think>"


def test_thinking_is_kept_as_reasoning_whoever_wrote_it(tmp_path):
    for record in from_every_writer(tmp_path, MATE, DRAFT_LAST, protocol="repl"):
        assert record["moves"] == ["a1a8"]
        assert first_reply(record) == (fenced("move a1a8"), fenced("move a1a7"), "marked")


@pytest.mark.parametrize(
    ("replies", "rate"),
    [
        (["I like Rd8+", "Move: Rxd8#"], 0.5),
        (["<answer>d2d8</answer>", "<answer>d1d8</answer>"], 0.0),
    ],
)
def test_a_row_gives_the_share_of_guessed_moves(tmp_path, replies, rate):
    path, folder = save(tmp_path / "puzzles.csv", BACK_RANK), tmp_path / "runs"
    config = puzzle_config(path, {"run.output_dir": folder})
    run_suite(config, agent=Scripted(*replies))
    assert [row.guessed_rate for row in score(folder).rows] == [rate]

    def shown(form):
        return CliRunner().invoke(app, ["score", str(folder), "--format", form]).stdout

    assert json.loads(shown("json"))["rows"][0]["guessed_rate"] == rate
    [line] = csv.DictReader(io.StringIO(shown("csv")))
    assert line["guessed_rate"] == str(rate)
    assert ("50.0% of moves guessed" in shown("md")) == bool(rate)


def test_a_record_that_hides_a_guess_does_not_replay(tmp_path):
    record = played(tmp_path, MATE, Scripted("Ra8#"))
    assert (record["totals"]["guessed_moves"], replay(record)[0].ok) == (1, True)
    record["messages"][2]["move_found"] = "marked"
    assert "move_found" in replay(record)[0].mismatch
