"""Judges records and stores the judgements, beside a run or for `arena analyze`."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import anyio.to_thread

from agentarena.analysis.moves.game_sources import SourcedGame
from agentarena.analysis.moves.recorded_games import after_opening, with_judgement
from agentarena.config.match_schema import JudgeConfig
from agentarena.config.schema import Config
from agentarena.core.engine import PositionRefusedError
from agentarena.core.errors import DamagedFileError, EngineError, IllegalMoveError, StorageError
from agentarena.core.game import Game, Position
from agentarena.core.plugins import stored_game
from agentarena.core.scoresheets import Scoresheet
from agentarena.core.settings import Settings
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.records.judgement import Judgement, game_digest
from agentarena.records.reading import read_head
from agentarena.records.record import FORMAT
from agentarena.running.jobs.judge import Judge, JudgingProgress
from agentarena.storage.judgements import Judgements, write_judgement
from agentarena.system.concurrency import map_in_order
from agentarena.system.log import log
from agentarena.system.stopping import Halt, HaltedError, run_blocking
from agentarena.tasks.base import task_of

_FEWEST_GAMES_AT_ONCE = 2  # So that no core idles while a game's last position is searched.
_POSITIONS_A_GAME = 40
_FAILURES_IN_A_ROW = 3


class RecordJudge:
    """Adds to a record's judgement whichever it lacks of the scores, and of marks among `k`."""

    def __init__(self, judge: Judge, *, wants_scores: bool = True, k: int | None = None) -> None:
        self.identity, self.progress = judge.identity, judge.progress
        self._judge, self._wants_scores, self._k = judge, wants_scores, k
        self._stored = Judgements()
        if wants_scores:
            self.games_at_once = _FEWEST_GAMES_AT_ONCE + judge.pool.cores // _POSITIONS_A_GAME
        else:  # A short trial has too few positions to keep the cores busy by itself.
            self.games_at_once = judge.pool.cores + 1
        self.progress.unit = "games" if wants_scores else "trials"

    def stored(self, record: Path | None, game: Position) -> Judgement:
        """Return what this judge or a like build has stored of a game, which may be nothing."""
        played = game_digest(game.fen, game.moves)
        found = self._stored.by(self.identity, record, played) if record else None
        return found or Judgement(FORMAT, played, self.identity)

    def is_complete(self, judgement: Judgement) -> bool:
        return self._k in (None, judgement.k) and bool(judgement.scores or not self._wants_scores)

    async def complete(self, stored: Judgement, record: Path | None, game: Position) -> Judgement:
        """Search for what a judgement lacks. Raises `EngineError`."""
        judgement = stored
        if record and self._k and stored.k != self._k:
            side = (await anyio.to_thread.run_sync(read_head, record)).side
            judgement = (await self._judge.mark_moves(game, side, self._k)).filled_from(judgement)
        if self._wants_scores and not stored.scores:
            judgement = (await self._judge.judge(game)).filled_from(judgement)
        else:
            self.progress.positions_done += len(game.moves) + 1
        self.progress.games_done += 1
        return judgement

    async def judge_and_store(self, record: Path, game: Position) -> None:
        """Judge a record, or raise `IllegalMoveError` or `DamagedFileError` if it is damaged."""
        list(self._judge.game.board(game.fen).play_line(game.moves))
        judgement = await self.complete(self.stored(record, game), record, game)
        await anyio.to_thread.run_sync(write_judgement, record, judgement)


async def open_record_judge(
    pool: EnginePool, config: Config, settings: Settings, progress: JudgingProgress | None
) -> RecordJudge | None:
    """Return what judges a run's records, if its task has a judge and that is switched on."""
    if not ((keys := task_of(config).judge(config)) and keys.enabled):
        return None
    judge = await Judge.open(pool, stored_game(settings), keys, progress)
    weights, is_whole = settings.rewards, bool(settings.match)
    if weights is None or (is_whole and not weights.need_a_judge):
        return RecordJudge(judge)
    return RecordJudge(judge, wants_scores=is_whole, k=weights.k)


def judge_games(
    games: Sequence[SourcedGame], config: JudgeConfig, executor: str
) -> list[Scoresheet | str]:
    """Return each game with its scores, or the reason why the engine refused it."""
    progress, judges = JudgingProgress(), dict[Game, RecordJudge]()

    def stored(source: SourcedGame) -> Judgement:
        record, position = _record_and_moves(source)
        found = judges[source.game].stored(record, position)
        if not found.scores:
            progress.expect(len(position.moves))
        return found

    async def judge(item: tuple[SourcedGame, Judgement]) -> Scoresheet | str:
        source, judgement = item
        record, position = _record_and_moves(source)
        try:
            if not judgement.scores:
                judgement = await judges[source.game].complete(judgement, record, position)
                if record:
                    await anyio.to_thread.run_sync(write_judgement, record, judgement)
        except PositionRefusedError as refusal:
            return str(refusal)
        except StorageError as error:
            log.warning("{error}; the figures are shown, but not stored", error=error)
        return with_judgement(source.sheet, judgement)

    async def judge_all() -> list[Scoresheet | str]:
        async with open_pool(executor) as pool, anyio.create_task_group() as tasks:
            for game in dict.fromkeys(source.game for source in games):
                judges[game] = RecordJudge(await Judge.open(pool, game, config, progress))
            items = [(source, stored(source)) for source in games]
            tasks.start_soon(progress.log_now_and_then)
            sheets = await map_in_order(judge, items, max(2, pool.cores))
            tasks.cancel_scope.cancel()
        return sheets

    return run_blocking(judge_all)


def _record_and_moves(source: SourcedGame) -> tuple[Path | None, Position]:
    """Return the record to store a judgement beside, if it is ours, and the moves to judge."""
    position = after_opening(source.game, source.sheet)
    if not source.trial or source.trial.is_converted:
        return None, position
    return Path(source.trial.path), Position(source.trial.case_fen, position.moves)


class JudgingStage:
    """Judges a run's records as they are finished, while play goes on."""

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
        if not self._judge.is_complete(self._judge.stored(record, game)):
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
        except (EngineError, IllegalMoveError, DamagedFileError) as error:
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
