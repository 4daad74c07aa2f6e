"""Reads a user's file of games, in the format that the game's plug-in knows."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.scoresheets import GameFiles
from agentarena.sources.tables import MAX_LINE_MB, MAX_WHOLE_MB, Batch, Row, Rows, alone, whole_text
from agentarena.system.packed_files import read_bytes
from agentarena.system.text_files import decode

FIRST_MOVE = re.compile(r"\n[ \t]*+1\.(?![.\d])")
TAGS = re.compile(r'\n(?:[ \t]*+\[\w+ ++"[^\n]*+\n(?:[ \t]*+\n(?=\[(?!Event |Game )))?)++')
TAG = re.compile(r'^[ \t]*\[\s*[A-Za-z][\w-]*[ \t]*["“]', re.MULTILINE)

_NEXT_GAME = re.compile(rb"(?<=\n)(?=(?:\xef\xbb\xbf)?\[(?:Event|Game) )")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_NOT_READ = {
    "DhtmlXQ": re.compile(r"\[DhtmlXQ\w*\]", re.IGNORECASE),
    "WXF": re.compile(r"^\s?(?:FORMAT[ \t]+WXF|START\{)", re.MULTILINE),
    "CCBridge's XML": re.compile("<ChineseChessRecord"),
}


def files_of(game: Game) -> GameFiles:
    if files := game.game_files():
        return files
    raise UserError(f"{game.name} has no file format for its games")


def is_pgn(text: str) -> bool:
    """Say whether any line starts with a tag."""
    return bool(TAG.search(text))


def read_game_text(path: Path) -> str:
    return decode_games(path, read_bytes(path, MAX_WHOLE_MB))


def decode_games(path: Path, data: bytes) -> str:
    """Return the text, decoded a game at a time: collections are joined from many sources."""
    return readable(path, decode(path, _NEXT_GAME.split(data)))


def readable(path: Path, text: str) -> str:
    """Return the text without a chat's fence. Raises `UserError` for a format that is not read."""
    head = text[: 1 << 16]
    for name, pattern in _NOT_READ.items():
        if pattern.search(head) and not is_pgn(head):
            raise UserError(f"{path}: is {name}, a format that is not read; save its games as PGN")
    return _FENCE.sub("", text) if head.lstrip().startswith("```") else text


@dataclass(frozen=True)
class PgnText:
    path: Path
    blocks: Iterator[str]
    opening: re.Pattern[str]
    """What begins a game."""

    def games(self, game: Game, decode: Callable[[Any], Row]) -> Rows:
        """Return a row for each game, which `decode` makes of its scoresheet or its fault."""
        read = list(files_of(game).read_each(whole_text(self.path, self.blocks), str(self.path)))
        return Rows(self.path, iter([([each.line for each in read], read)]), decode, kind="pgn")

    def rows(self) -> Rows:
        """Return a row for the text of each game, which is far quicker to find than to read."""
        return Rows(self.path, self._batches(), alone, kind="pgn")

    def _batches(self) -> Iterator[Batch]:
        rest, line = "\n", 0
        for block in chain(filter(None, self.blocks), [""]):
            text = rest + block
            starts = [0, *(found.start() for found in self.opening.finditer(text) if found.start())]
            # The last game may go on in the next block, and so may the tags that follow it.
            ends = starts[1:-1] if block else [*starts[1:], len(text)]
            games = [text[start:end] for start, end in zip(starts, ends, strict=False)]
            rest = text[ends[-1] :] if ends else text
            if len(rest) > MAX_LINE_MB << 20:
                limit = f"the limit of {MAX_LINE_MB} MB for one game"
                raise UserError(f"{self.path}:{line + 1}: is over {limit}")
            *numbers, line = accumulate((each.count("\n") for each in games), initial=line)
            title = int(any(not (is_pgn(each) or FIRST_MOVE.search(each)) for each in games[:1]))
            yield [number + 1 for number in numbers[title:]], games[title:]
