"""Move generation on a bare list of squares.

Testing a move means making it and looking for a check, which is the costly part. So each
generator first works out the few squares whose emptying or filling could matter to a king.
"""

from collections.abc import Iterator, Sequence
from itertools import compress

from agentarena_xiangqi.geometry import (
    CANNON,
    EMPTY,
    HORSE,
    HORSE_ATTACKS,
    HORSE_POSTS,
    KING,
    LEAPS,
    LINES,
    MOVE_NAMES,
    PAWN,
    PAWN_ATTACKS,
    RAYS,
    ROOK,
    SQUARES,
    STEPS,
)

Squares = list[int]


def is_attacked(squares: Squares, king: int, enemy: int) -> bool:
    """Whether `enemy` attacks a king on this square. Facing the other king counts."""
    rook, cannon, other_king = enemy * ROOK, enemy * CANNON, enemy * KING
    for ray in RAYS[king]:
        screened = False
        for square in ray:
            if piece := squares[square]:
                if screened:
                    if piece == cannon:
                        return True
                    break
                if piece == rook or piece == other_king:  # noqa: SIM109 (the hottest line)
                    return True
                screened = True
    horse = enemy * HORSE
    for origin, leg in HORSE_ATTACKS[king]:
        if squares[origin] == horse and not squares[leg]:
            return True
    pawn = enemy * PAWN
    for origin in PAWN_ATTACKS[enemy][king]:  # noqa: SIM110 (twice as fast as any())
        if squares[origin] == pawn:
            return True
    return False


def targets(squares: Squares, origin: int, side: int) -> list[int]:
    """Where the piece on `origin` can go, its own king's safety aside."""
    piece = squares[origin]
    if piece in STEPS:
        return [target for target in STEPS[piece][origin] if squares[target] * side <= 0]
    if piece in LEAPS:
        return [
            target
            for target, block in LEAPS[piece][origin]
            if not squares[block] and squares[target] * side <= 0
        ]
    found = []
    is_rook = piece * side == ROOK
    for ray in RAYS[origin]:
        screened = False
        for target in ray:
            if not (met := squares[target]):
                if not screened:
                    found.append(target)
            elif is_rook or screened:
                if met * side < 0:
                    found.append(target)
                break
            else:
                screened = True
    return found


def attacked_after(squares: Squares, origin: int, target: int, king: int, enemy: int) -> bool:
    """Whether the king now on `king` would be attacked once the move is made."""
    captured = squares[target]
    squares[target], squares[origin] = squares[origin], EMPTY
    attacked = is_attacked(squares, target if origin == king else king, enemy)
    squares[origin], squares[target] = squares[target], captured
    return attacked


def _sensitive_squares(squares: Squares, king: int, enemy: int) -> set[int]:
    """Where a piece leaving or arriving could start or end an attack by a piece that stays put."""
    sensitive: set[int] = set()
    long_range = (enemy * ROOK, enemy * CANNON, enemy * KING)
    for ray in RAYS[king]:
        for distance, square in enumerate(ray, start=1):
            if squares[square] in long_range:
                sensitive.update(ray[:distance])
    horse = enemy * HORSE
    for origin, leg in HORSE_ATTACKS[king]:
        if squares[origin] == horse:
            sensitive.update((origin, leg))
    return sensitive


def legal_moves(squares: Squares, side: int, king: int) -> Iterator[str]:
    """The king's moves come first, since a search often needs just one escape."""
    enemy = -side
    for target in targets(squares, king, side):
        if not attacked_after(squares, king, target, king, enemy):
            yield MOVE_NAMES[king][target]

    in_check = is_attacked(squares, king, enemy)
    sensitive = _sensitive_squares(squares, king, enemy)
    if in_check:
        sensitive.update(PAWN_ATTACKS[enemy][king])
    for origin in list(compress(SQUARES, squares)):
        if squares[origin] * side < 0 or origin == king:
            continue
        names, leaves_sensitive = MOVE_NAMES[origin], origin in sensitive
        for target in targets(squares, origin, side):
            if leaves_sensitive or target in sensitive:
                if not attacked_after(squares, origin, target, king, enemy):
                    yield names[target]
            elif not in_check:
                yield names[target]


def checking_moves(squares: Squares, side: int, king: int, enemy_king: int) -> list[str]:
    sensitive = _sensitive_squares(squares, enemy_king, side)
    lines = LINES[enemy_king]
    posts = {
        ROOK: lines,
        CANNON: lines,
        HORSE: HORSE_POSTS[enemy_king],
        PAWN: PAWN_ATTACKS[side][enemy_king],
    }
    checks = []
    for origin in list(compress(SQUARES, squares)):
        kind = squares[origin] * side
        if kind < 0:
            continue
        leaves_sensitive, direct = origin in sensitive, posts.get(kind, ())
        for target in targets(squares, origin, side):
            if (
                (leaves_sensitive or target in sensitive or target in direct)
                and attacked_after(squares, origin, target, enemy_king, side)
                and not attacked_after(squares, origin, target, king, -side)
            ):
                checks.append(MOVE_NAMES[origin][target])
    return checks


def stalemating_squares(squares: Squares, side: int, king: int) -> set[int] | None:
    """Where the enemy's next move must land to stalemate `side`. None if it could be anywhere.

    A piece that no pin can hold always has its step to an empty square off the king's lines.
    Only a move that takes the piece, or lands in its way, can take that step away.
    """
    lines = LINES[king]
    legs = [leg for _, leg in HORSE_ATTACKS[king]]
    landings: set[int] | None = None
    for origin in compress(SQUARES, squares):
        piece = squares[origin]
        if piece * side < 0 or origin == king or origin in lines or origin in legs:
            continue
        if piece in LEAPS:
            paths: Sequence[tuple[int, ...]] = LEAPS[piece][origin]
        elif piece in STEPS:
            paths = [(target,) for target in STEPS[piece][origin]]
        else:
            paths = [ray[:1] for ray in RAYS[origin]]
        for path in paths:
            if path[0] not in lines and not squares[path[0]] and not squares[path[-1]]:
                landings = {origin, *path} if landings is None else landings & {origin, *path}
                if not landings:
                    return landings
    return landings
