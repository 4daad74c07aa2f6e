"""How a game's board looks in a terminal, as data. Colours are written `#rrggbb`."""

from collections.abc import Mapping

from msgspec import Struct


class Look(Struct, frozen=True, kw_only=True):
    """A grid whose squares are named file then rank, such as `e4`."""

    files: tuple[str, ...]
    """From left to right, as the first side sees them."""
    ranks: tuple[str, ...]
    """From top to bottom, as the first side sees them."""
    letters: Mapping[tuple[str, str], str]
    """In ASCII, by side and kind. They must tell the sides apart without colour."""
    glyphs: Mapping[tuple[str, str], str]
    """In their place, where there is colour and Unicode."""
    empty_glyph: str = " "
    inks: Mapping[str, str]
    """By side."""
    grounds: tuple[str, ...]
    """The colours of the squares, in turn from the top left."""
    divider: str = ""
    """The name of a band across the middle."""
    numbers_files: bool = False
    """Whether its notations number the files from each player's right."""
