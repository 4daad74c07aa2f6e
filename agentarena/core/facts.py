"""Reads the facts that events carry off a board."""

from collections.abc import Sequence

from agentarena.core.events import IllegalPly, Material, Ply, Simulated, SimulatedPly
from agentarena.core.game import Board, Game

_LISTED_AFTER_ILLEGAL_PLY = 15
_LONGEST_ECHO = 40


def echo(word: str) -> str:
    """An agent's own word, short enough to quote back."""
    return word if len(word) <= _LONGEST_ECHO else f"{word[:_LONGEST_ECHO]}..."


def play(board: Board, move: str) -> Ply:
    """Push a legal move, and say what it did."""
    side, effect = board.turn, board.effect(move)
    board.push(move)
    return Ply(side, move, effect.piece, board.is_check(), effect.captured, effect.promotion)


def material(game: Game, board: Board) -> tuple[Material, ...]:
    values = game.piece_values
    counts = {side: dict.fromkeys(values, 0) for side in game.sides}
    for piece in board.pieces():
        if piece.kind in values:
            counts[piece.side][piece.kind] += 1
    return tuple(
        Material(side, held, float(sum(values[kind] * count for kind, count in held.items())))
        for side, held in counts.items()
    )


def simulate(board: Board, line: Sequence[str], max_plies: int) -> Simulated:
    """Try a line on the real board, so that its repetitions count, and take it back."""
    reader = board.turn
    plies: list[SimulatedPly] = []
    illegal = outcome = None
    for text in line[:max_plies]:
        move = board.find_move(text)
        if move is None:
            legal = board.legal_moves()
            listed = tuple(legal[:_LISTED_AFTER_ILLEGAL_PLY])
            illegal = IllegalPly(board.turn, echo(text), listed, len(legal))
            break
        ply = play(board, move)
        plies.append(SimulatedPly(ply, board.fen(), len(board.legal_moves())))
        if outcome := board.outcome():
            break
    for _ in plies:
        board.pop()
    return Simulated(reader, tuple(plies), illegal, outcome, cut_off=len(line) > max_plies)
