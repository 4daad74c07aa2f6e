"""Tables of positions and of whole games, as people publish them."""

import csv
import io
import json

import chess
import pyarrow
import pyarrow.parquet
import pytest
from agentarena_chess import Chess

from agentarena import UserError, load_cases
from agentarena.core.game import Position
from agentarena.core.plugins import load_game
from agentarena.sources.openings import read_openings
from tests.tasks.position.helpers import as_pgn, drawn, random_games
from tests.tasks.puzzle import helpers as puzzles

GAMES = list(random_games(9, plies=10))
FENS = [Position(sheet.fen, sheet.moves[:4]).board(Chess()).fen() for sheet in GAMES]
SHUFFLED = "qbnnrkbr/pppppppp/8/8/8/8/PPPPPPPP/QBNNRKBR w {} - 0 1"


def as_csv(rows, header=True, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=delimiter)
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


FORMATS = {
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "parquet": as_parquet,
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "json": lambda rows: json.dumps({"games": rows}, indent=1),
    "json on one line": json.dumps,
    "pandas": lambda rows: json.dumps(
        {name: {n: row[name] for n, row in enumerate(rows)} for name in rows[0]}
    ),
}
each_format = pytest.mark.parametrize("form", FORMATS)


def san(sheet):
    return list(Chess().game_files().write_moves(sheet.fen, sheet.moves))


def movetext(sheet):
    return as_pgn([sheet]).partition("\n\n")[2].strip()


def end(sheet):
    return Position(sheet.fen, sheet.moves).board(Chess()).fen()


GAME_ROWS = {
    "chess.com": lambda sheet: {
        "url": "https://www.chess.com/game/live/1",
        "pgn": as_pgn([sheet]),
        "initial_setup": sheet.fen,
        "fen": end(sheet),
        "rules": "chess",
    },
    "lichess's data set": lambda sheet: {
        "Result": "1-0",
        "WhiteElo": 1500,
        "movetext": movetext(sheet).replace(" 2.", " { [%clk 0:03:00] } 2.").replace("*", "1-0"),
    },
    "lichess's api": lambda sheet: {
        "variant": "standard",
        "winner": "white",
        "moves": " ".join(san(sheet)),
        "lastFen": end(sheet),
    },
    "lists": lambda sheet: {"moves_san": san(sheet), "moves_uci": list(sheet.moves), "eco": "A00"},
    "a start and its moves": lambda sheet: {"fen": sheet.fen, "moves": ",".join(sheet.moves)},
    "one column of pgn": lambda sheet: {"text": as_pgn([sheet])},
    "one column of moves": lambda sheet: {"transcript": " ".join(san(sheet))},
}


@each_format
@pytest.mark.parametrize("kind", GAME_ROWS)
def test_a_table_of_games_gives_the_draw_that_their_pgn_gives(saved, kind, form):
    expected = drawn(saved(as_pgn(GAMES), name="pgn"), count=12).chosen
    found = drawn(saved(FORMATS[form](list(map(GAME_ROWS[kind], GAMES)))), count=12)
    assert (found.chosen, found.notices) == (expected, ())


@pytest.mark.parametrize("kind", GAME_ROWS)
def test_a_table_of_games_is_not_taken_for_puzzles(saved, kind):
    with pytest.raises(UserError, match="table of whole games"):
        puzzles.drawn(saved(FORMATS["json"](list(map(GAME_ROWS[kind], GAMES)))))


@pytest.mark.parametrize("game", ["xiangqi", "chess960"])
def test_other_games_in_a_table(saved, game):
    rules = load_game(game)
    start = rules.starting_positions()[-1]
    board = rules.board(start)
    moves = [board.push(move := board.legal_moves()[0]) or move for _ in range(3)]
    row = {"moves": " ".join(moves)} | ({} if game == "xiangqi" else {"FEN": start})
    assert {case.first_move for case in drawn(saved(as_csv([row])), game).chosen} == set(moves)


def test_a_game_may_have_a_start_of_its_own_and_one_of_another_variant_is_named(saved):
    rows = [{"variant": "standard", "moves": "e4 e5"}] * 3
    rows += [{"variant": "fromPosition", "initialFen": FENS[0], "moves": GAMES[0].moves[4:6]}]
    rows += [{"variant": "atomic", "moves": "d4 d5"}]
    found = drawn(saved(FORMATS["json lines"](rows)))
    assert {case.first_move for case in found.chosen} == {"e2e4", "e7e5", *GAMES[0].moves[4:6]}
    assert "f:5: the game is atomic, not chess" in found.notices[0]


def test_games_that_cannot_be_read_never_give_their_last_positions(saved):
    with pytest.raises(UserError, match="the game is atomic"):
        drawn(saved("variant,moves\natomic,e4 e5\n"))


def test_a_set_up_move_is_kept_beside_a_column_of_best_moves(saved):
    moves = GAMES[0].moves
    path = saved(f"fen,moves,best_move\n{FENS[0]},{' '.join(moves[4:8])},{moves[5]}")
    assert puzzles.drawn(path).chosen[0].solution == moves[5:8]


def test_columns_chooses_between_a_rows_games_and_its_position(saved):
    path = saved(as_csv(list(map(GAME_ROWS["chess.com"], GAMES))))
    assert {case.fen for case in drawn(path, columns="fen").chosen} == set(map(end, GAMES))
    assert drawn(path, columns="pgn").chosen == drawn(path).chosen


BESIDE_A_FEN = {
    "an engine's even line": lambda s: {"line": " ".join(s.moves[4:]), "depth": 30},
    "an engine's line by another name": lambda s: {"moves": " ".join(s.moves[4:8]), "cp": 12},
    "a pv and the players' rating": lambda s: {"pv": list(s.moves[4:6]), "elo": 1500},
    "lines of any length": lambda s: {"moves": " ".join(s.moves[4 : 6 + int(s.tags["Round"]) % 2])},
    "the last move": lambda s: {"last_move": s.moves[3], "rating": 1500},
    "the moves so far": lambda s: {"moves": " ".join(s.moves[:4]), "result": "1-0"},
    "the moves so far, and who won": lambda s: {"moves": s.moves[:4], "winner": "white"},
    "the whole game": lambda s: {"pgn": as_pgn([s])},
    "the legal moves": lambda s: {
        "legal_moves": Position(s.fen, s.moves[:4]).board(Chess()).legal_moves()
    },
    "several good moves": lambda s: {
        f"top_{n}": Position(s.fen, s.moves[:4]).board(Chess()).legal_moves()[n] for n in (0, -1)
    },
}


@pytest.mark.parametrize("form", ["csv", "json lines", "parquet"])
@pytest.mark.parametrize("kind", BESIDE_A_FEN)
def test_a_position_stands_as_it_is_whatever_is_beside_it(saved, kind, form):
    rows = [{"fen": fen} | BESIDE_A_FEN[kind](s) for fen, s in zip(FENS, GAMES, strict=True)]
    found = {case.fen: case.first_move for case in drawn(saved(FORMATS[form](rows))).chosen}
    has_a_line = list(BESIDE_A_FEN).index(kind) < 4
    moves = [sheet.moves[4] if has_a_line else None for sheet in GAMES]
    assert found == dict(zip(FENS, moves, strict=True))


def test_an_engines_line_is_a_puzzle_for_the_side_to_move(saved):
    found = puzzles.drawn(saved(f"fen,line,cp\n{FENS[0]},{' '.join(GAMES[0].moves[4:8])},20"))
    assert [(case.fen, case.solution) for case in found.chosen] == [(FENS[0], GAMES[0].moves[4:7])]
    assert "the side to move begins" in str(found.notices)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{fen},{n - 4}" for n, fen in enumerate(FENS)),
        "\n".join(f"0.{n}\t{fen}\t1-0" for n, fen in enumerate(FENS)),
        "\n".join(f"{fen},30,{sheet.moves[4]}" for fen, sheet in zip(FENS, GAMES, strict=True)),
        "\n".join(["fen", *(f'"{fen}"' for fen in FENS)]),
        json.dumps(FENS),
        json.dumps({"fens": FENS, "name": "mine"}),
        json.dumps({"fen": FENS, "cp": list(range(9))}),
    ],
    ids=range(7),
)
def test_positions_need_no_header(saved, text):
    assert {case.fen for case in drawn(saved(text)).chosen} == set(FENS)


@pytest.mark.parametrize(
    ("row", "right"),
    [("1500,x,{fen},{line}", "3,4"), ("{fen},{line},30", "1,2"), ("{line},{fen}", "2,1")],
)
def test_without_a_header_only_lichesss_order_is_known(saved, row, right):
    lines = (" ".join(sheet.moves[4:8]) for sheet in GAMES)
    path = saved("\n".join(row.format(fen=f, line=m) for f, m in zip(FENS, lines, strict=True)))
    for draw, key in (drawn, "positions"), (puzzles.drawn, "puzzles"):
        with pytest.raises(UserError, match=f"no header.* {key}.columns .*'{right}'"):
            draw(path)
    found = puzzles.drawn(path, columns=right).chosen
    assert {(case.solution, case.rating) for case in found} == {(s.moves[5:8], None) for s in GAMES}


@pytest.mark.parametrize("note", ["(text),(before the move),(UCI),(points),", "Sorted by id"])
def test_a_note_under_the_header_is_named_and_changes_no_draw(saved, note):
    rows, wanted = puzzles.numbered_rows(30, lambda n: 440 + n), {"max_rating": 450}
    expected = puzzles.drawn(saved("\n".join([puzzles.HEADER, *rows]), name="plain"), **wanted)
    found = puzzles.drawn(saved("\n".join(["Mine", puzzles.HEADER, note, *rows])), **wanted)
    assert (found.chosen, len(found.chosen)) == (expected.chosen, 11)
    assert "f:3 is left out: it has no position" in found.notices[0]


@pytest.mark.parametrize("rights", ["HEhe", "EHeh", "KQkq", "He", "h", "Eh"])
@pytest.mark.parametrize("row", ["{}", "a,{}", '{} id "a";', '{{"fen": "{}"}}'])
def test_castling_rights_by_file_are_kept(saved, rights, row):
    fen = SHUFFLED.format(rights)
    path, expected = saved(row.format(fen)), chess.Board(fen, chess960=True).fen()
    assert [case.fen for case in drawn(path, "chess960").chosen] == [expected]
    assert [case.fen for case in load_cases(path=path, game="chess960")] == [expected]
    assert [opening.fen for opening in read_openings(path, load_game("chess960"))] == [expected]


@pytest.mark.parametrize("rights", ["HEhe", "KQkq", "kq", "E"])
def test_a_position_of_chess960_is_not_played_as_chess(saved, rights):
    with pytest.raises(UserError, match="set game: chess960"):
        drawn(saved(SHUFFLED.format(rights)))


def test_cases_and_openings_may_be_parquet(saved):
    path = saved(as_parquet([{"id": "a", "fen": FENS[0], "moves": list(GAMES[0].moves[:4])}]))
    assert [(case.id, case.fen) for case in load_cases(path=path, game="chess")] == [("a", FENS[0])]
    assert [opening.moves for opening in read_openings(path, Chess())] == [GAMES[0].moves[:4]]
