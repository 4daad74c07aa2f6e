"""An engine's best few lines in a position: pooled, cached and checked like any other answer."""

from contextlib import suppress
from functools import partial

from agentarena.core.engine import Channel, Engine, Line
from agentarena.core.errors import EngineError, IllegalMoveError
from agentarena.core.game import Board, Position
from agentarena.engine_pool.searcher import PooledEngine


async def top_lines(pooled: PooledEngine, board: Board, count: int) -> list[Line]:
    """Return the best `count` lines, or one for each move if there are fewer.

    One search finds them all, and it is not sent the game's moves. Raises `EngineError`.
    """
    fen, legal = board.engine_fen(), frozenset(board.legal_moves())
    question = partial(_checked_lines, fen, count, legal)
    is_valid = partial(_are_valid, count, legal)
    return await pooled.ask(["top_lines", fen, count], question, list[Line], is_valid)


async def _checked_lines(
    fen: str, count: int, legal: frozenset[str], engine: Engine, channel: Channel
) -> list[Line]:
    lines = await engine.top_lines(channel, Position(fen), count)
    if not _are_valid(count, legal, lines):
        raise EngineError(f"{engine.name} did not give its best {count} legal moves in {fen}")
    return [Line(_legal_prefix(engine.game.board(fen), line.moves), line.score) for line in lines]


def _are_valid(count: int, legal: frozenset[str], lines: list[Line]) -> bool:
    first_moves = {move for line in lines for move in line.moves[:1]}
    return first_moves <= legal and len(first_moves) == len(lines) == min(count, len(legal))


def _legal_prefix(board: Board, line: tuple[str, ...]) -> tuple[str, ...]:
    """Return a line's moves up to the first illegal one: engines play on where our rules stop."""
    moves: list[str] = []
    with suppress(IllegalMoveError):
        moves.extend(board.play_line(line))
    return tuple(moves)
