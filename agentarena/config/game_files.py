"""Reads a user's file of games, in the format that the game's plug-in knows."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentarena.config.text_files import encoding_of, read_text
from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.scoresheets import GameFiles, Scoresheet

MAX_MB = 512

_PACKED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18", b"PK\x03\x04", b"BZh")
# Most Latin-1 text is valid GBK as well, but it has no four accented letters in a row.
_CHINESE_WORD = re.compile(rb"[\x81-\xfe]{4}")


def files_of(game: Game) -> GameFiles:
    if files := game.game_files():
        return files
    raise UserError(f"{game.name} has no file format for its games")


def read_games(path: Path, game: Game) -> Iterator[Scoresheet]:
    return files_of(game).read(read_game_text(path), str(path))


def read_game_text(path: Path) -> str:
    """Takes the older encodings too: the PGN standard asks for Latin-1, and China uses GBK."""
    try:
        return read_text(path, max_mb=MAX_MB)
    except UserError:
        if not _is_within_reach(path):
            raise
        data = path.read_bytes().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data.startswith(_PACKED):
            raise UserError(f"{path}: is compressed; unpack it first") from None
        if encoding_of(data) != "utf-8" or b"\0" in data:
            raise
    if _CHINESE_WORD.search(data):
        with suppress(UnicodeDecodeError):
            return data.decode("gb18030")
    return data.decode("cp1252", "replace")


def _is_within_reach(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_MB << 20
