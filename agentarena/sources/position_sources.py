"""Opens whatever holds positions, as a stream of entries that are read only if they are drawn.

An entry is a game of a PGN, one of our records, a line of EPD or a row of a table.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any

from agentarena.core.cases import Case
from agentarena.core.errors import ArenaError, UserError
from agentarena.core.game import Game
from agentarena.core.scoresheets import Scoresheet, UnreadableGame
from agentarena.core.text import encodable
from agentarena.records.files import record_files
from agentarena.records.games import scored_game
from agentarena.sources import tables
from agentarena.sources.epd import epd_fields, is_epd
from agentarena.sources.formats import is_pgn, readable
from agentarena.sources.game_files import files_of
from agentarena.sources.puzzle_columns import Columns, NoMovesError, column_named
from agentarena.sources.puzzle_rows import opens_with_games, positions_in, top_lines
from agentarena.sources.splits import linked_game_key
from agentarena.sources.tables import Batch, Row, RowStream
from agentarena.sources.written_moves import move_words
from agentarena.system.packed_files import PARQUET_MAGIC, chunks, opened
from agentarena.system.text_files import stream_text

_MAX_UNPACKED_GB = 1024  # A month of Lichess's games is a fifth of that.
_SAMPLE_ROWS = 50
_COLUMNS_KEY = "positions.columns"
_TAGS = re.compile(r'\n(?:[ \t]*+\[\w+ ++"[^\n]*+\n(?:[ \t]*+\n(?=\[(?!Event |Game )))?)++')
_FIRST_MOVE = re.compile(r"\n[ \t]*+1\.(?![.\d])")
_RECORD = re.compile(r'\s*\{\s*"format"\s*:')


@dataclass(frozen=True)
class LonePosition:
    """A position that comes without the rest of its game."""

    case: Case
    game_key: str | None = None


SourceEntry = Scoresheet | LonePosition


@dataclass(frozen=True)
class PositionSource:
    batches: Iterator[Batch]
    read: Callable[[Any], Iterable[SourceEntry]]
    """Takes what `keep` returned. Raises `UserError`."""
    unit: str = "line"
    keep: Callable[[Any], Any] = lambda raw: raw
    """Frees an entry from the batch that holds it. Raises `UserError`."""
    notices: list[str] = field(default_factory=list)


def built_in_positions(game: Game) -> PositionSource:
    """Return the starts of a game's own puzzles."""
    cases = game.built_in_puzzles()
    if not cases:
        raise UserError(f"{game.name} has no built-in positions; set positions.path")
    notice = "these are the built-in positions, each a forced mate; for others set positions.path"
    batch = range(1, len(cases) + 1), cases
    return PositionSource(iter([batch]), lambda c: [LonePosition(c)], "entry", notices=[notice])


@contextmanager
def open_positions(path: Path, game: Game, columns: Sequence[str]) -> Iterator[PositionSource]:
    """Open a file of any size, or a folder of records. Raises `UserError`."""
    if path.is_dir():
        yield _records(path, game)
        return
    with opened(path) as file:
        if file.peek(4).startswith(PARQUET_MAGIC):
            yield _table(path, tables.parquet_rows(path, file), game, columns)
            return
        blocks = stream_text(path, chunks(path, file, _MAX_UNPACKED_GB << 10))
        first = readable(path, next(blocks) + next(blocks, ""))
        line = next(filter(game.find_position, top_lines(first)), "").strip()
        top = "\n".join(["", *top_lines(first)])
        if _RECORD.match(first):
            yield _records(path, game)
        elif (has_tags := opens_with_games(first)) or (not line and _FIRST_MOVE.search(top)):
            games = _games(path, chain([first], blocks), _TAGS if has_tags else _FIRST_MOVE)
            yield PositionSource(games, partial(_sheets, game))
        elif is_epd(game, line) or (line and tables.is_position(game, line.rstrip("; "))):
            lines = tables.line_batches(path, chain([first], blocks), may_quote=False)
            yield PositionSource((positions_in(b, game) for b in lines), partial(_epd, game))
        else:
            yield _table(path, tables.text_rows(path, first, blocks, game), game, columns)


def _records(path: Path, game: Game) -> PositionSource:
    def read(file: str) -> list[SourceEntry]:
        try:
            sheet = scored_game(file, game)
        except ArenaError as error:
            raise UserError(f"{file} is damaged: {error}") from None
        return [sheet] if sheet else []

    files = record_files(path)
    return PositionSource(iter([(range(1, len(files) + 1), files)]), read, "record")


def _games(path: Path, blocks: Iterator[str], opening: re.Pattern[str]) -> Iterator[Batch]:
    """Yield the text of each game, which is far quicker to find than to read."""
    rest, line = "\n", 0
    for block in chain(filter(None, blocks), [""]):
        text = rest + block
        starts = [0, *(found.start() for found in opening.finditer(text) if found.start())]
        # The last game may go on in the next block, and so may the tags that follow it.
        ends = starts[1:-1] if block else [*starts[1:], len(text)]
        games = [text[start:end] for start, end in zip(starts, ends, strict=False)]
        rest = text[ends[-1] :] if ends else text
        if len(rest) > tables.MAX_LINE_MB << 20:
            limit = f"the limit of {tables.MAX_LINE_MB} MB for one game"
            raise UserError(f"{path}:{line + 1}: is over {limit}")
        *numbers, line = accumulate((each.count("\n") for each in games), initial=line)
        title = int(any(not (is_pgn(each) or _FIRST_MOVE.search(each)) for each in games[:1]))
        yield [number + 1 for number in numbers[title:]], games[title:]


def _sheets(game: Game, text: str) -> Iterator[SourceEntry]:
    for each in files_of(game).read_each(text, "it"):
        if isinstance(each, UnreadableGame):
            raise UserError(each.cause)
        yield each


def _epd(game: Game, line: str) -> list[SourceEntry]:
    fields = epd_fields(game, line.rstrip("; "))
    board = game.read_position(fields["fen"])
    named = move_words(game, fields.get("sm") or fields.get("bm") or fields.get("pv"))
    move, title = board.read_move(named[0]) if named else None, fields.get("id")
    return [LonePosition(Case("", board.fen(), title and encodable(title), first_move=move))]


def _table(path: Path, rows: RowStream, game: Game, chosen: Sequence[str]) -> PositionSource:
    first, sample = next(rows.batches, ((), ())), []
    for raw in islice(first[1], _SAMPLE_ROWS):
        with suppress(UserError):
            sample.append(rows.decode(raw))
    try:
        case_of, notices = _row_reader(sample, game, chosen)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

    def read(row: Row) -> list[SourceEntry]:
        return [LonePosition(case_of(row), linked_game_key(row))]

    told = [f"{path}: {notice}" for notice in notices]
    return PositionSource(chain([first], rows.batches), read, rows.unit, rows.decode, told)


def _row_reader(
    sample: list[Row], game: Game, chosen: Sequence[str]
) -> tuple[Callable[[Row], Case], list[str]]:
    """Return what makes a case of a row: a puzzle's start, or else the position as it stands."""
    names = list(dict.fromkeys(name for row in sample for name in row))
    if len(chosen) != 1:
        try:
            columns = Columns.recognise(sample, game, chosen, _COLUMNS_KEY)
        except NoMovesError as error:
            chosen = [error.position]
        else:
            notice = (
                "its lines have an even length, so each position is taken after the first move; "
                "to take them as they stand, set positions.columns to their column"
            )
            is_guessed = columns.layout.has_setup_move and not columns.rating
            return columns.puzzle, [notice] if is_guessed else []
    name = column_named(chosen[0], names, _COLUMNS_KEY)
    return lambda row: Case("", game.read_position(str(row.get(name) or "")).fen()), []
