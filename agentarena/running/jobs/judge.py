"""Has an engine score every position of a game, beside a run or for `arena analyze`."""

import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Protocol, Self

import anyio
import anyio.to_thread

from agentarena.analysis.moves.centipawns import final_score
from agentarena.analysis.moves.game_sources import SourcedGame
from agentarena.analysis.moves.recorded_games import after_opening, with_judgement
from agentarena.config.match_schema import JudgeConfig
from agentarena.core.engine import Answer, Line, PositionRefusedError
from agentarena.core.errors import EngineError, IllegalMoveError, StorageError, UserError
from agentarena.core.game import Board, Game, Position
from agentarena.core.scoresheets import Score, Scoresheet
from agentarena.engine_pool.choosing import SOLVER, find_engine
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.engine_pool.top_lines import top_lines
from agentarena.storage.judgements import (
    SUFFIX,
    Judgement,
    Judgements,
    game_digest,
    read_judgement,
    write_judgement,
)
from agentarena.storage.record import EngineIdentity
from agentarena.system.concurrency import map_in_order
from agentarena.system.log import log
from agentarena.system.stopping import Halt, HaltedError, run_blocking

_FEWEST_GAMES_AT_ONCE = 2  # So that no core idles while a game's last position is searched.
_POSITIONS_A_GAME = 40
_FAILURES_IN_A_ROW = 3


@dataclass
class JudgingProgress:
    """Counters that a display may read from another thread."""

    games: int = 0
    games_done: int = 0
    positions: int = 0
    """How many are in the games that have been played so far."""
    positions_done: int = 0
    started: float | None = None
    unit: str = "games"

    def expect(self, plies: int) -> None:
        self.games += 1
        self.positions += plies + 1

    def begin(self) -> None:
        self.started = self.started or time.monotonic()

    def seconds_left(self, unplayed_games: int = 0) -> float | None:
        if self.started is None or not self.positions_done or not self.games:
            return None
        left = self.positions - self.positions_done + unplayed_games * self.positions / self.games
        return (time.monotonic() - self.started) / self.positions_done * left

    async def log_now_and_then(self) -> None:
        for seconds in chain((5, 10, 15), repeat(30)):
            await anyio.sleep(seconds)
            left = self.seconds_left()
            ending = "" if left is None else f", {timedelta(seconds=round(left))} left"
            counts = {"done": self.positions_done, "total": self.positions}
            log.info("{done:,}/{total:,} positions judged{left}", **counts, left=ending)


class RecordJudge(Protocol):
    """What a run needs of whatever judges its records."""

    identity: EngineIdentity
    progress: JudgingProgress
    games_at_once: int

    def has_judged(self, record: Path, game: Position) -> bool: ...

    async def judge_and_store(self, record: Path, game: Position) -> None: ...


class Judge:
    """An engine that searches each position on its own, so that their order changes no score."""

    def __init__(
        self, pool: EnginePool, game: Game, engine: PooledEngine, progress: JudgingProgress
    ) -> None:
        self.identity = engine.identity
        self.progress = progress
        self._pool = pool
        self.game = game
        self.games_at_once = _FEWEST_GAMES_AT_ONCE + pool.cores // _POSITIONS_A_GAME
        self._engine = engine
        self._stored = Judgements()
        # No more than can run: an opponent's move then waits for one search, not for a game's.
        self._searches = anyio.CapacityLimiter(pool.cores)

    @classmethod
    async def open(
        cls,
        pool: EnginePool,
        game: Game,
        config: JudgeConfig,
        progress: JudgingProgress | None = None,
    ) -> Self:
        options = config.engine_options()
        engine = find_engine(game, config.engine, options, options)
        if engine.name == SOLVER:
            raise UserError(
                f"judging needs an engine that scores {game.name} positions, and the built-in "
                "solver only finds mates; `arena doctor` says how to install one. "
                "A match can be played with match.judge: off, and judged later, and so can "
                "positions. Rewards need no judge where improvement and top_k are 0"
            )
        pooled = await PooledEngine.open(pool, game, engine, config.timeout)
        return cls(pool, game, pooled, progress or JudgingProgress())

    async def judge(self, game: Position) -> Judgement:
        """Return the judgement of a legal game. Raises `EngineError` if a search fails."""
        board = self.game.board(game.fen)
        first_to_move, fens = board.turn, [board.fen()]
        for move in game.moves:
            board.push(move)
            fens.append(board.fen())
        # People play on where our rules end a game, so only the last position can be an ending.
        ending = final_score(board)

        async def evaluate(ply: int) -> Answer:
            is_ending = ending and ply == len(game.moves)
            answer = Answer(None, ending) if is_ending else await self._evaluate(fens[ply])
            self.progress.positions_done += 1
            return answer

        self.progress.begin()
        try:
            answers = await map_in_order(evaluate, range(len(fens)), self._pool.cores)
        except* EngineError as failures:
            raise failures.exceptions[0] from None
        self.progress.games_done += 1
        return Judgement.of(
            game_digest(game.fen, game.moves),
            self.identity,
            first_to_move,
            [answer.score for answer in answers if answer.score],
            [answer.move for answer in answers],
        )

    async def score(self, board: Board) -> Score:
        score = final_score(board) or (await self._evaluate(board.fen())).score
        assert score
        return score

    async def top_lines(self, board: Board, count: int) -> list[Line]:
        """Return the lines of the best `count` moves. Raises `EngineError`."""
        self._searches.total_tokens = self._pool.cores
        async with self._searches:
            return await top_lines(self._engine, board, count)

    async def _evaluate(self, fen: str) -> Answer:
        self._searches.total_tokens = self._pool.cores
        async with self._searches:
            answer = await self._engine.search(Position(fen))
        if answer.score is None:
            raise EngineError(f"{self.identity.name} gave no score for {fen}")
        return answer

    def stored(self, record: Path, game: Position) -> Judgement | None:
        """Return a sound judgement by this judge or a like build, if one is beside the record."""
        read = partial(read_judgement, game=game_digest(game.fen, game.moves))
        return self._stored.by(self.identity, record, SUFFIX, read)

    def has_judged(self, record: Path, game: Position) -> bool:
        return self.stored(record, game) is not None

    async def judge_and_store(self, record: Path, game: Position) -> None:
        """Store a judgement beside a record. Raises `IllegalMoveError` if that is damaged."""
        list(self.game.board(game.fen).play_line(game.moves))
        await anyio.to_thread.run_sync(write_judgement, record, await self.judge(game))


def judge_games(
    games: Sequence[SourcedGame], config: JudgeConfig, executor: str
) -> list[Scoresheet | str]:
    """Return each game with its scores, or the reason why the engine refused it."""
    progress, judges = JudgingProgress(), dict[str, Judge]()

    def stored(source: SourcedGame) -> Judgement | None:
        record, position = _record_and_moves(source)
        found = judges[source.game.name].stored(record, position) if record else None
        if not found:
            progress.expect(len(position.moves))
        return found

    async def judge(item: tuple[SourcedGame, Judgement | None]) -> Scoresheet | str:
        source, judgement = item
        record, position = _record_and_moves(source)
        try:
            if not judgement:
                judgement = await judges[source.game.name].judge(position)
                if record:
                    await anyio.to_thread.run_sync(write_judgement, record, judgement)
        except PositionRefusedError as refusal:
            return str(refusal)
        except StorageError as error:
            log.warning("{error}; the figures are shown, but not stored", error=error)
        assert judgement
        return with_judgement(source.sheet, judgement)

    async def judge_all() -> list[Scoresheet | str]:
        async with open_pool(executor) as pool, anyio.create_task_group() as tasks:
            for name, game in {source.game.name: source.game for source in games}.items():
                judges[name] = await Judge.open(pool, game, config, progress)
            items = [(source, stored(source)) for source in games]
            tasks.start_soon(progress.log_now_and_then)
            sheets = await map_in_order(judge, items, max(2, pool.cores))
            tasks.cancel_scope.cancel()
        return sheets

    return run_blocking(judge_all)


def _record_and_moves(source: SourcedGame) -> tuple[Path | None, Position]:
    """Return the record to store a judgement beside, if it is ours, and the moves to judge."""
    position = after_opening(source.game, source.sheet)
    if not source.trial or not source.trial.suite:
        return None, position
    return Path(source.trial.path), Position(source.trial.case_fen, position.moves)


class JudgingStage:
    def __init__(self, judge: RecordJudge, halt: Halt) -> None:
        self.unjudged: dict[Path, str | None] = {}
        """The records that still lack a judgement, with the reason if judging failed."""
        self._judge = judge
        self._halt = halt
        self._failures = 0
        self._send, self._receive = anyio.create_memory_object_stream[tuple[Path, Position]](
            math.inf
        )

    def add(self, record: Path, game: Position) -> None:
        if not self._judge.has_judged(record, game):
            self.unjudged[record] = None
            self._judge.progress.expect(len(game.moves))
            self._send.send_nowait((record, game))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Judge during the block, which ends once all is judged or the run is stopped."""
        with self._receive:
            async with anyio.create_task_group() as tasks:
                for _ in range(self._judge.games_at_once):
                    tasks.start_soon(self._work)
                with self._send:
                    yield

    async def _work(self) -> None:
        with suppress(HaltedError), self._halt.interruptible():
            async for record, game in self._receive:
                if self._failures < _FAILURES_IN_A_ROW:
                    await self._judge_one(record, game)

    async def _judge_one(self, record: Path, game: Position) -> None:
        try:
            await self._judge.judge_and_store(record, game)
        except (EngineError, IllegalMoveError) as error:
            # The game is safe in its record, so play goes on without the judge.
            is_refusal = isinstance(error, PositionRefusedError)  # The next may do better.
            self._failures += isinstance(error, EngineError) and not is_refusal
            self.unjudged[record] = str(error)
            log.warning("{record} was not judged: {error}", record=record, error=error)
        except Exception as error:
            # Raised from here, it would cancel the paid calls in flight.
            self._halt.request(error)
        else:
            self._failures = 0
            del self.unjudged[record]
