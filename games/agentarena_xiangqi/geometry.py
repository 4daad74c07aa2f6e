"""Squares, piece codes, and where each piece can step, as tables built once.

A square is `rank * 9 + file`. A piece is its kind's code, positive for Red and negative for
Black, so that `piece * side > 0` means "one of ours".
"""

from collections.abc import Iterable

RED, BLACK = 1, -1
SIDE_NAMES = {RED: "red", BLACK: "black"}

EMPTY, KING, ADVISOR, ELEPHANT, HORSE, ROOK, CANNON, PAWN = range(8)
KIND_NAMES = ("", "king", "advisor", "elephant", "horse", "rook", "cannon", "pawn")
LETTERS = {
    side * kind: letter if side == RED else letter.lower()
    for kind, letter in enumerate("KABNRCP", start=KING)
    for side in SIDE_NAMES
}

FILES, RANKS = 9, 10
FILE_NAMES = "abcdefghi"
SQUARES = range(FILES * RANKS)
SQUARE_NAMES = tuple(f"{FILE_NAMES[square % FILES]}{square // FILES}" for square in SQUARES)
MOVE_NAMES = tuple(tuple(origin + target for target in SQUARE_NAMES) for origin in SQUARE_NAMES)
MOVE_SQUARES = {
    MOVE_NAMES[origin][target]: (origin, target) for origin in SQUARES for target in SQUARES
}

_Offset = tuple[int, int]
_STRAIGHT = ((0, 1), (0, -1), (1, 0), (-1, 0))
_DIAGONAL = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def _shift(square: int, files: int, ranks: int) -> int | None:
    file, rank = square % FILES + files, square // FILES + ranks
    return rank * FILES + file if 0 <= file < FILES and 0 <= rank < RANKS else None


def _rank_from_home(square: int, side: int) -> int:
    return square // FILES if side == RED else RANKS - 1 - square // FILES


def on_own_half(square: int, side: int) -> bool:
    return _rank_from_home(square, side) <= 4


def in_palace(square: int, side: int) -> bool:
    return _rank_from_home(square, side) <= 2 and 3 <= square % FILES <= 5


def _reach(square: int, offsets: Iterable[_Offset]) -> tuple[int, ...]:
    return tuple(target for offset in offsets if (target := _shift(square, *offset)) is not None)


def _steps(kind: int, square: int, side: int) -> tuple[int, ...]:
    if kind == PAWN:
        sideways = () if on_own_half(square, side) else ((1, 0), (-1, 0))
        return _reach(square, ((0, side), *sideways))
    near = _reach(square, _STRAIGHT if kind == KING else _DIAGONAL)
    return tuple(target for target in near if in_palace(target, side))


def _leaps(kind: int, square: int, side: int) -> tuple[tuple[int, int], ...]:
    if kind == ELEPHANT:
        paths = [((2 * x, 2 * y), (x, y)) for x, y in _DIAGONAL]
    else:
        paths = [((2 * x + y * s, 2 * y + x * s), (x, y)) for x, y in _STRAIGHT for s in (1, -1)]
    return tuple(
        (target, block)
        for path, first_step in paths
        if (target := _shift(square, *path)) is not None
        and (block := _shift(square, *first_step)) is not None
        and (kind == HORSE or on_own_half(target, side))
    )


STEPS = {
    side * kind: tuple(_steps(kind, square, side) for square in SQUARES)
    for kind in (KING, ADVISOR, PAWN)
    for side in SIDE_NAMES
}
"""By piece and square: the targets of a move that nothing can block."""

LEAPS = {
    side * kind: tuple(_leaps(kind, square, side) for square in SQUARES)
    for kind in (ELEPHANT, HORSE)
    for side in SIDE_NAMES
}
"""By piece and square: each target, with the square that blocks it."""

RAYS = tuple(
    tuple(
        ray
        for x, y in _STRAIGHT
        if (ray := _reach(square, ((x * step, y * step) for step in range(1, RANKS))))
    )
    for square in SQUARES
)
"""By square: the squares in each direction, nearest first."""


def _horse_attacks() -> tuple[tuple[tuple[int, int], ...], ...]:
    attacks: list[list[tuple[int, int]]] = [[] for _ in SQUARES]
    for origin in SQUARES:
        for target, leg in LEAPS[HORSE][origin]:
            attacks[target].append((origin, leg))
    return tuple(map(tuple, attacks))


HORSE_ATTACKS = _horse_attacks()
"""By square: where a horse attacks it from, with the square that blocks that horse."""

PAWN_ATTACKS = {
    side: tuple(
        tuple(
            origin for origin in _reach(square, _STRAIGHT) if square in STEPS[side * PAWN][origin]
        )
        for square in SQUARES
    )
    for side in SIDE_NAMES
}
"""By attacking side and square: where a pawn attacks it from."""

LINES = tuple(frozenset(target for ray in rays for target in ray) for rays in RAYS)
"""By square: the rest of its file and rank."""

HORSE_POSTS = tuple(frozenset(origin for origin, _ in attacks) for attacks in HORSE_ATTACKS)
"""By square: where a horse would stand to attack it."""
