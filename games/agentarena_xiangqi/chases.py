"""Perpetual chases, after the Asian Xiangqi Federation's rules as Fairy-Stockfish applies them."""

from collections.abc import Iterator, Sequence

from agentarena_xiangqi.geometry import (
    BLACK,
    CANNON,
    EMPTY,
    HORSE,
    KING,
    MOVE_SQUARES,
    PAWN,
    RED,
    ROOK,
    SQUARES,
    on_own_half,
)
from agentarena_xiangqi.moves import Squares, attacked_after, is_attacked, targets

_WORTH = {ROOK: 2, CANNON: 1, HORSE: 1}
"""Protection does not save a piece from one of less worth. The other kinds have 0."""


def perpetual_chasers(squares: Squares, cycle: Sequence[str]) -> set[int]:
    """Return the sides that chase one piece with each of their moves in a cycle from `squares`."""
    chased = {side: {at for at in SQUARES if squares[at] * side < 0} for side in (RED, BLACK)}
    for origin, target in map(MOVE_SQUARES.__getitem__, cycle):
        side = _side(squares[origin])
        chased[side] = {at for at in chased[side] if _is_chased(squares, origin, target, at)}
        chased[-side] = {target if at == origin else at for at in chased[-side]}
        squares = _after(squares, origin, target)
    return {side for side in chased if chased[side]}


def _is_chased(before: Squares, origin: int, target: int, victim: int) -> bool:
    """Tell whether the move from `origin` to `target` makes a new threat against a piece."""
    after = _after(before, origin, target)
    for attacker in _threats(after, victim):
        was_at = origin if attacker == target else attacker
        backs_away = abs(attacker - victim) > abs(was_at - victim)
        if backs_away or was_at not in _attackers(before, victim):
            return True
        # An old attack counts only if the move has left a protector unable to take back.
        has_protector = _attackers(_after(after, attacker, victim), victim)
        if has_protector and was_at not in _threats(before, victim):
            return True
    return False


def _threats(squares: Squares, victim: int) -> Iterator[int]:
    """Yield the squares of the pieces that threaten to win a piece."""
    kind, owner = abs(squares[victim]), _side(squares[victim])
    if kind == KING or (kind == PAWN and on_own_half(victim, owner)):
        return
    # A check forbids most captures, but only for the moment.
    legal = not any(is_attacked(squares, squares.index(s * KING), -s) for s in (RED, BLACK))
    for origin in _attackers(squares, victim, legal=legal):
        attacker = abs(squares[origin])
        offers_exchange = attacker == kind and victim in _attackers(squares, origin, legal=legal)
        if attacker in (KING, PAWN) or offers_exchange:
            continue
        is_protected = _attackers(_after(squares, origin, victim), victim, legal=legal)
        if not is_protected or _WORTH.get(kind, 0) > _WORTH.get(attacker, 0):
            yield origin


def _attackers(squares: Squares, victim: int, *, legal: bool = False) -> list[int]:
    """Return the squares of the pieces that attack a piece, or with `legal` that may take it."""
    side = -_side(squares[victim])
    king = squares.index(side * KING)
    return [
        origin
        for origin in SQUARES
        if squares[origin] * side > 0
        and victim in targets(squares, origin, side)
        and not (legal and attacked_after(squares, origin, victim, king, -side))
    ]


def _side(piece: int) -> int:
    return RED if piece > 0 else BLACK


def _after(squares: Squares, origin: int, target: int) -> Squares:
    moved = list(squares)
    moved[origin], moved[target] = EMPTY, squares[origin]
    return moved
