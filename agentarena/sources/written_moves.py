"""Reads a line of moves from a cell of a table, or from a line of a list."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentarena.core.errors import IllegalMoveError, UserError
from agentarena.core.game import Board, Game
from agentarena.sources.game_files import is_pgn

_WORD = re.compile(r"[^\s,;|\[\]{}'\"]+")
# Braces around the whole cell are how PostgreSQL writes a list.
_ASIDE = re.compile(r'\[\w+ "[^"]*"\]|(?<!^)\{[^{}]*\}|^\{[^{}]*\}(?=\s*\S)|(?<!\S)\([^()]*\)')
_NOT_A_MOVE = re.compile(r"^(?:\d*[.…]+|(?:1-0|0-1|1/2-1/2|\*|\$\d+|e\.p\.|[!?#]+)$)")


def words(value: Any) -> list[str]:
    """Return the words of a text or of a list, however a program has joined them."""
    if isinstance(value, list | tuple):
        return [word for item in value for word in words(item)]
    return _WORD.findall(value) if isinstance(value, str) else []


def move_words(game: Game, value: Any) -> list[str]:
    """Return the moves of a line, without its numbers, comments, variations and result."""
    removed = int(isinstance(value, str))
    while removed:
        value, removed = _ASIDE.subn(" ", value)
    moves = [move for word in words(value) if (move := _NOT_A_MOVE.sub("", word))]
    return list(map(files.plain_move, moves)) if (files := game.game_files()) else moves


def looks_like_a_move(game: Game, word: str) -> bool:
    return bool(game.written_move().fullmatch(word.rstrip("+#!?")))


def is_position(game: Game, cell: Any) -> bool:
    return isinstance(cell, str) and game.find_position(cell) == cell.strip()


def is_game(game: Game, cell: Any) -> bool:
    """Say whether a cell is PGN, or moves from the usual start: in a text, or one an item."""
    if isinstance(cell, str) and (is_pgn(cell) or is_position(game, cell)):
        return is_pgn(cell)
    if isinstance(cell, list) and len(words(cell[:1])) != 1:
        return False
    with suppress(UserError):
        return len(playable_line(game.board(game.start_fen), move_words(game, cell)[:2])) == 2
    return False


def is_line_of_moves(game: Game, cell: str) -> bool:
    """Judge by its first move's looks, so that a row with an illegal one is not a header."""
    first = "" if re.search(r"[;\t|]", cell) else "".join(move_words(game, cell)[:1])
    return bool(first) and (
        looks_like_a_move(game, first) or bool(game.board(game.start_fen).read_move(first))
    )


def playable_line(board: Board, written: Sequence[str]) -> tuple[str, ...]:
    """Return the moves in the form that records store, and leave the board as it was."""
    line: list[str] = []
    try:
        line.extend(board.play_line(written, board.read_move))
    except IllegalMoveError:
        move = f"move {len(line) + 1}, {written[len(line)][:20]!r}"
        raise UserError(f"{move}, is not legal in {board.fen()}") from None
    for _ in line:
        board.pop()
    return tuple(line)
