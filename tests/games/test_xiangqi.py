import csv
import itertools
import json
import random
from collections import Counter
from contextlib import suppress

import pytest
from agentarena_xiangqi import Xiangqi
from agentarena_xiangqi.geometry import MOVE_SQUARES
from agentarena_xiangqi.moves import targets
from hypothesis import given
from hypothesis import strategies as st

from agentarena.core.errors import IllegalMoveError, InvalidPositionError
from agentarena.core.game import Outcome, Position
from tests.support.needs import missing, shared

GAME = Xiangqi()
WHOLE_GAME = GAME.with_competition_rules()
DRAWN = Outcome("draw", "repetition")
CASES = GAME.benchmark().split("main")


def table(name):
    with shared(f"data/{name}").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def perft(board, depth):
    if depth == 1:
        return len(board.legal_moves())
    nodes = 0
    for move in board.legal_moves():
        board.push(move)
        nodes += perft(board, depth - 1)
        board.pop()
    return nodes


@pytest.mark.parametrize(
    ("fewest", "most"), [(0, 500_000), pytest.param(500_000, 60_000_000, marks=pytest.mark.opt_in)]
)
def test_perft(fewest, most):
    rows = [row for row in table("xiangqi_perft.tsv") if fewest <= int(row["nodes"]) < most]
    assert len(rows) > 10
    for row in rows:
        assert perft(GAME.board(row["fen"]), int(row["depth"])) == int(row["nodes"]), row


def random_walks(plies, games_per_start=1):
    rng = random.Random(7)
    for fen in [GAME.start_fen] * 4 + [case.fen for case in CASES] * games_per_start:
        board = GAME.board(fen)
        for _ in range(plies * (10 if fen == GAME.start_fen else 1)):
            yield board
            if not board.legal_moves():
                break
            board.push(rng.choice(board.legal_moves()))


def oracle():
    try:
        import pyffish
    except ImportError:
        missing("pyffish")
    return pyffish


def theirs(move):
    return f"{move[0]}{int(move[1]) + 1}{move[2]}{int(move[3]) + 1}"


@pytest.mark.parametrize("step", [9, pytest.param(1, marks=pytest.mark.opt_in)])
def test_random_games_agree_with_pyffish(step):
    pyffish, rng = oracle(), random.Random(1)
    for board in itertools.islice(random_walks(10), 0, None, step):
        fen, moves = board.fen(), board.legal_moves()
        assert sorted(map(theirs, moves)) == sorted(pyffish.legal_moves("xiangqi", fen, [])), fen
        if moves:
            move = rng.choice(moves)
            board.push(move)
            assert board.fen() == pyffish.get_fen("xiangqi", fen, [theirs(move)])
            assert board.is_check() == pyffish.gives_check("xiangqi", fen, [theirs(move)])
            board.pop()


def test_the_shortcuts_for_searching_agree_with_making_every_move():
    previous, stalemates = (), 0
    sparse = [case.fen for case in CASES if sum(map(str.isalpha, case.fen)) < 11]
    for board in [*map(GAME.board, sparse), *(GAME.board(b.fen()) for b in random_walks(20))]:
        fen, key, checks, finishers = board.fen(), board.key(), set(), set()
        for move in board.legal_moves():
            board.push(move)
            if board.is_check():
                checks.add(move)
            elif not board.legal_moves():
                finishers.add(move)
            board.pop()
        assert (board.fen(), board.key()) == (fen, key)
        assert set(board.checking_moves()) == checks, fen
        assert finishers <= set(board.quiet_finishers()) <= set(board.legal_moves()), fen
        assert {m for m in previous if board.is_legal(m)} == set(previous) & {*board.legal_moves()}
        previous, stalemates = (*previous[-40:], *board.legal_moves()), stalemates + len(finishers)
    assert stalemates


def test_equal_positions_have_equal_keys():
    for board in random_walks(10):
        assert board.key() == GAME.board(board.fen()).key()


def ruling(game, fen, moves):
    board = game.board(fen)
    list(board.play_line(moves))
    before = board.fen()
    outcome = board.outcome()
    assert board.fen() == before
    return outcome


def with_colours_swapped(fen, moves):
    placement, turn, *_ = fen.split()
    fen = f"{'/'.join(placement.swapcase().split('/')[::-1])} {'b' if turn == 'w' else 'w'}"
    return fen, [move.translate(str.maketrans("0123456789", "9876543210")) for move in moves]


def test_repetition_rulings():
    rows = table("xiangqi_repetition.tsv")
    assert len(rows) == 40
    reasons = {"perpetual check": "perpetual_check", "chase": "perpetual_chase"}
    for row in rows:
        fen, moves = row["fen"], row["moves"].split()
        winner = row["expected"].replace("disputed", row["pyffish_result"]).removesuffix("_wins")
        expected = DRAWN if winner == "draw" else Outcome(winner, reasons[row["kind"]])
        assert ruling(WHOLE_GAME, fen, moves) == expected, row
        assert ruling(WHOLE_GAME, GAME.mirror_fen(fen), map(GAME.mirror_move, moves)) == expected
        swapped = ruling(WHOLE_GAME, *with_colours_swapped(fen, moves))
        assert swapped.winner == (winner if winner == "draw" else GAME.opponent(winner)), row
        assert ruling(GAME, fen, moves) == (DRAWN if row["kind"] == "chase" else expected), row


@pytest.mark.parametrize(
    ("fen", "cycle", "winner"),
    [
        # The rook backs away along its attack. Pikafish calls this a draw.
        ("9/3k5/7R1/2n6/9/9/9/9/4K4/9 w", "h7c7 c6a7 c7h7 a7c6", "black"),
        # The rook is pinned, and may not take the cannon. pyffish calls this a chase.
        ("3k5/9/4r4/9/9/9/7c1/4R4/9/4K4 w", "e2e3 h3h2 e3e2 h2h3", "draw"),
        # The rook attacks two cannons in turn, and so chases neither.
        ("3k5/9/c8/4R3c/9/p8/9/9/9/4K4 w", "e6e7 a4b4 e7e6 b4a4", "draw"),
    ],
)
def test_chases_that_the_table_lacks(fen, cycle, winner):
    assert ruling(WHOLE_GAME, fen, cycle.split() * 2).winner == winner


def quiet_moves(board):
    """Yield each move that neither captures nor repeats, while the board stands after it."""
    for move in board.legal_moves():
        if not board.effect(move).captured:
            board.push(move)
            if board.occurrences() == 1:
                yield move
            board.pop()


def quiet_line(board, rng, checked=None):
    """Play and yield quiet moves. Only `checked` is put in check, and as often as can be."""

    def liking():
        if not board.is_check():
            return 0
        return 1 if board.turn == checked and list(quiet_moves(board)) else -1

    while True:
        board.push(move := max((liking(), rng.random(), each) for each in quiet_moves(board))[-1])
        yield move


def test_sixty_quiet_moves_draw_a_whole_game_only():
    board = WHOLE_GAME.board(GAME.start_fen)
    line = list(itertools.islice(quiet_line(board, random.Random(0)), 120))
    assert board.outcome() == Outcome("draw", "sixty_moves")
    assert Position(GAME.start_fen, line).board(GAME).outcome() is None
    board.pop()
    assert board.outcome() is None


@pytest.mark.parametrize(
    ("move", "outcome"),
    [
        ("a3a4", Outcome("draw", "sixty_moves")),
        ("i8i6", None),
        ("h0h9", Outcome("red", "checkmate")),
    ],
)
def test_a_capture_or_a_mate_forestalls_that_draw_but_a_pawns_move_does_not(move, outcome):
    fen = "3k5/8R/9/8p/9/9/P8/9/9/4K2R1 w - - 119 90"
    assert Position(fen, (move,)).board(WHOLE_GAME).outcome() == outcome


@pytest.mark.parametrize("checked", [None, "red", "black"])
def test_checks_beyond_ten_put_off_that_draw_as_in_pyffish(checked):
    pyffish, fen = oracle(), "r3k1b2/9/9/9/9/9/9/9/9/2BK4R w - - {} 90"
    board, line = WHOLE_GAME.board(fen.format(60)), []
    for move in quiet_line(board, random.Random(1), checked):
        line.append(theirs(move))
        # Its limit is 20 plies lower, except under the protocol UCCI.
        is_drawn, _ = pyffish.is_optional_game_end("xiangqi", fen.format(40), line)
        assert bool(board.outcome()) == is_drawn, line
        if is_drawn:
            break
    assert board.outcome()
    assert (len(line) > 60) == bool(checked)


def pursuits(board):
    """Yield the cycles in which a piece attacks another, which flees and is attacked again."""

    def reach(move):
        squares, at = board._squares, MOVE_SQUARES[move][1]
        return targets(squares, at, 1 if squares[at] > 0 else -1)

    def quiet_moves():
        return [move for move in board.legal_moves() if not board.effect(move).captured]

    for move in quiet_moves():
        board.push(move)
        back = move[2:] + move[:2]
        for reply in quiet_moves():
            if MOVE_SQUARES[reply][0] in reach(move):
                board.push(reply)
                board.push(back)
                if MOVE_SQUARES[reply][1] in reach(back):
                    yield [move, reply, back, reply[2:] + reply[:2]]
                board.pop()
                board.pop()
        board.pop()


@pytest.mark.parametrize("step", [40, pytest.param(1, marks=pytest.mark.opt_in)])
def test_generated_repetitions_agree_with_pyffish(step):
    pyffish, verdicts = oracle(), Counter()
    for board in itertools.islice(random_walks(10), 0, None, step):
        fen = board.engine_fen()
        for cycle in pursuits(GAME.board(fen)):
            with suppress(IllegalMoveError):
                ours, line = ruling(WHOLE_GAME, fen, cycle * 2), [*map(theirs, cycle * 2)]
                _, value = pyffish.is_optional_game_end("xiangqi", fen, line)
                winner = board.turn if value > 0 else GAME.opponent(board.turn) if value else "draw"
                verdicts[ours.reason if ours.winner == winner else "other"] += 1
    assert min(verdicts["perpetual_chase"], verdicts["repetition"]) > 20
    # pyffish does not always ask whether a capture, or a king's recapture, would be legal.
    assert verdicts["other"] <= verdicts.total() / 50


@pytest.mark.parametrize(
    ("fen", "reason"),
    [
        ("3k2CC1/4Pp3/9/9/8R/3n4c/2Pn5/8B/5p3/4K4 b", "checkmate"),
        ("9/4P4/3kC4/9/9/9/9/9/4K4/9 b", "stalemate"),
    ],
)
def test_a_side_with_no_move_loses(fen, reason):
    assert GAME.board(fen).outcome() == Outcome("red", reason)


def test_other_spellings_of_a_fen():
    other = " rheakaehr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RHEAKAEHR  R "
    assert GAME.board(other).fen() == GAME.start_fen


@pytest.mark.parametrize(
    ("fen", "cause"),
    [
        ("4k4/9/9/9/9/9/9/9/9/3K5", "side to move"),
        ("4k4/9/9/9/9/9/9/9/3K5 w", "10 ranks, not 9"),
        ("4k5/9/9/9/9/9/9/9/9/3K5 w", "rank 9 has 10 files"),
        ("4k4/9/9/9/4Q4/9/9/9/9/3K5 w", "'Q' on rank 5"),
        ("9/9/9/9/9/9/9/9/9/3K5 w", "black has no king"),
        ("3K5/9/9/9/9/9/9/9/9/4k4 w", "outside its palace"),
        ("4k4/9/9/9/4R4/9/9/9/9/3K5 w", "black is in check"),
        ("4k4/9/9/9/9/9/9/9/9/4K4 w", "face each other"),
        ("4k4/9/9/9/9/9/9/9/9/3K5 w - - x 1", "ending"),
    ],
)
def test_a_bad_fen_is_refused_with_its_cause(fen, cause):
    with pytest.raises(InvalidPositionError, match=cause):
        GAME.board(fen)


@given(st.sampled_from(CASES), st.integers(0, 70), st.integers(0, 3), st.text(max_size=3))
def test_a_mangled_fen_is_refused_or_round_trips(case, at, removed, inserted):
    try:
        board = GAME.board(case.fen[:at] + inserted + case.fen[at + removed :])
    except InvalidPositionError:
        return
    assert GAME.board(board.fen()).legal_moves() == board.legal_moves()


def test_composed_positions_are_accepted():
    for line in shared("data/xiangqi_classics.jsonl").read_text(encoding="utf-8").splitlines():
        fen = json.loads(line)["fen"]
        assert GAME.board(fen).fen().split()[0] == fen.split()[0]


def test_the_drawing_puts_each_piece_under_its_file_and_beside_its_rank():
    for case in CASES:
        board = GAME.board(case.fen)
        header, *lines = board.draw().splitlines()
        assert board.draw().isascii()
        ranks = {line[0]: line for line in lines}
        for piece in board.pieces():
            letter = ranks[piece.square[1]][header.index(piece.square[0])]
            assert letter.isupper() == (piece.side == "red")
            assert letter.lower() == {"horse": "n", "elephant": "b"}.get(piece.kind, piece.kind[0])
