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
    """Each piece in ASCII, by side and kind. The sides must differ without colour."""
    glyphs: Mapping[tuple[str, str], str]
    """The symbols that replace the letters where there is colour and Unicode."""
    empty_glyph: str = " "
    inks: Mapping[str, str]
    """The colour of each side's pieces."""
    grounds: tuple[str, ...]
    """The colours of the squares, in turn from the top left."""
    divider: str = ""
    """The name of a band across the middle."""
    numbers_files: bool = False
    """Whether the game's notations number the files from each player's right."""
