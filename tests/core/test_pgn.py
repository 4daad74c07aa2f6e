import gzip
import io
import random

import chess.engine
import chess.pgn
import pytest
from agentarena_chess import Chess
from agentarena_xiangqi import Xiangqi
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from agentarena.core.centipawns import centipawns
from agentarena.core.errors import UserError
from agentarena.core.scoresheets import PovScore, Score, Scoresheet
from agentarena.sources.game_files import read_game_text
from tests.analysis.moves.helpers import HOSTILE, passed_by_pgn_extract
from tests.support.needs import shared

PGN = Chess().game_files()
GAME = """[Event "x"]
[White "Grünfeld"]
[Result "0-1"]

1. f3 { [%eval -0.5] [%clk 0:03:00] weak } 1... e5 $1 (1... d5 { ) } (1... c5) 2. e3)
2. g4?? { [%eval #-1] } Qh4# 0-1
"""


def read(text, files=PGN):
    return list(files.read(text, "f"))


def by_python_chess(text):
    stream = io.StringIO(text)
    for game in iter(lambda: chess.pgn.read_game(stream), None):
        assert not game.errors
        scores = [node.eval() and node.eval().relative for node in game.mainline()]
        yield (
            tuple(move.uci() for move in game.mainline_moves()),
            tuple(None if s is None else Score(s.score(), s.mate()) for s in scores),
        )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize(
    "text",
    [
        GAME,
        GAME.replace("\n", "\r\n"),
        GAME.replace("\n", " \n\n\n "),
        GAME.replace("White", " WHITE ").replace("Result", "result").replace("eval", "Eval"),
        GAME.replace("\n", " ").replace(". ", "."),
        f"% made by hand\n; today\n{GAME}{{ the end }}\n\x1a",
    ],
)
def test_a_game_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    [sheet] = Chess().game_files().read(read_game_text(tmp_path / "f"), "f")
    assert sheet.moves == ("f2f3", "e7e5", "g2g4", "d8h4")
    assert sheet.scores == (Score(50), None, Score(mate=1), None)
    assert (sheet.tags["White"], sheet.comments[0], sheet.winner) == ("Grünfeld", "weak", "black")
    assert sheet.resigned is None


@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ("Game one: 1. e4 *\nd4 (1. c4) d5", ["e2e4", "d2d4 d7d5"]),
        ("1. e4 e5\n1. d4 d5", ["e2e4 e7e5", "d2d4 d7d5"]),
        ('1. e4\n[Event "b"]\n1 d4 1 ... d5 *\ufeff[Event "c"] 1-0', ["e2e4", "d2d4 d7d5", ""]),
        ("1. e2-e4 ♞f6 2. e5 d5 3. exd6 e.p. +-", ["e2e4 g8f6 e4e5 d7d5 e5d6"]),
        ('[FEN "4k3/8/8/8/8/8/8/4K2R w K - 0 1"] 1. 0-0 Kd7', ["e1g1 e8d7"]),
        ('[FEN "4k3/8/8/8/8/8/4r3/4K2N w - - 0 1"] 1. Kxe2 Kd7 1/2-1/2', ["e1e2 e8d7"]),
        ('[White "a "b" c"] [Variant "From Position"] 1. e4 *', ["e2e4"]),
    ],
)
def test_what_people_write(text, moves):
    assert [" ".join(sheet.moves) for sheet in read(text)] == moves


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("1. e4 e5\n2. Ke3 Nc6 *", "f:2: 'Ke3' is not a legal move"),
        ("1. e4 e5\n2. Sf3 Nc6 *", "f:2: 'Sf3' is not a legal move"),
        ("1. d4 d5 2. Nf3 Nf6\n3. Nd2 *", "f:2: 'Nd2' could be more than one move"),
        *[(f"1. e4\n{null} 2. d4 *", f"f:2: '{null}' is a null") for null in ("--", "Z0", "0000")],
        ('[Event "a"]\n[variant "Chess960"]\n1. e4 *', "f:2: the game is Chess960, not chess"),
        ('[Event "a"]\n[FEN "8/8 w"]\n*', "f:2: bad chess FEN"),
        ('[Result "1-0"]\n\n1. e4 e5\n2. Nf3\n', "f:4: the game seems cut short"),
        ('[Result "1-0"]\n\n1. e4\n\n[Result "*"] *', "f:3: the game seems cut short"),
        ("1. e4 e5\n3. Nf3 *", "f:2: move 3 stands where move 2 is due"),
        ("1. e4\n{ e5 *", "f:2: a comment is never closed"),
        ('1. e4 { e5 *\n\n[Event "b"]\n1. d4 { } d5 *', "f:1: a comment is never closed"),
        ("1. e4\n(1. d4 e5 *", "f:2: a variation is never closed"),
        ("1. e4 ) e5 *", r"f:1: '\)' is out of place"),
        ('[White "a"]\n[White "b"] *', "f:2: the game has a second White tag"),
        ("[Event x]", "f:1: a tag must look like"),
        ('[OpeningPlies "2"] 1. e4 *', "f:1: OpeningPlies must be a number from 0 to 1"),
        ("eco,pgn\nA00,1. Nh3 d5 2. g3\nA00, 1. a3", "f:1: is not PGN"),
        ("<html>\n", "f:1: is not PGN"),
        ('{"a": 1}', "f: holds no game"),
        ("\n", "f: holds no game"),
    ],
)
def test_no_game_is_shortened_in_silence(text, said):
    with pytest.raises(UserError, match=said):
        read(text)


def test_a_packed_file_is_read_and_a_huge_one_refused(tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(gzip.compress(GAME.encode()))
    assert list(Chess().game_files().read(read_game_text(tmp_path / "f"), "f")) == read(GAME)
    monkeypatch.setattr("agentarena.sources.game_files.MAX_WHOLE_MB", 0)
    with pytest.raises(UserError, match="limit of 0 MB"):
        Chess().game_files().read(read_game_text(tmp_path / "f"), "f")


def test_lichesss_games_read_as_in_python_chess():
    text = shared("data/lichess-analysis/games.pgn").read_text("utf-8")
    assert [(sheet.moves, sheet.scores) for sheet in read(text)] == list(by_python_chess(text))


def random_sheet(game, text, seed):
    draw, board, moves = random.Random(seed), game.board(game.start_fen), []
    for _ in range(seed % 4):
        board.push(draw.choice(board.legal_moves()))
    fen = board.fen()
    while len(moves) < 12 and not board.outcome():
        moves.append(draw.choice(board.legal_moves()))
        board.push(moves[-1])
    scores = [draw.choice([None, Score(draw.randint(-9999, 9999)), Score(mate=-3)]) for _ in moves]
    return Scoresheet(
        fen,
        tuple(moves),
        {"Black": text},
        scores=(*scores[:-1], Score(-7)),
        comments=(text, text, *[""] * (len(moves) - 2)),
        start_score=Score(1),
    )


def essentials(sheet):
    return replace(sheet, tags={}, comments=(), line=0)


@given(st.text() | st.text('{}[]%;"\\\n eval1.0'), st.integers(0, 999))
def test_any_text_stays_text(text, seed):
    for game in (Chess(), Xiangqi()):
        files, sheet = game.game_files(), random_sheet(game, text, seed)
        [again] = read(files.write(sheet), files)
        assert essentials(again) == essentials(sheet)


def test_other_programs_read_hostile_text_as_text(tmp_path):
    sheets = [random_sheet(Chess(), text, seed) for seed, text in enumerate(HOSTILE)]
    sheets.append(Scoresheet(Chess.start_fen, (), winner="black", start_score=Score(20)))
    text = "".join(map(PGN.write, sheets))
    (tmp_path / "f.pgn").write_text(text, "utf-8")
    assert passed_by_pgn_extract(tmp_path / "f.pgn") == len(sheets)
    assert list(by_python_chess(text)) == [(sheet.moves, sheet.scores) for sheet in sheets]
    again = read(text)
    assert again[0].tags["Black"] == HOSTILE[0]
    assert again[-2].comments[0].replace(" ", "") == HOSTILE[-1]


@pytest.mark.parametrize("moves", ["H2-E2 H9-G7", "h2e2 h9g7", "C2=5 H8+7", "炮二平五 马8进7"])
def test_xiangqi_in_any_notation(tmp_path, moves):
    (tmp_path / "f").write_bytes(
        f'[Game "Chinese Chess"]\n[Event "全国象棋个人赛"]\n[Red "许银川"]\n1. {moves} *'.encode(
            "gbk"
        )
    )
    [sheet] = Xiangqi().game_files().read(read_game_text(tmp_path / "f"), "f")
    written = Xiangqi().game_files().write(sheet)
    assert written.startswith('[Game "Chinese Chess"]\n[Format "ICCS"]\n')
    assert '[Red "许银川"]' in written
    assert written.endswith("\n\n1. H2-E2 H9-G7 *\n\n")


@pytest.mark.parametrize("score", [Score(0), Score(35), Score(mate=-2), Score(mate=0)], ids=repr)
def test_a_score_is_seen_from_either_side_as_python_chess_sees_it(score):
    theirs = (
        chess.engine.Cp(score.centipawns) if score.mate is None else chess.engine.Mate(score.mate)
    )
    for side, colour in (("white", chess.WHITE), ("black", chess.BLACK)):
        ours, seen = PovScore(score, "black").pov(side), chess.engine.PovScore(theirs, chess.BLACK)
        assert centipawns(ours) == seen.pov(colour).score(mate_score=1000)
    assert PovScore(-score, "white").pov("black") == score
    assert (-score == score) == (score == Score(0))


@pytest.mark.parametrize("moves", ["f3 e5 g4 Qh4#", "e4 f6 d4 g5 Qh5#"])
def test_mate_in_zero_is_against_the_side_to_move(moves):
    [sheet] = read(f"{moves} {{ [%eval #0] }} *")
    assert sheet.scores[-1] == Score(mate=0)
    assert "[%eval #0]" in PGN.write(sheet)


GOOD = '[Event "good"]\n[Result "1-0"]\n\n1. c4 c5 1-0\n\n'


def each_of(text):
    return [getattr(each, "cause", None) or each.moves for each in PGN.read_each(text, "f")]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("\n1. e4 e5 2. Ke3 Nc6 3. d4 *", "not a legal move"),
        ("\n1. e4 { e5 *", "comment is never closed"),
        ("\n1. e4 (1. d4 e5 *", "variation is never closed"),
        ("\n1. e4 ) e5 ] 2. d4 *", "out of place"),
        ("\n1. e4 e5 3. d4 *", "move 2 is due"),
        ('[Round 1]\n[Site "a"]\n\n1. e4 *', "a tag must look like"),
        ('[Variant "Atomic"]\n\n1. e4 *', "not chess"),
        ('[Result "1-0"]\n\n1. e4', "cut short"),
        ('[FEN "nrbqkbrn/pppppppp/8/8/8/8/PPPPPPPP/NRBQKBRN w KQkq - 0 1"] *', "castling right"),
    ],
)
def test_a_fault_spoils_one_game_only(odd, cause):
    before, fault, after = each_of(f'{GOOD}[Event "odd"]\n{odd}\n\n{GOOD}')
    assert before == after == ("c2c4", "c7c5")
    assert cause in fault


@pytest.mark.parametrize(
    "prose",
    [
        "====\nThanks (for reading!\nhttp://a.invalid/",
        "White missed Qh5, and lost.",
        "2026 [a] :)",
        "2026 ===",
    ],
)
def test_text_around_games_is_skipped(prose):
    assert each_of(f"{prose}\n{GOOD}{prose}\n{GOOD.strip()} {prose}") == [("c2c4", "c7c5")] * 2


def test_a_faulty_game_without_tags_is_not_taken_for_prose():
    assert ["is not" in each for each in each_of(f"{GOOD}1. Sf3 Sf6 *\ne5 e4 *")] == [0, 1, 1]


@pytest.mark.parametrize(
    ("tag", "ending", "winner"),
    [
        ("1:0", "1:0", "white"),
        ("0 - 1", "0 - 1", "black"),
        ("0.5-0.5", "0.5-0.5", "draw"),
        ("1/2 1/2", "1/2 1/2", "draw"),
        ("1-0 (time)", "1-0 (time)", "white"),
        ("1-0", "1-0 White wins on time", "white"),
        ("+/-", "+/-", None),
        ("0-0", "0-0", None),
        ("draw", "", None),
        ("Illegal move 2 (Ke3)", "Illegal move\n2 (Ke3)", None),
    ],
)
def test_unusual_results(tag, ending, winner):
    first, second = read(f'[Event "a"]\n[Result "{tag}"]\n\n1. e4 e5 {ending}\n\n{GOOD}')
    assert (first.moves, first.winner, len(second.moves)) == (("e2e4", "e7e5"), winner, 2)


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_game_of_tags_alone_lends_none_to_the_next(gap):
    unplayed = '[Event "x"]\n[Result "1-0"]\n[FEN "4k3/8/8/8/8/8/8/4K2R w K - 0 1"]'
    assert each_of(f"{unplayed}{gap}{GOOD}{unplayed}") == [(), ("c2c4", "c7c5"), ()]


@pytest.mark.parametrize("move", ["exd6ep", "exd6 ep", "exd6e.p.+", "e:d6", "exd6±", "exd6!N"])
def test_a_suffix_is_no_part_of_a_move(move):
    assert read(f"1. e4 a6N 2. e5+- d5, 3. {move} *")[0].moves[-1] == "e5d6"


@pytest.mark.parametrize("move", ["a8N", "a8=N", "a8(N)", "a8/N", "a7-a8n"])
def test_a_promotion_is_no_suffix(move):
    assert read(f'[FEN "4k3/P7/8/8/8/8/7P/4K3 w KQkq e6 0 1"] {move}')[0].moves == ("a7a8n",)


@pytest.mark.parametrize(
    ("written", "centipawns"),
    [
        ("32,20 -5,21", [32, -5]),
        ("32 -15", [32, -15]),
        ("0.32,20 1,21", [32, 100]),
        ("+0.32/20 -1/3", [32, -100]),
        ("1 -2", [100, -200]),
        ("0,32 -0,05", [32, -5]),
    ],
)
def test_the_unit_of_evaluations_is_told_from_the_whole_game(written, centipawns):
    [sheet] = read("1. e4 {{[%eval {}]}} e5 {{[%eval {}]}}".format(*written.split()))
    assert [-sheet.scores[0].centipawns, sheet.scores[1].centipawns] == centipawns


def test_an_unclear_unit_gives_no_scores_and_says_so():
    [sheet] = read("1. e4 {[%eval 0,32]} e5 {[%eval 1,25]}")
    assert (sheet.scores, "pawns or in centipawns" in sheet.score_fault) == ((), True)


@pytest.mark.parametrize("mate", ["#-3", "#-3,20", "#-3/20", "-M3", "M-3"])
def test_a_mate_in_any_spelling(mate):
    assert read(f"1. e4 e5 {{[%eval {mate}]}}")[0].scores[1] == Score(mate=-3)


@pytest.mark.parametrize(
    "moves",
    [
        "Che2 Hg7 2. Cxe6 c5 3. H0c2",
        "Che3 Nhg8 2. Cxe7 Pc6 3. Nbc3",
        "h3e3 h10g8 2. e3e7 c7c6 3. b1c3",
        "Ｃ２＝５ Ｈ８＋７ 2、Ｃ５＋４ Ｐ３＋１ 3. Ｈ８＋７",  # noqa: RUF001
    ],
)
def test_xiangqi_as_xboard_and_fairy_stockfish_write_it(saved, moves):
    [sheet] = read(read_game_text(saved(f'[White "a"]\n1. {moves} *')), Xiangqi().game_files())
    assert (" ".join(sheet.moves), sheet.tags["Red"]) == ("h2e2 h9g7 e2e6 c6c5 b0c2", "a")


def test_xiangqi_ranks_are_not_guessed():
    with pytest.raises(UserError, match="'Ra2' could count ranks from 0 or from 1"):
        read("1. Ra2 *", Xiangqi().game_files())


def test_fairy_stockfishs_own_san_is_read():
    pyffish, game, draw = pytest.importorskip("pyffish"), Xiangqi(), random.Random(0)
    board, moves = game.board(game.start_fen), []
    while len(moves) < 60 and not board.outcome():
        moves.append(draw.choice(board.legal_moves()))
        board.push(moves[-1])
    theirs = [f"{m[0]}{int(m[1]) + 1}{m[2]}{int(m[3]) + 1}" for m in moves]
    words = pyffish.get_san_moves("xiangqi", game.start_fen, theirs)
    assert list(game.game_files().read_moves(game.start_fen, words)) == moves


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"XQ\x12\xbe\0\0\0\0", "XQF"),
        (b"XQ\n\0\0\0", "XQF"),
        (b"CCBridge Record\0", "CCBridge"),
        (b"FORMAT  WXF\nRED a ; 1137 ;;\nSTART{\n 1. C8.5 c2.5\n}END", "WXF"),
        (b"<html><div>[DhtmlXQ_movelist]2625[/DhtmlXQ_movelist]", "DhtmlXQ"),
    ],
)
def test_a_format_that_is_not_read_is_named(saved, data, name):
    with pytest.raises(UserError, match=f"f: is {name}, a format that is not read"):
        read_game_text(saved(data))
