import gzip
import json
import shutil

import pytest

from agentarena.metrics.intervals import RATE, mean_of
from tests.analysis.diagnosis.helpers import (
    BACK_RANK,
    BACK_RANK_WIN,
    LADDER,
    LADDER_WIN,
    OTHER_LADDER_WIN,
    RESIGN,
    play,
    printed,
)
from tests.cli.in_process import arena
from tests.support.needs import shared


@pytest.fixture(scope="module")
def six_trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    play(
        folder,
        LADDER,
        # The reply is as simulated. The second simulation is over the budget, so not accepted.
        ["simulate a2a7 h8g8", "simulate a2a9", *LADDER_WIN],
        # The simulated reply is illegal, so there is none to compare.
        ["simulate b1b7 h8h7", *OTHER_LADDER_WIN],
        # A slower win. h8g7 is played, not h8h7; the next simulation is of a move not played.
        ["simulate g1g2 h8h7", "move g1g2", "simulate a2a7 g7g6", "move a2a6", *RESIGN],
    )
    play(
        folder,
        BACK_RANK,
        # The second simulation ends in mate, so no reply follows.
        ["simulate e2e8 a8e8 e1e8 g8h8", "move e2e8", "simulate e1e8", "move e1e8"],
        ["simulate", BACK_RANK_WIN[0], *RESIGN],
        ["simulate e2e9", *RESIGN],
    )
    return folder


def counts(row):
    return {name: (count["hits"], count["total"]) for name, count in row["counts"].items()}


def test_the_gaps_match_figures_worked_out_on_paper(six_trials):
    [row] = printed("diagnose", six_trials)
    assert counts(row) == {
        "first_move": (3, 6),
        "conversion": (2, 3),
        "proven_first_move": (5, 6),
        "proven_conversion": (3, 5),
        "simulation_illegal": (2, 7),
        "opponent_mismatch": (1, 3),
    }
    for name, (hits, total) in counts(row).items():
        assert row[f"{name}_rate"] == hits / total
    # The two cases are the units, and not the six trials.
    assert row["first_move_rate_95ci"] == list(mean_of([(1, 3), (2, 3)], RATE).interval)
    assert row["consistency"]["pass_hat_k_95ci"] == pytest.approx([0, 1 - 0.025**0.5], abs=1e-4)
    assert [row["consistency"][key] for key in ("k", "pass_at_k", "pass_hat_k")] == [3, 1, 0]
    assert (row["model"], row["setting"], row["n_trials"]) == ("scripted", "repl-sighted", 6)


def test_trials_keeps_the_earliest(six_trials):
    [row] = printed("diagnose", six_trials, "--trials", 2)
    assert counts(row)["first_move"] == (3, 4)
    assert [row["consistency"][key] for key in ("k", "pass_at_k", "pass_hat_k")] == [2, 1, 0.5]


def test_the_table_shows_counts_and_intervals(six_trials):
    text = " ".join(arena("diagnose", six_trials).stdout.split())
    assert "First move is the reference move 50.0 (8.2-91.8) 3/6" in text
    assert "resigned won position 3" in text


def test_a_record_that_does_not_replay_is_named_and_not_counted(six_trials, tmp_path):
    folder = shutil.copytree(six_trials, tmp_path / "runs")
    path = min(path for path in folder.rglob("*.json") if b"move b1b7" in path.read_bytes())
    path.write_bytes(path.read_bytes().replace(b"move b1b7", b"move b1b6"))
    done = arena("diagnose", folder, "--format", "json")
    [row] = json.loads(done.stdout)
    assert (done.returncode, row["n_trials"], list(row["not_replayed"])) == (1, 5, [str(path)])
    assert f"{path} does not replay" in done.stderr


def test_nothing_to_count_is_null_and_other_settings_are_not_pooled(tmp_path):
    case = {"id": "ladder", "fen": LADDER["fen"]}
    play(tmp_path / "one", case, LADDER_WIN)
    play(tmp_path / "two", case, LADDER_WIN, **{"budgets.max_turns": 10})
    rows = printed("diagnose", tmp_path)
    assert len(rows) == 2
    for name in ("first_move", "conversion", "simulation_illegal", "opponent_mismatch"):
        assert (rows[0][f"{name}_rate"], rows[0][f"{name}_rate_95ci"]) == (None, [None, None])
    assert (rows[0]["proven_first_move_rate"], rows[0]["consistency"]) == (1, None)


def test_the_references_records_agree_with_their_own_text():
    folder = shared("reference-records")
    rows = {(row["model"], row["setting"]): row for row in printed("diagnose", folder)}
    paths = sorted(folder.glob("*.json.gz"))
    assert len(rows) == len(paths) == 11
    for path in paths:
        record = json.loads(gzip.decompress(path.read_bytes()))
        endgame = record["endgame"]
        row = rows[endgame["model"], endgame.get("setting") or "repl-sighted"]
        told = [m["content"] for m in record["per_player_messages"]["red"] if m["role"] == "user"]
        simulations = [text.split() for text in told if text.startswith("Forward simulation (")]
        stopped = sum(words[2] != f"({words[4]}" for words in simulations)
        assert counts(row)["simulation_illegal"] == (stopped, len(simulations))
        assert row["first_move_rate"] == bool(endgame["matched_first_move"])
        assert len(row["losses"]) == (endgame["winner"] != "red")
    assert rows["gemini-3.1-pro", "repl-abl-S"]["opponent_mismatch_rate"] == 1
    assert rows["gemini-3.1-pro", "repl-abl-S"]["causes"] == {"walked_into_mate": 1}
