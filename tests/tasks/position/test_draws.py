"""Where positions come from, and how they are divided between training and testing."""

import gzip
import json
import re

import pytest
from msgspec.structs import replace

from agentarena import load_config, run_suite
from agentarena.core.errors import UserError
from agentarena.core.game import Position
from agentarena.core.plugins import load_game
from agentarena.sources import game_files, position_draws
from agentarena.tasks.setup import case_set
from tests.support.needs import shared
from tests.tasks.match.helpers import match_config
from tests.tasks.position.helpers import (
    BACK_RANK,
    FREE_QUEEN,
    as_pgn,
    drawn,
    position_config,
    random_games,
)
from tests.tasks.puzzle import helpers as puzzles

GAMES = list(random_games(40))


def boards(cases):
    return {" ".join(case.fen.split()[:2]) for case in cases.chosen}


def game_of(case):
    line = (*(case.lead_in.moves if case.lead_in else ()), case.first_move)
    return [n for n, sheet in enumerate(GAMES) if sheet.moves[: len(line)] == line]


@pytest.mark.parametrize("game", ["chess", "xiangqi"])
def test_a_games_position_has_its_history_and_the_move_that_was_played(saved, game):
    sheets = list(random_games(5, game=game))
    cases = drawn(saved(as_pgn(sheets, game)), game, count=20).chosen
    assert len({case.fen for case in cases}) == len({case.id for case in cases}) == 20
    for case in cases:
        before = case.lead_in.moves if case.lead_in else ()
        assert Position(sheets[0].fen, before).board(load_game(game)).fen() == case.fen
        assert (*before, case.first_move) in [sheet.moves[: len(before) + 1] for sheet in sheets]


def test_each_game_gives_one_position_before_any_gives_two(saved):
    path = saved(as_pgn(GAMES))
    more, fewer = drawn(path, count=100).chosen, drawn(path, count=40).chosen
    assert more[:40] == fewer != drawn(path, count=40, seed=1).chosen
    told_apart = [games[0] for case in fewer if len(games := game_of(case)) == 1]
    assert len(set(told_apart)) == len(told_apart) > 30


def test_a_draw_is_the_same_however_the_file_is_saved_cut_or_held(saved, monkeypatch):
    text = as_pgn(GAMES)
    usual = drawn(saved(text), count=6, split="test").chosen
    assert len(usual) == 6
    spaced = text.replace("]\n[", "]\n\n[")
    for other in (
        gzip.compress(text.encode()),
        text.replace("\n", "\r\n").encode("utf-16"),
        spaced,
        f"My games\n\n{text}",
        re.sub(r"(?m)^\[.*\n", "", text),
    ):
        assert drawn(saved(other), count=6, split="test").chosen == usual
    monkeypatch.setattr(position_draws, "_SPARE_ENTRIES", -35)  # It takes several passes.
    assert drawn(saved(text), count=6, split="test").chosen == usual


@pytest.mark.parametrize("size", [7, 100, 1000])
def test_games_and_their_lines_are_found_wherever_a_block_ends(size):
    text = as_pgn(GAMES[:6])
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    found = [
        pair
        for batch in game_files.PgnText("f", blocks, game_files.TAGS).rows().batches
        for pair in zip(*batch, strict=True)
    ]
    starts = [n for n, line in enumerate(text.split("\n"), start=1) if line.startswith("[Event")]
    assert [number for number, _ in found] == starts
    assert [game.strip() for _, game in found] == [as_pgn([each]).strip() for each in GAMES[:6]]


def test_no_position_or_game_is_in_both_splits_whatever_the_seed_or_file(saved):
    retagged = [replace(sheet, tags={"Site": "elsewhere"}) for sheet in reversed(GAMES)]
    train = drawn(saved(as_pgn(GAMES), name="a"), count=9999, split="train")
    test = drawn(saved(as_pgn(retagged), name="b"), count=9999, split="test", seed=5)
    assert len(train.chosen) > 200 > len(test.chosen) > 5
    assert not boards(train) & boards(test)
    games = [{g[0] for c in each.chosen if len(g := game_of(c)) == 1} for each in (train, test)]
    assert all(games)
    assert not games[0] & games[1]

    # The same positions, with other counters and with no game, keep their sides.
    lines = "\n".join(f"{case.fen.rsplit(' ', 2)[0]} 7 30" for case in train.chosen + test.chosen)
    assert boards(drawn(saved(lines, name="c"), count=9999, split="test")) == boards(test)


def test_a_splits_membership_never_changes(saved):
    """Models that were trained on one version are evaluated with the next."""
    sheets = as_pgn(random_games(30))
    ids = [case.id for case in drawn(saved(sheets), split="test").chosen]
    assert (len(ids), ids[:2]) == (12, ["fen-dbda83a655", "fen-51a4093805"])


def test_puzzles_and_positions_share_the_split_and_a_linked_game_stays_on_one_side(saved):
    few = load_game("chess").built_in_puzzles()[:180]
    rows = [f"{case.id},{case.fen},{' '.join(case.solution)}" for case in few]
    path = saved("\n".join(["PuzzleId,FEN,Moves", *rows]), name="unlinked")
    sides = {split: puzzles.drawn(path, split=split) for split in ("train", "test", "all")}
    assert boards(sides["train"]) | boards(sides["test"]) == boards(sides["all"])
    assert boards(sides["test"]) == boards(drawn(path, split="test"))
    assert not boards(sides["train"]) & boards(sides["test"])

    rows = [
        f"p{n},{case.fen},{' '.join(case.solution)},https://lichess.org/g{n // 6}{end}"
        for n, case in enumerate(few)
        for end in [("#3", "/black#8")[n % 2]]
    ]
    path = saved("\n".join(["PuzzleId,FEN,Moves,GameUrl", *rows]))
    train, test = (puzzles.drawn(path, split=s) for s in ("train", "test"))
    games = [{int(case.id[1:]) // 6 for case in each.chosen} for each in (train, test)]
    assert all(games)
    assert not games[0] & games[1]
    assert boards(drawn(path, split="test")) == boards(test)


def test_the_default_lichess_puzzles_no_longer_overlap():
    path = shared("data/lichess_puzzles.csv")
    train, test = (
        case_set(puzzles.puzzle_config(path, seed=seed, split=split))
        for seed, split in enumerate(("train", "test"))
    )
    assert len(train.chosen) == 100
    assert len(test.chosen) > 5
    assert not boards(train) & boards(test)


@pytest.mark.parametrize(
    ("text", "move"),
    [
        (f"{BACK_RANK}\n", None),
        (f"# Two comments\n// and a blank\n\n{BACK_RANK};\n{BACK_RANK}", None),
        (f'{BACK_RANK[:-4]} bm Ra8# Ra7; id "first";', "a1a8"),
        (f"fen,note\n{BACK_RANK},a fine one\n", None),
        (f"FEN;best_move\n{BACK_RANK};Ra8#\n", "a1a8"),
        (json.dumps({"fen": BACK_RANK, "rating": 900}), None),
        (f'[FEN "{BACK_RANK}"]\n\n*\n', None),
        (f'Games of 1999\n\n[FEN "{BACK_RANK}"]\n\n1. Ra8# 1-0\n', "a1a8"),
    ],
)
def test_each_kind_of_file_gives_its_position(saved, text, move):
    cases = drawn(saved(text), count=1)
    assert [(case.fen, case.first_move) for case in cases.chosen] == [(BACK_RANK, move)]
    assert not cases.notices


def test_a_puzzle_gives_the_position_after_its_set_up_move_unless_the_column_is_named(tmp_path):
    path, fen = puzzles.save(tmp_path / "p.csv", puzzles.BACK_RANK), puzzles.BACK_RANK.split(",")[1]
    [case] = drawn(path).chosen
    assert (case.lead_in.fen, case.lead_in.moves, case.first_move) == (fen, ("c8b8",), "d2d8")
    assert (case.rating, case.solution) == (450, ())
    assert drawn(path, columns="fen").chosen[0].fen == fen


def test_our_records_give_their_games_positions(tmp_path):
    run_suite(match_config(tmp_path / "games", {"model": "random"}))
    [record] = (tmp_path / "games").rglob("*.json")
    moves = json.loads(record.read_text())["moves"]
    for path in (tmp_path / "games", record):
        cases = sorted(
            drawn(path).chosen, key=lambda case: len(case.lead_in.moves) if case.lead_in else 0
        )
        assert [case.first_move for case in cases] == moves
    with pytest.raises(UserError, match="has no xiangqi position"):
        drawn(tmp_path / "games", "xiangqi")


def test_a_record_of_a_position_gives_that_position_with_its_history(saved):
    config = position_config(saved(as_pgn(GAMES)), {"model": "random"}, count=3, judge=False)
    run_suite(config)
    played, again = case_set(config).chosen, drawn("runs").chosen
    assert {(c.fen, c.lead_in) for c in again} == {(c.fen, c.lead_in) for c in played}


def test_a_faulty_game_is_named_and_left_out_and_a_finished_position_is_skipped(saved):
    mated = '[FEN "R5k1/5ppp/8/8/8/8/8/4K3 b - - 0 1"]\n\n1-0\n\n'
    cases = drawn(
        saved(f'{mated}[Event "?"]\n\n1. e4 e4 *\n\n[Event "?"]\n\n1. d4 d5 *\n'), count=3
    )
    assert {case.first_move for case in cases.chosen} == {"d2d4", "d7d5"}
    assert re.search(r"left out: .*f:5: 'e4' is not a legal move", cases.notices[0])
    assert "has 2 positions, fewer than the 3 asked for" in cases.notices[1]


@pytest.mark.parametrize(
    ("text", "keys", "said"),
    [
        ("", {}, "no row near its top has a FEN"),
        ('[Event "?"]\n\n1. e5 *', {}, "f:1: 'e5' is not a legal move"),
        (gzip.compress(as_pgn(GAMES).encode())[:-40], {}, "damaged or incomplete"),
        (f"fen,note\n{BACK_RANK},x", {"columns": "fem"}, "positions.columns: .*fen"),
        (BACK_RANK, {"split": "validation"}, "train"),
    ],
    ids=["empty", "illegal", "cut", "column", "split"],
)
def test_bad_input_is_refused_with_its_cause(saved, text, keys, said):
    with pytest.raises(UserError, match=said):
        drawn(saved(text), **keys)


def test_a_run_keeps_its_positions_for_every_model_when_the_file_changes(saved):
    path, off = saved(f"{BACK_RANK}\n"), {"positions.judge": False, "positions.split": "all"}
    run_suite(position_config(path, off | {"model": "random"}, count=1))
    saved(f"{FREE_QUEEN}\n")
    assert boards(drawn(path, count=1)) == {BACK_RANK[:-8]}
    assert [case.fen for case in drawn(path, count=2).chosen] == [BACK_RANK, FREE_QUEEN]
    with pytest.raises(UserError, match=r"positions.seed \(was 0, now 1\)"):
        run_suite(position_config(path, off | {"model": "random"}, seed=1))
    with pytest.raises(UserError, match="holds positions from another file named f"):
        drawn(saved(f"{FREE_QUEEN}\n\n", name="other/f"))
    with pytest.raises(UserError, match="add task: position"):
        case_set(load_config({"positions": {"count": 3}}))


def test_any_themes_takes_a_puzzle_with_one_of_them_and_drops_the_default_theme(tmp_path):
    def themes(path=None, **keys):
        cases = case_set(puzzles.puzzle_config(path, seed=0, num_puzzles=999, **keys)).chosen
        return {theme for case in cases for theme in case.themes if theme.startswith("mateIn")}

    assert themes(any_themes="matein1, mateIn3") == {"mateIn1", "mateIn3"}
    assert themes(any_themes=["mateIn1", "mateIn3"], themes=["mateIn3"]) == {"mateIn3"}
    path = puzzles.save(tmp_path / "p.csv", puzzles.TWO_MATES, puzzles.BACK_RANK)
    assert themes(path, any_themes=["mateIn1", "fork"]) == {"mateIn1"}
    assert themes(path, any_themes=["mateIn1", "mateIn2"]) == {"mateIn1", "mateIn2"}
    for source in (None, path):
        with pytest.raises(UserError, match="mateIm1"):
            themes(source, any_themes=["mateIm1"])
