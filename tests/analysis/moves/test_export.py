import csv
import json

import chess.pgn
import pytest
from agentarena_chess import Chess
from agentarena_xiangqi import Xiangqi

from agentarena import load_config, run_suite
from tests.analysis.moves.conftest import NAME
from tests.analysis.moves.helpers import analyzed, passed_by_pgn_extract, succeeded
from tests.cli.in_process import arena
from tests.support.needs import ROOT, shared
from tests.support.running import records_in

ENDGAMES = ROOT / "records" / "endgames"


def exported(tmp_path, form, *arguments):
    succeeded("export", *arguments, "--to", form, "-o", tmp_path / "out")
    return (tmp_path / "out").read_text("utf-8")


@pytest.fixture
def puzzles(tmp_path):
    config = {"task": "puzzle", "model": "random", "puzzles": {"num_puzzles": 5, "seed": 1}}
    run_suite(load_config(config | {"run": {"trials": 1, "output_dir": tmp_path / "puzzles"}}))
    return tmp_path / "puzzles"


def test_pgn_has_the_moves_evals_and_rationales(match, puzzles, tmp_path):
    text = exported(tmp_path, "pgn", match, puzzles)
    assert passed_by_pgn_extract(tmp_path / "out") == 9
    sheets = list(Chess().game_files().read(text, "out"))
    records = records_in(match) + records_in(puzzles)
    for sheet, record in zip(sheets, records, strict=True):
        assert list(sheet.moves) == record["case"].get("opening", []) + record["moves"]
    for sheet, path in zip(sheets, sorted(match.rglob("*.json")), strict=False):
        [stored] = path.parent.glob(f"{path.stem}.*.judgement")
        scores = [{k: getattr(s, k) for k in ("centipawns", "mate")} for s in sheet.scores[2:]]
        unset = {"centipawns": None, "mate": None}
        assert scores == [unset | score for score in json.loads(stored.read_bytes())["scores"]]
        first = 4 if sheet.tags["White"] == NAME else 3
        said = [comment.split()[:2] for comment in sheet.comments[first::2]]
        assert said == [["for", move] for move in sheet.moves[first::2]]
        assert (sheet.tags["Opening"], sheet.opening_plies) == ("Open", 3)
    with (tmp_path / "out").open(encoding="utf-8") as file:
        game = chess.pgn.read_game(file)
    assert [move.uci() for move in game.mainline_moves()] == list(sheets[0].moves)


def test_xiangqi_pgn_of_both_formats(tmp_path):
    text = exported(tmp_path, "pgn", ENDGAMES, shared("reference-records"))
    sheets = list(Xiangqi().game_files().read(text, "out"))
    assert len(sheets) == len(records_in(ENDGAMES)) + 11
    assert [list(s.moves) for s in sheets[:-11]] == [r["moves"] for r in records_in(ENDGAMES)]


def test_csv_has_a_row_for_each_trial(match, puzzles, tmp_path):
    text = exported(
        tmp_path, "csv", match, puzzles, ENDGAMES, shared("reference-records"), "--no-search"
    )
    rows = list(csv.DictReader(text.splitlines()))
    tasks = ["match"] * 4 + ["puzzle"] * 5 + ["endgame"] * (len(records_in(ENDGAMES)) + 11)
    assert [row["task"] for row in rows] == tasks
    for row, review in zip(rows, analyzed(match, "--stored-evals"), strict=False):
        assert (row["model"], float(row["acpl"])) == (f"'{NAME}", review[row["side"]]["acpl"])
    rewards = [record["result"]["rewards"]["reward"] for record in records_in(puzzles)]
    assert [float(row["reward"]) for row in rows[4:9]] == rewards
    assert (rows[-1]["cost"], rows[-1]["acpl"]) == ("", "")


def test_under_tags_each_move_of_the_winner_is_a_conversation(match, tmp_path):
    [won] = [r for r in records_in(match) if r.get("seats") and r["side"] == "black"]
    assert won["result"]["winner"] == won["seats"][1]["side"]
    chats = [json.loads(line)["messages"] for line in exported(tmp_path, "sft", match).splitlines()]
    assert {tuple(message["role"] for message in chat) for chat in chats} == {("user", "assistant")}
    assert [reply["content"].splitlines()[-1] for _, reply in chats] == [
        f"<uci_move>{move}</uci_move>" for move in won["moves"][1::2]
    ]


def test_a_refused_reply_is_no_example(tmp_path):
    class Stumbler:
        name = "stumbler"
        replies = iter(["oops", "<uci_move>a1a8</uci_move>"])

        def complete(self, messages):
            return next(self.replies)

    (tmp_path / "book").write_text("7k/8/6K1/8/8/8/8/R7 w - - 0 1")
    rules = {"opponents": [{"model": "random", "games": 1}], "judge": "off"}
    config = {"task": "match", "match": rules | {"openings": tmp_path / "book"}}
    run_suite(load_config(config | {"run": {"output_dir": tmp_path / "runs"}}), agent=Stumbler())
    [_, reply] = json.loads(exported(tmp_path, "sft", tmp_path / "runs"))["messages"]
    assert reply["content"] == "<uci_move>a1a8</uci_move>"


@pytest.mark.parametrize(
    ("more", "said"), [([ENDGAMES], "pick one with --game"), (["--depth", 9], "at depth 9")]
)
def test_a_refused_export_leaves_the_old_file(match, tmp_path, more, said):
    (tmp_path / "out").write_text("old")
    done = arena("export", match, *more, "--to", "pgn", "-o", tmp_path / "out")
    assert (done.returncode, said in done.stderr) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "runs"]
    assert (tmp_path / "out").read_text() == "old"


def test_no_record_is_overwritten(match):
    record = next(match.rglob("*.json"))
    assert arena("export", match, "--to", "csv", "-o", record).returncode == 2
    assert len(records_in(match)) == 4
