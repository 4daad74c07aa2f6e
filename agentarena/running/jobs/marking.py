"""Has a judge mark an agent's moves: at once in an environment, and beside a run."""

from pathlib import Path

import anyio.to_thread

from agentarena.analysis.moves.centipawns import centipawns, final_score
from agentarena.config.schema import Config
from agentarena.core.engine import Line
from agentarena.core.errors import DamagedFileError, IllegalMoveError
from agentarena.core.game import Position
from agentarena.core.plugins import load_game
from agentarena.core.rewards import Mark
from agentarena.engine_pool.pool import EnginePool
from agentarena.running.jobs.judge import Judge, JudgingProgress, RecordJudge
from agentarena.storage.judgements import Judgements, game_digest
from agentarena.storage.marks import MarkSheet, has_marks_by, write_marks
from agentarena.storage.reading import read_head
from agentarena.storage.record import RecordHead
from agentarena.system.concurrency import map_in_order
from agentarena.tasks.base import task_of


async def mark_last_move(judge: Judge, played: Position, k: int) -> Mark:
    """Return the mark of a game's last move, ranked among the best `k`. Raises `EngineError`.

    It takes a search of the position, which all its moves share, and one after the move.
    """
    board, move = played.board(judge.game), played.moves[-1]
    ending, after = final_score(board), -centipawns(await judge.score(board))
    board.pop()
    lines = await judge.top_lines(board, k)
    has_won = ending is not None and ending.mate == 0
    rank = 1 if has_won else rank_among(lines, move)
    return Mark(centipawns(lines[0].score), after, rank, tuple(line.moves[0] for line in lines))


def rank_among(lines: list[Line], move: str) -> int | None:
    """Return the place of the first line that is worth as much as the move's, if it has one."""
    scores = [line.score for line in lines]
    return next((scores.index(line.score) + 1 for line in lines if line.moves[0] == move), None)


class Marker:
    """Stores the marks of a run's records, and of whole games the judgements too."""

    def __init__(self, judge: Judge, k: int, cores: int, *, judges_whole_games: bool) -> None:
        self.identity, self.progress = judge.identity, judge.progress
        # A short trial has too few positions to keep the cores busy by itself.
        self.games_at_once = judge.games_at_once if judges_whole_games else cores + 1
        self._judge, self._k, self._cores = judge, k, cores
        self._judges_whole_games = judges_whole_games
        self._stored = Judgements()
        self.progress.unit = "games" if judges_whole_games else "trials"

    def has_judged(self, record: Path, game: Position) -> bool:
        if self._judges_whole_games and not self._judge.has_judged(record, game):
            return False
        played = game_digest(game.fen, game.moves)
        return has_marks_by(self.identity, record, played, self._k, self._stored)

    async def judge_and_store(self, record: Path, game: Position) -> None:
        """Raises `IllegalMoveError` if the record is damaged, and `EngineError`."""
        board = self._judge.game.board(game.fen)
        movers = [board.turn for _ in board.play_line(game.moves)]
        side = await anyio.to_thread.run_sync(_agents_side, record)

        async def mark(ply: int) -> Mark:
            played = Position(game.fen, game.moves[: ply + 1])
            return await mark_last_move(self._judge, played, self._k)

        self.progress.begin()
        own = [ply for ply, mover in enumerate(movers) if mover == side]
        try:
            marks = await map_in_order(mark, own, self._cores)
        except* Exception as failures:
            raise failures.exceptions[0] from None
        sheet = MarkSheet.of(game_digest(game.fen, game.moves), self.identity, self._k, marks)
        await anyio.to_thread.run_sync(write_marks, record, sheet)
        if self._judges_whole_games:
            await self._judge.judge_and_store(record, game)
        else:
            self.progress.games_done += 1
            self.progress.positions_done += len(game.moves) + 1


def _agents_side(record: Path) -> str:
    try:
        head = read_head(record)
    except DamagedFileError as error:
        raise IllegalMoveError(str(error)) from None
    assert isinstance(head, RecordHead)
    return head.side


async def open_record_judge(
    pool: EnginePool, config: Config, progress: JudgingProgress | None
) -> RecordJudge | None:
    """Return what judges a run's records, if its task has a judge and that is switched on."""
    task = task_of(config)
    if not ((keys := task.judge(config)) and keys.enabled):
        return None
    judge = await Judge.open(pool, load_game(config.game), keys, progress)
    weights, is_whole = task.weights(config), task.plays_whole_games
    if weights is None or (is_whole and not weights.need_a_judge):
        return judge
    return Marker(judge, weights.k, pool.cores, judges_whole_games=is_whole)
