import csv

import pytest
from agentarena_chess import Chess
from agentarena_xiangqi import Xiangqi

from agentarena.core.errors import UserError
from agentarena.sources.openings import Opening, read_openings
from tests.support.needs import shared

EPD = "rnbqkb1r/pppppppp/5n2/8/3P4/8/PPP1PPPP/RNBQKBNR w KQkq -"
INDIAN = Opening("Grün, Défense", f"{EPD} 1 2", ("d2d4", "g8f6"))
MATE = "1. f3 e5 2. g4 Qh4#"


def read(tmp_path, text, game=None, encoding="utf-8", notices=None):
    (tmp_path / "book").write_bytes(text.encode(encoding))
    return read_openings(tmp_path / "book", game or Chess(), notices)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize(
    "text",
    [
        "eco\tname\tpgn\nA45\tGrün, Défense\t1. d4 Nf6\n",
        "pgn\tname\n1. d4 Nf6\tGrün, Défense\n",
        'My book\r\n\r\n Name , UCI \r\n\r\n"Grün, Défense", d2d4  g8f6 \r\n',
        f"NAME;Moves;EPD\nGrün, Défense;1.d4 Nf6 *;{EPD}\n",
        "A45\tGrün, Défense\td2d4 g8f6\n",
        '[opening "Grün, Défense"]\n\n\n1. d4\n\nNf6 *\n',
    ],
)
def test_every_form_gives_the_same_opening(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding) == [INDIAN]


@pytest.mark.parametrize(
    ("text", "name", "counters"),
    [
        (f'{EPD} bm c4; id "a, b";\n', "a, b", "0 1"),
        (f"# a book\n\n {EPD} 1 2 \n", None, "1 2"),
        (f"fen\n{EPD}\n", None, "0 1"),
        (f"fen,name\n{EPD},x\n", "x", "0 1"),
        (f'[FEN "{EPD} 1 2"]\n*', None, "1 2"),
    ],
)
def test_a_position_alone_has_no_moves(tmp_path, text, name, counters):
    assert read(tmp_path, text) == [Opening(name, f"{EPD} {counters}", ())]


def test_moves_may_follow_a_tables_position(tmp_path):
    [opening] = read(tmp_path, f"fen,moves\n{EPD},c4 e6\n")
    assert opening.fen.startswith("rnbqkb1r/pppp1ppp/4pn2/8/2PP4/")
    assert opening.moves == ()


def test_xiangqi(tmp_path):
    fen = "rnbakab1r/9/1c4nc1/p1p1p1p1p/9/9/P1P1P1P1P/1C2C4/9/RNBAKABNR w - - 2 2"
    table = "name,moves\n中炮,H2-E2 H9-G7\n"
    assert read(tmp_path, table, Xiangqi()) == [Opening("中炮", fen, ("h2e2", "h9g7"))]
    assert read(tmp_path, fen, Xiangqi()) == [Opening(None, fen, ())]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "book: holds no opening"),
        ("name,pgn\na,1. e4\nb,1. e4 e4\n", "book:3: 'e4' is not a legal move"),
        ("name,pgn\na,1. e5\nb,1. e4\n", "book:2: 'e5' is not a legal move"),
        ("a,1. e5\nb,1. e4\n", "book:1: 'e5' is not a legal move"),
        ("name,uci\na,nonsense\nb,e2e4\n", "book:2: 'nonsense' is not a legal move"),
        ("name,pgn\na,1. e4\nb,\n", "book:3: it has no position and no moves"),
        (f"pgn,epd\n1. d4 d5,{EPD}\n", "book:2: its moves do not lead to its position"),
        (f"{EPD}\n8/8/8/8/8/8/8/8 w - -\n", "book:2: bad chess FEN"),
        (f"{EPD}\nhello\n", "book:2: is not a chess position"),
        (f"\n{MATE}\n", "book:2: the game is already over"),
        ('[Event "a"]\n\n1. e4 e5\n2. Ke3 *', "book:4: 'Ke3' is not a legal move"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, said):
    with pytest.raises(UserError, match=said):
        read(tmp_path, text)


def test_lichesss_book_is_read_but_for_its_two_mates():
    path, notices = shared("data/chess_openings.tsv"), []
    openings = read_openings(path, Chess(), notices)
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if "#" not in row["pgn"]]
    assert [(o.name, " ".join(o.moves), o.fen.rsplit(" ", 2)[0]) for o in openings] == [
        (row["name"], row["uci"], row["epd"]) for row in rows
    ]
    assert notices == [f"{path}: skipped 2 openings whose game is already over (line 9, 2331)"]


def test_one_odd_game_does_not_stop_a_book(tmp_path):
    notices, text = [], '[Event "a"]\n1. e4 -- *\n\n[Event "b"]\n1. d4 Nf6 *\nThe end'
    assert [each.moves for each in read(tmp_path, text, notices=notices)] == [INDIAN.moves]
    assert "book:2: '--' is a null move" in notices[0]


@pytest.mark.parametrize("header", ["opening", "My book, 2026", "[Lines]", "eco;opening"])
def test_any_title_may_stand_above_a_list_but_not_a_faulty_entry(tmp_path, header):
    line = "1.d4 {a} Nf6 (1... d5 (1... f5)) *"
    assert [each.moves for each in read(tmp_path, f"{header}\n{line}")] == [INDIAN.moves]
    with pytest.raises(UserError, match="book:1: is not a chess position"):
        read(tmp_path, f"Sf3 Sf6\n{line}")
