"""Works out which column of a table is which, and turns its rows into puzzles."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, permutations
from typing import Any, Self

from agentarena.core.cases import Case, LeadIn
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Board, Game
from agentarena.core.text import encodable, one_line
from agentarena.sources.case_files import position_id
from agentarena.sources.json_rows import column_name
from agentarena.sources.tables import Row, is_game_so_far, is_nameless, is_position
from agentarena.sources.written_moves import looks_like_a_move, move_words, playable_line, words

_NUMBER = re.compile(r"\d{1,5}(?:[.,]\d*)?(?:[eE]\+?0?\d)?")
_THOUSANDS = re.compile(r"(\d)[.,'\s](\d{3})([.,]\d*)?")

# By meaning, the likeliest names first. Letters only, in lower case.
_NAMES = {
    "fen": r"fen|.*fen.*|position",
    "moves": r"moves|solution|solution.*|.*moves.*|line|move|.*move.*|answer",
    "solution": r"moves|line|pv|target.*|.*solution.*|.*best.*|correct.*|expected.*|answer",
    "id": r"puzzleid|lichessid|id|puzzle|uid|key|name",
    "rating": r"rating|puzzlerating|elo|puzzleelo|glicko|difficulty",
    "themes": r"themes|allthemes|.*themes|theme|tags|motifs?",
}
_ROWS_TRIED = 7
_LOWEST_TYPICAL_RATING, _HIGHEST_RATING = 300, 4000


class NoMovesError(UserError):
    """A table has positions, but no moves to go with them."""

    def __init__(self, game: Game, position: str) -> None:
        super().__init__(f"it has no column of {game.name} moves")
        self.position = position
        """The column of the positions."""


def as_rating(value: Any) -> int | None:
    text = str(value).strip()
    if not text.isdecimal():
        # No rating is near 1, so in "1.080" the point can only separate thousands.
        text = "".join(grouped.groups("")) if (grouped := _THOUSANDS.fullmatch(text)) else text
    return round(float(text.replace(",", "."))) if _NUMBER.fullmatch(text) else None


@dataclass(frozen=True)
class RowLayout:
    """One way to take a position and a line of moves from each row."""

    game: Game
    position: str
    """The column of FENs, or of the moves that lead there from the usual start."""
    moves: tuple[str, ...]
    """The columns that hold the line, in order."""
    has_setup_move: bool
    """Whether a row's first move is the opponent's, which makes its count of moves even."""

    @classmethod
    def of(cls, sample: Sequence[Row], game: Game, position: str, *moves: str) -> Self:
        counts = (sum(len(move_words(game, row.get(name))) for name in moves) for row in sample)
        return cls(game, position, moves, 2 * sum(count % 2 for count in counts) <= len(sample))

    def __str__(self) -> str:
        return one_line(",".join(map(_shown, (self.position, *self.moves))), 100)

    def _line(self, row: Row) -> tuple[Board, tuple[str, ...]]:
        game, start = self.game, row.get(self.position)
        if is_game_so_far(game, start):
            board = game.board(game.start_fen)
            for move in playable_line(board, move_words(game, start)):
                board.push(move)
            start = board.fen()
        board = game.read_position(str(start or ""))
        written = [word for name in self.moves for word in move_words(game, row.get(name))]
        return board, playable_line(board, written)

    def mostly_plays(self, sample: Sequence[Row]) -> bool:
        playable, rows = 0, sample[:_ROWS_TRIED]
        for row in rows:
            with suppress(UserError):
                playable += bool(self._line(row)[1])
        return 2 * playable > len(rows)

    def puzzle(self, row: Row) -> tuple[Board, tuple[str, ...], LeadIn | None]:
        """Return where the agent starts, the solution and any set-up move. Raises `UserError`."""
        board, line = self._line(row)
        if not line:
            raise UserError("it has no moves")
        if (len(line) % 2 == 0) != self.has_setup_move:
            usual = "an even" if self.has_setup_move else "an odd"
            raise UserError(f"it has {len(line)} moves, where this file's rows have {usual} number")
        lead_in = None
        if self.has_setup_move:
            lead_in = LeadIn(board.fen(), line[:1])
            board.push(line[0])
            line = line[1:]
        if outcome := board.outcome():
            raise UserError(f"the game is already over ({outcome.reason})")
        return board, line, lead_in

    def differs_from(self, other: Self, sample: Sequence[Row]) -> bool:
        """Say whether any row gives the two another position or another first move."""
        for row in sample:
            with suppress(UserError):
                board, line, _ = self.puzzle(row)
                other_board, other_line, _ = other.puzzle(row)
                if (board.key(), line[0]) != (other_board.key(), other_line[0]):
                    return True
        return False


@dataclass(frozen=True)
class Columns:
    layout: RowLayout
    id: str | None
    rating: str | None
    themes: str | None

    @classmethod
    def recognise(cls, sample: Sequence[Row], game: Game, chosen: Sequence[str], key: str) -> Self:
        """Find the columns by what they hold. Names choose among those that hold the right kind.

        `chosen` names the position's column and then the moves'. Raises `UserError`, which names
        `key` as the config key that sets them.
        """
        unused: dict[str, list[Any]] = {}
        for name, value in chain.from_iterable(row.items() for row in sample):
            if value not in (None, "", []):
                unused.setdefault(name, []).append(value)

        def holding(fits: Callable[[Any], bool]) -> list[str]:
            return [name for name, held in unused.items() if 2 * sum(map(fits, held)) > len(held)]

        def take(meaning: str, names: list[str], is_likely: Callable[[str], bool]) -> str | None:
            likely = filter(is_likely, filter(is_nameless, names))
            name = next(chain(_by_name(meaning, names), likely), None)
            unused.pop(name or "", None)
            return name

        if chosen:
            layout = RowLayout.of(
                sample, game, *(column_named(name, list(unused), key) for name in chosen)
            )
        else:
            layout = _only_layout(sample, game, holding, key)
        for name in (layout.position, *layout.moves):
            unused.pop(name, None)

        # Without a header, an id stands just before the FEN, as Lichess has it.
        before = f"#{int(layout.position[1:]) - 1}" if is_nameless(layout.position) else None
        ids = holding(lambda value: isinstance(value, str | int))
        case_id = take("id", ids, lambda name: name == before and _are_ids(unused[name], game))
        numbers = holding(lambda value: as_rating(value) is not None)
        rating = take("rating", numbers, lambda name: _are_ratings(unused[name]))
        return cls(layout, case_id, rating, take("themes", holding(_are_theme_words), bool))

    def rating_of(self, row: Row) -> int | None:
        return as_rating(row.get(self.rating)) if self.rating else None

    def themes_of(self, row: Row) -> list[str]:
        return words(row.get(self.themes)) if self.themes else []

    def puzzle(self, row: Row) -> Case:
        """Return a row's puzzle. Raises `UserError` if it cannot be played."""
        board, line, lead_in = self.layout.puzzle(row)
        given_id = row.get(self.id) if self.id else None
        case_id = encodable(str(given_id)).strip() if given_id is not None else ""
        return Case(
            id=case_id or position_id(board),
            fen=board.fen(),
            first_move=line[0],
            solution=line,
            rating=self.rating_of(row),
            themes=tuple(map(encodable, self.themes_of(row))),
            lead_in=lead_in,
        )


def _only_layout(
    sample: Sequence[Row],
    game: Game,
    holding: Callable[[Callable[[Any], bool]], list[str]],
    key: str,
) -> RowLayout:
    """Return the layout that plays. Raises `UserError` if two do, and their names do not tell."""

    def is_a_line(value: Any) -> bool:
        moves = move_words(game, value)
        return bool(moves) and all(looks_like_a_move(game, move) for move in moves)

    # A FEN or a line of moves cannot be mistaken. For the rest, a header is believed.
    positions = holding(partial(is_position, game)) or holding(partial(is_game_so_far, game))
    if not positions:
        raise UserError("it has no column of FENs")
    positions, lines = _likeliest_first("fen", positions), holding(is_a_line)
    # Some notations, such as Chinese, are known only by playing them.
    tried = _likeliest_first("moves", lines or holding(lambda value: bool(words(value))))
    # A row may also hold its whole game, or the position before it.
    layouts = [each for name in positions for each in _playing(sample, game, name, tried)]
    if not layouts:
        if not (lines := [name for name in tried if name in lines and name != positions[0]]):
            raise NoMovesError(game, positions[0])
        return RowLayout.of(
            sample, game, positions[0], lines[0]
        )  # Its rows will say what is wrong.
    first, *others = sorted(layouts, key=lambda layout: len(layout.moves))
    for other in others:
        is_told_by_name = _names_a_solution(first) and not _names_a_solution(other)
        if not is_told_by_name and first.differs_from(other, sample):
            raise UserError(
                f"its columns can be read in two ways, which give different puzzles; set "
                f"{key} to the position and then the moves: '{first}' or '{other}'"
            )
    return first


def _playing(
    sample: Sequence[Row], game: Game, position: str, lines: Sequence[str]
) -> Iterator[RowLayout]:
    """Yield the layouts that play from a column: of one line, or of one that another continues."""
    lines = [name for name in lines if name != position]
    alone = {name: RowLayout.of(sample, game, position, name) for name in lines}
    alone = {name: layout for name, layout in alone.items() if layout.mostly_plays(sample)}
    yield from alone.values()
    for before, solution in permutations(lines, 2):
        if before in alone and solution not in alone and _by_name("solution", [solution]):
            joined = RowLayout.of(sample, game, position, before, solution)
            if joined.mostly_plays(sample):
                yield joined


def _names_a_solution(layout: RowLayout) -> bool:
    return bool(_by_name("solution", layout.moves))


def _shown(column: str) -> str:
    """Return a column's name, or its number from 1 if it has none."""
    return str(int(column[1:]) + 1) if is_nameless(column) else column


def column_named(asked: str, names: list[str], key: str) -> str:
    """Return the column that a user means. Raises `UserError` if there is none."""
    for name in [asked] if asked in names else names:
        if column_name(_shown(name)) == column_name(asked):
            return name
    raise UserError(f"{key}: {unknown_name('column', asked, list(map(_shown, names)))}")


def _likeliest_first(meaning: str, names: list[str]) -> list[str]:
    return list(dict.fromkeys(_by_name(meaning, names) + names))


def _by_name(meaning: str, names: Sequence[str]) -> list[str]:
    return [
        name
        for pattern in _NAMES[meaning].split("|")
        for name in names
        if re.fullmatch(pattern, re.sub("[^a-z]", "", name.lower()))
    ]


def _are_ids(values: list[Any], game: Game) -> bool:
    texts = list(map(str, values))
    if all(looks_like_a_move(game, text) for text in texts):
        return False
    return len(set(texts)) * 2 > len(texts) and not any(" " in text for text in texts)


def _are_ratings(values: list[Any]) -> bool:
    numbers = sorted(number for value in values if (number := as_rating(value)) is not None)
    return _LOWEST_TYPICAL_RATING <= numbers[len(numbers) // 2] <= _HIGHEST_RATING


def _are_theme_words(value: Any) -> bool:
    themes = words(value)
    return bool(themes) and all(word[0].isalpha() and "/" not in word for word in themes)
