"""Puts a position into words: for a protocol's templates, and as the aid that a fork is given."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from agentarena.core.forks import Change
from agentarena.core.game import Game, Position
from agentarena.core.messages import IMAGE_PLACEHOLDER, BoardImage
from agentarena.core.referee import SeatRules
from agentarena.protocols.templating import Templates, built_in_templates

Aid = Callable[[Position], str]
"""Gives what is added to the message that opens each of an agent's turns."""

IMAGE_STYLE = 1
"""How images are drawn. A drawing that looks otherwise needs a new number."""

# Encloses an image's game and FEN in rendered text. No reply can hold it, so none can forge one.
_EDGE = "\ud800"


def take_images(text: str) -> tuple[str, tuple[BoardImage, ...]]:
    """Return rendered text with a mark in place of each image, and the images."""
    content, *rest = text.split(_EDGE)
    images = []
    for shown, after in zip(rest[::2], rest[1::2], strict=False):
        game, _, fen = shown.partition(" ")
        images.append(BoardImage(game, fen, IMAGE_STYLE, len(content)))
        content += IMAGE_PLACEHOLDER + after
    return content, tuple(images)


def position_functions(game: Game, board_as: str = "text") -> dict[str, Callable[[str], Any]]:
    """Return the functions of a FEN that a template may call, by name."""
    # One message often draws a position and lists its pieces.
    board = lru_cache(maxsize=1)(game.board)

    def pieces_of(fen: str) -> dict[str, dict[str, list[str]]]:
        """Return the squares by side and kind of piece."""
        squares: dict[str, Any] = {side: {} for side in game.sides}
        for piece in board(fen).pieces():
            squares[piece.side].setdefault(piece.kind, []).append(piece.square)
        return squares

    def board_of(fen: str) -> str:
        if board_as == "image":
            return f"{_EDGE}{game.name} {board(fen).fen()}{_EDGE}"
        return board(fen).draw() if board_as == "text" else ""

    return {
        "turn_of": lambda fen: board(fen).turn,
        "board_of": board_of,
        "pieces_of": pieces_of,
    }


@cache
def aid_for(change: Change, game: Game, seat: SeatRules) -> Aid | None:
    """Return the aid that a change consists of, if any. Every protocol has the same words."""
    sources = built_in_templates(("common", "fork"))
    if change not in sources:
        return None
    shared = {"board_as": "text", "show_fen": True, **position_functions(game)}
    templates = Templates(sources, {}, shared, {}, tidy=True)

    def aid(position: Position) -> str:
        board = position.board(game)
        facts = {"fen": board.fen(), "legal_moves": seat.legal_moves(board)}
        return templates.render(change.value, facts)

    return aid
