"""How a game's board looks, as data. Lengths are in squares, and y grows downwards."""

from collections.abc import Mapping

from msgspec import Struct


class Diagram(Struct, frozen=True, kw_only=True):
    """A grid whose squares are named file then rank, such as `e4`.

    Its SVG is styled by attributes such as `fill`: the report's page allows no `style`.
    """

    files: tuple[str, ...]
    """From left to right, as the first side sees them."""
    ranks: tuple[str, ...]
    """From top to bottom, as the first side sees them."""
    background: str = ""
    """SVG elements in which the top left square runs from (0, 0) to (1, 1).

    Only the pieces change places when the board is turned round. Without any, a grid is drawn.
    """
    piece_sets: Mapping[str, Mapping[tuple[str, str], str]] = {}
    """Named styles, the default first. Each maps (side, kind) to SVG elements in a unit square.

    A piece that is left out is drawn as a lettered disc.
    """
    font: bytes = b""
    """A WOFF2 font for characters in its notations and titles that a machine may lack."""
    credit: str = ""
    """Whose artwork it is, and under what licence."""
