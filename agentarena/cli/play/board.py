"""Draws a board for a person, from the game's `Look`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from agentarena.core.game import Board
from agentarena.core.look import Look
from agentarena.core.text import printable

_LAST_MOVE_GROUND, _FAINT_INK = "#afaf00", "#875f00"


@dataclass(frozen=True)
class Display:
    """What the terminal can do."""

    has_colour: bool
    encoding: str

    def can_show(self, text: str) -> bool:
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True


def draw_board(board: Board, display: Display, *, turned: bool, last_move: str = "") -> Text:
    """`turned` is the second side's view."""
    look = board.look()
    if look is None:
        return Text(printable(board.draw()))
    symbols, empty = look.letters, "."
    if display.has_colour and display.can_show("".join([*look.glyphs.values(), look.empty_glyph])):
        symbols, empty = look.glyphs, look.empty_glyph
    width = max(map(cell_len, symbols.values()))
    pieces = {piece.square: piece for piece in board.pieces()}
    highlighted = _squares_in(last_move, look)

    def cell(file: str, rank: str) -> Text:
        piece, is_highlighted = pieces.get(file + rank), file + rank in highlighted
        symbol = set_cell_size(symbols[piece.side, piece.kind] if piece else empty, width)
        if not display.has_colour:
            return Text(f"[{symbol}]" if is_highlighted else f" {symbol} ")
        shade = (look.files.index(file) + look.ranks.index(rank)) % len(look.grounds)
        ground = _LAST_MOVE_GROUND if is_highlighted else look.grounds[shade]
        ink = look.inks[piece.side] if piece else _FAINT_INK
        return Text(f" {symbol} ", f"{ink} on {ground}")

    files, ranks = (names[::-1] if turned else names for names in (look.files, look.ranks))
    margin = max(map(len, ranks)) + 1

    def labels(names: Sequence[object], style: str = "") -> Text:
        return Text(" " * margin + "".join(f" {name!s:<{width}} " for name in names), style)

    rows = [
        Text.assemble(f"{rank:<{margin}}", *(cell(file, rank) for file in files), f" {rank}")
        for rank in ranks
    ]
    if look.divider:
        band = f" {look.divider} ".center(len(files) * (width + 2), "~")
        style = f"{_FAINT_INK} on {look.grounds[0]}"
        rows.insert(len(ranks) // 2, Text.assemble(" " * margin, (band, style)))
    rows = [labels(files), *rows, labels(files)]
    if look.numbers_files:
        numbers = range(1, len(files) + 1)
        rows = [labels(numbers, "dim"), *rows, labels(numbers[::-1], "dim")]
    return Text("\n").join(rows)


def _squares_in(move: str, look: Look) -> list[str]:
    squares = (file + rank for file in look.files for rank in look.ranks)
    return re.findall("|".join(map(re.escape, sorted(squares, key=len, reverse=True))), move)
