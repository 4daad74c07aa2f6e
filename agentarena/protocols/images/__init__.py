"""Draws board images as PNGs: the report's diagrams, with coordinates round the edge."""

import asyncio
import base64
import html
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

from agentarena.core.diagram import Diagram
from agentarena.core.errors import InfrastructureError, UserError
from agentarena.core.game import Game, Piece
from agentarena.core.grid import diagram_of, squares_of
from agentarena.core.messages import NO_PNGS, BoardImage, Pngs
from agentarena.core.plugins import load_game
from agentarena.core.text import one_line
from agentarena.protocols.positions import IMAGE_STYLE
from agentarena.system.extras import require
from agentarena.system.machine import cores

_SQUARE_PIXELS = 64
_MARGIN = 0.5
_IMAGES_KEPT = 1024
_FACES_AND_INKS = (("#fff", "#000"), ("#222", "#fff"))


def require_board_images(game: Game) -> None:
    """Raise `UserError` if this game's boards cannot be made into images here."""
    require("resvg_py", "images")
    squares, pieces = squares_of(game), game.board(game.start_fen).pieces()
    if not squares or not squares.issuperset(piece.square for piece in pieces):
        raise UserError(f"{game.name} has no diagram to draw; set observation.board to text")


def draw(images: Iterable[BoardImage], drawn: Pngs = NO_PNGS) -> Pngs:
    """Return some images' pixels, reusing those `drawn`. Raises `UserError` without the extra."""
    return {each: drawn.get(each) or _png(each.game, each.fen, each.style) for each in images}


async def draw_in_thread(images: Iterable[BoardImage], drawn: Pngs = NO_PNGS) -> Pngs:
    """Do as `draw` does, with the event loop free meanwhile."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_threads(os.getpid()), draw, images, drawn)


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "arena-drawing")


@lru_cache(_IMAGES_KEPT)
def _png(game: str, fen: str, style: int) -> str:
    if style != IMAGE_STYLE:
        raise UserError(f"this version of agentarena cannot draw an image of style {style}")
    require("resvg_py", "images")
    try:
        png = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("renderer.py")],
            input=_svg(load_game(game), fen).encode(),
            capture_output=True,
            check=True,
            start_new_session=True,  # Ctrl-C is for the run to handle.
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", b"").decode(errors="replace")[-200:] or str(error)
        raise InfrastructureError(f"a board could not be drawn: {one_line(cause)}") from None
    return base64.b64encode(png).decode()


def _svg(game: Game, fen: str) -> str:
    """Return a position with the first side at the bottom, as a board in text has it."""
    diagram = diagram_of(game)
    places = {
        file + rank: (x, y)
        for x, file in enumerate(diagram.files)
        for y, rank in enumerate(diagram.ranks)
    }
    cells = "".join(f"M{x} {y}h1v1h-1z" for x, y in places.values())
    grid = f'<path d="{cells}" fill="#eee" stroke="#555" stroke-width=".02"/>'
    pieces = (
        '<g transform="translate({} {})">{}</g>'.format(*places[p.square], _piece(game, diagram, p))
        for p in game.board(fen).pieces()
    )
    width, height = (len(line) + 2 * _MARGIN for line in (diagram.files, diagram.ranks))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * _SQUARE_PIXELS:g}" '
        f'height="{height * _SQUARE_PIXELS:g}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}">'
        f"{diagram.background or grid}{''.join(pieces)}{''.join(_coordinates(diagram))}</svg>"
    )


def _piece(game: Game, diagram: Diagram, piece: Piece) -> str:
    if own := next(iter(diagram.piece_sets.values()), {}).get((piece.side, piece.kind)):
        return own
    face, ink = _FACES_AND_INKS[game.sides.index(piece.side)]
    name = piece.side if len(game.piece_values) < 2 else piece.kind
    disc = f'<circle cx=".5" cy=".5" r=".4" fill="{face}" stroke="#000" stroke-width=".03"/>'
    return disc + _label(name[:1].upper(), 0.5, 0.5, 0.5, ink)


def _coordinates(diagram: Diagram) -> Iterator[str]:
    for x, file in enumerate(diagram.files):
        for edge in (-_MARGIN / 2, len(diagram.ranks) + _MARGIN / 2):
            yield _label(file, x + 0.5, edge)
    for y, rank in enumerate(diagram.ranks):
        for edge in (-_MARGIN / 2, len(diagram.files) + _MARGIN / 2):
            yield _label(rank, edge, y + 0.5)


def _label(text: str, x: float, y: float, size: float = 0.34, ink: str = "#000") -> str:
    place = f'transform="translate({x} {y}) scale({size / 100})" y="33" text-anchor="middle"'
    return f'<text {place} font-size="100" fill="{ink}">{html.escape(text)}</text>'
