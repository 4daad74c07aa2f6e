"""Every move that chess can have, by name, so that no search formats or parses one."""

import chess

_PROMOTIONS = (chess.QUEEN, chess.ROOK, chess.BISHOP, chess.KNIGHT)


def _all_moves() -> list[chess.Move]:
    moves = []
    for origin in chess.SQUARES:
        for target in chess.SQUARES:
            if origin == target:
                continue
            moves.append(chess.Move(origin, target))
            ranks = chess.square_rank(origin), chess.square_rank(target)
            if ranks in ((6, 7), (1, 0)) and chess.square_distance(origin, target) == 1:
                moves += [chess.Move(origin, target, kind) for kind in _PROMOTIONS]
    return moves


MOVES = {move.uci(): move for move in _all_moves()}
"""The null move is not among them."""

NAMES = {(move.from_square, move.to_square, move.promotion): name for name, move in MOVES.items()}

CASTLING_ONTO_ROOK = {"e1h1": "e1g1", "e1a1": "e1c1", "e8h8": "e8g8", "e8a8": "e8c8"}
