import json
from statistics import fmean

import pytest
from agentarena_chess import Chess

from agentarena.analysis.moves.review import review
from tests.analysis.moves.conftest import NAME
from tests.analysis.moves.helpers import analyzed, figures, program, succeeded
from tests.cli.in_process import arena
from tests.support.needs import ROOT, shared

FOOLS_MATE = "1. f3 {[%eval -0.5]} e5 {[%eval -0.4]} 2. g4 {[%eval #-1]} Qh4# 0-1"
KINGS_PAWN = "1. e4 {[%eval 0.05]} e5 {[%eval 0.25]}"
BLACK_FIRST = '[FEN "4k3/4p3/8/8/8/8/4P3/4K3 b - - 0 9"]'


@pytest.mark.parametrize(
    ("text", "challenge", "lichess"),
    [
        (FOOLS_MATE, ((65 + 959) / 2, 10 / 2), (513, 10)),
        (f"{KINGS_PAWN} 1-0", (10, 20), (10, 20)),
        (f'[Resigned "Black"] {KINGS_PAWN} 1-0', (10, 510), (10, 20)),
        (f'[Event "a"] {{[%eval 0.35]}} {KINGS_PAWN} *', (30, 20), (10, 20)),
        (f'[OpeningPlies "1"] {KINGS_PAWN} *', (None, 20), (None, 20)),
        ('[Resigned "White"] {[%eval 0.2]} 0-1', (1000, None), (None, None)),
        ('[Resigned "White"] 0-1', (None, None), (None, None)),
        (f"{BLACK_FIRST} 9... e5 {{[%eval 1]}} 10. e4 {{[%eval 0.3]}}", (70, None), (70, None)),
        (f"{BLACK_FIRST} {{[%eval 0]}} 9... e5 {{[%eval 25]}}", (None, 1000), (None, 1000)),
        (f"{KINGS_PAWN} 2. Nf3 *", (None, None), (None, None)),
        ("1. e4 e5 {[%eval 0.2]} *", (None, None), (None, None)),
    ],
)
def test_both_formulas(text, challenge, lichess):
    [sheet] = Chess().game_files().read(text, "f")
    found = [review("", Chess(), sheet, as_lichess=flag) for flag in (False, True)]
    assert [(each.white.acpl, each.black.acpl) for each in found] == [challenge, lichess]


def test_the_engines_own_choice_is_no_blunder():
    text = "1. e4 {[%eval -9] [%best e2e4]} e5 {[%eval 9] [%best d7d5]}"
    found = review("", Chess(), *Chess().game_files().read(text, "f"), as_lichess=True)
    assert (found.white.blunders, found.black.blunders) == (0, 1)


def test_a_game_without_evals_is_null_and_a_file_of_them_an_error(tmp_path):
    (tmp_path / "a.pgn").write_text(f"{FOOLS_MATE}\n\n1. e4 e5 *\n")
    (tmp_path / "b.pgn").write_text("1. e4 e5 *\n")
    _, bare = analyzed(tmp_path / "a.pgn", "--stored-evals")
    assert (bare["game"], bare["white"]["acpl"]) == (f"{tmp_path / 'a.pgn'}:3", None)
    done = arena("analyze", tmp_path / "b.pgn", "--stored-evals")
    assert (done.returncode, done.stdout) == (2, "")
    assert "b.pgn:1: it has no stored evaluations" in done.stderr


def test_records_and_their_export_give_the_figures_that_score_does(match, tmp_path):
    stored = analyzed(match, "--stored-evals")
    own = [side["acpl"] for pair in figures(stored) for side in pair if side["name"] == NAME]
    [row] = json.loads(succeeded("score", match, "--format", "json"))["rows"]
    assert (len(own), fmean(own)) == (4, pytest.approx(row["acpl"]))

    pgn = tmp_path / "games.pgn"
    succeeded("export", match, "--to", "pgn", "-o", pgn)
    assert pgn.read_text("utf-8").count('[Resigned "Black"]') == 2
    assert figures(analyzed(pgn, "--stored-evals")) == figures(stored)
    assert figures(analyzed(pgn, match, "--depth", 2)) == figures(stored) * 2


def test_judging_again_stores_judgements_and_does_only_what_is_left(match):
    before = set(match.rglob("*.judgement"))
    deeper = analyzed(match, "--depth", 3)
    lost, *kept = set(match.rglob("*.judgement")) - before
    assert len(kept) == 3
    assert all(each["judge"].endswith("depth 3") for each in deeper)
    lost.write_text("{")
    inodes = [path.stat().st_ino for path in kept]
    assert analyzed(match, "--depth", 3) == deeper
    assert [path.stat().st_ino for path in kept] == inodes
    assert analyzed(match, "--stored-evals") == deeper
    assert analyzed(match, "--stored-evals", "--depth", 2, "--hash", 16) != deeper


def test_people_may_play_on_where_our_rules_end_a_game(tmp_path):
    program("stockfish")
    dead = '[FEN "4k3/8/8/8/8/8/4r3/4K2N w - - 0 1"] 1. Kxe2 Kd7 2. Nf2 *'
    repeated = f'[FEN "4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1"] {"Kd1 Kf8 Ke1 Ke8 " * 4} Qb7 *'
    (tmp_path / "a.pgn").write_text(f"{dead}\n{repeated}")
    first, second = analyzed(tmp_path, "--depth", 4)
    assert (first["white"]["moves"], first["black"]["acpl"]) == (2, 0)
    assert second["white"]["acpl"] < 20


def test_xiangqi_records_of_both_formats_and_their_export(tmp_path):
    program("fairy-stockfish")
    theirs = shared("reference-records") / "repl-blind__invalid.json.gz"
    ours = tmp_path / "won.json"
    ours.write_bytes((ROOT / "records" / "endgames" / "sighted-checkmate.json").read_bytes())
    succeeded("export", ours, theirs, "--to", "pgn", "-o", tmp_path / "games.pgn")
    flags = ("--engine", "fairy-stockfish", "--depth", 4)
    found = analyzed(ours, theirs, tmp_path / "games.pgn", *flags)
    assert figures(found[:2]) == figures(found[2:])
    assert (found[0]["white"]["side"], found[0]["white"]["acpl"]) == ("red", 0)
    assert not list(theirs.parent.glob("*.judgement"))


def test_a_damaged_record_is_named_and_the_rest_are_shown(match):
    next(match.rglob("*.json")).write_text("{")
    done = arena("analyze", match, "--stored-evals")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1 + 3 * 2)
    assert "is damaged" in done.stderr
