"""Evaluates every position of a game, and stores the result beside its record."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import anyio
import anyio.to_thread

from agentarena.analysis.centipawns import LIMIT
from agentarena.analysis.concurrency import map_in_order
from agentarena.config.match_schema import JudgeConfig
from agentarena.core.engine import Answer
from agentarena.core.errors import EngineError, UserError
from agentarena.core.game import DRAW, Board, Game, Position
from agentarena.core.scoresheets import Score
from agentarena.running.engines.choosing import SOLVER, find_engine
from agentarena.running.engines.pool import EnginePool
from agentarena.running.engines.searcher import PooledEngine
from agentarena.storage.files import DamagedFileError
from agentarena.storage.judgements import (
    Judgement,
    game_digest,
    judgement_path,
    read_judgement,
    write_judgement,
)


@dataclass
class JudgingProgress:
    """Counters that a display may read from another thread."""

    games: int = 0
    games_done: int = 0
    positions: int = 0
    """Of the games that have been played so far."""
    positions_done: int = 0
    started: float | None = None

    def expect(self, plies: int) -> None:
        self.games += 1
        self.positions += plies + 1

    def seconds_left(self, unplayed_games: int = 0) -> float | None:
        if self.started is None or not self.positions_done or not self.games:
            return None
        left = self.positions - self.positions_done + unplayed_games * self.positions / self.games
        return (time.monotonic() - self.started) / self.positions_done * left


class Judge:
    """Each position is searched on its own, so neither order nor company changes its score."""

    def __init__(
        self, pool: EnginePool, game: Game, engine: PooledEngine, progress: JudgingProgress
    ) -> None:
        self.identity = engine.identity
        self.progress = progress
        self._pool = pool
        self._game = game
        self._engine = engine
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
                "solver only finds mates; `arena doctor` says how to install one, and "
                "match.judge: off plays without judging"
            )
        pooled = await PooledEngine.open(pool, game, engine, config.timeout)
        return cls(pool, game, pooled, progress or JudgingProgress())

    async def judge(self, game: Position) -> Judgement:
        """Raises `EngineError` if any position cannot be scored."""
        board = self._game.board(game.fen)
        first_to_move, positions = board.turn, [_verdict(board) or board.fen()]
        for move in game.moves:
            if board.find_move(move) != move:
                raise DamagedFileError(f"its move {move!r} is illegal in {board.fen()}")
            board.push(move)
            positions.append(_verdict(board) or board.fen())

        async def evaluate(position: Answer | str) -> Answer:
            answer = position if isinstance(position, Answer) else await self._evaluate(position)
            self.progress.positions_done += 1
            return answer

        self.progress.started = self.progress.started or time.monotonic()
        try:
            answers = await map_in_order(evaluate, positions, min(len(positions), self._pool.cores))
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
        answer = _verdict(board) or await self._evaluate(board.fen())
        assert answer.score
        return answer.score

    async def _evaluate(self, fen: str) -> Answer:
        self._searches.total_tokens = self._pool.cores
        async with self._searches:
            answer = await self._engine.search(Position(fen))
        if answer.score is None:
            raise EngineError(f"{self.identity.name} gave no score for {fen}")
        return answer

    def stored(self, record: Path, digest: str) -> Judgement | None:
        """This judge's judgement of the game with this digest, if a sound one is beside it."""
        try:
            found = read_judgement(judgement_path(record, self.identity), digest)
        except DamagedFileError:
            return None
        return found if found.judge == self.identity else None

    async def judge_and_store(self, record: Path, game: Position) -> Judgement:
        judgement = await self.judge(game)
        await anyio.to_thread.run_sync(write_judgement, record, judgement)
        return judgement


def _verdict(board: Board) -> Answer | None:
    """The score of a position that ends the game by the rules."""
    outcome = board.outcome()
    if outcome is None:
        return None
    if outcome.winner == DRAW:
        return Answer(None, Score(centipawns=0))
    return Answer(None, Score(centipawns=LIMIT) if outcome.winner == board.turn else Score(mate=0))
