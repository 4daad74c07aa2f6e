"""An engine on the pool: named, cached, checked, and asked again if its process fails."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self, TypeVar, cast
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from agentarena.core.digest import digest
from agentarena.core.engine import Answer, Channel, Engine, EngineCrashedError, PositionRefusedError
from agentarena.core.errors import EngineError, UserError
from agentarena.core.game import Board, Game, Position
from agentarena.core.text import one_line
from agentarena.running.engines.pool import EnginePool
from agentarena.running.log import log
from agentarena.storage.record import EngineIdentity

_T = TypeVar("_T")

ATTEMPTS = 3
_GREETING_SECONDS = 60


class EngineUnusableError(UserError):
    """An engine is installed, but failed its first search."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; `arena doctor` checks the engines")
        self.reason = reason


@dataclass
class _SharedQuestion:
    turn: anyio.Lock = field(default_factory=anyio.Lock)
    answer: object = None


class PooledEngine:
    identity: EngineIdentity
    _cache_scope: str

    def __init__(self, pool: EnginePool, game: Game, engine: Engine, timeout: float) -> None:
        self.engine = engine
        self._pool = pool
        self._game = game
        self._timeout = timeout
        self._name = ""
        self._stamps = self._file_stamps()
        self._in_flight: WeakValueDictionary[str, _SharedQuestion] = WeakValueDictionary()
        self._refusals: dict[str, str] = {}

    @classmethod
    async def open(cls, pool: EnginePool, game: Game, engine: Engine, timeout: float) -> Self:
        """Runs a real search, since a bad network shows only then. Raises `UserError`."""
        self = cls(pool, game, engine, timeout)
        try:
            sha256 = {
                role: await anyio.to_thread.run_sync(_file_digest, path, self._stamps[role])
                for role, path in engine.files.items()
            }
            await self._ask_process(engine.check)
        except (EngineError, OSError) as error:
            raise EngineUnusableError(str(error)) from None
        self.identity = EngineIdentity(engine.name, self._name, sha256, dict(engine.settings))
        self._cache_scope = digest([game.name, self.identity, engine.cache_salt])
        return self

    async def search(self, position: Position, *, cached: bool = True) -> Answer:
        board = self._checked_board(position)
        if not self.engine.uses_history:
            position = Position(board.engine_fen())

        def is_sound(answer: Answer) -> bool:
            legal = board.legal_moves()
            return answer.move in legal if legal else answer.move is None

        async def question(channel: Channel) -> Answer:
            answer = await self.engine.search(channel, position)
            if not is_sound(answer):
                raise EngineError(
                    f"{self.engine.name} answered {one_line(answer.move or 'no move', 40)}, "
                    f"which is not a legal move in {board.fen()}"
                )
            return answer

        if not cached:
            return await self._ask_process(question)
        return await self.ask(position, question, Answer, is_sound)

    def _checked_board(self, position: Position) -> Board:
        """Most engines would drop an illegal move in silence, and search an earlier position."""
        board = self._game.board(position.fen)
        for move in position.moves:
            if board.find_move(move) != move:
                raise EngineError(
                    f"{self.engine.name} was not asked, since {move!r} is illegal in {board.fen()}"
                )
            board.push(move)
        return board

    async def ask(
        self,
        about: object,
        question: Callable[[Channel], Awaitable[_T]],
        kind: type[_T],
        is_sound: Callable[[_T], bool],
    ) -> _T:
        """Questions with an equal `about` share one answer, in flight and on disk."""
        if not self.engine.deterministic:
            return await self._ask_process(question)
        key = digest([self._cache_scope, about])
        shared = self._in_flight.setdefault(key, _SharedQuestion())
        # If the one asking is cancelled, the next in line asks instead.
        async with shared.turn:
            if key in self._refusals:
                raise PositionRefusedError(self._refusals[key])
            if shared.answer is None:
                answer = self._pool.cache.get(key, kind)
                if answer is None or not is_sound(answer):
                    try:
                        answer = await self._ask_process(question)
                    except PositionRefusedError as refusal:
                        # Each refusal costs a process, so it is asked for only once.
                        self._refusals[key] = str(refusal)
                        raise
                    self._pool.cache.put(key, answer)
                shared.answer = answer
        return cast(_T, shared.answer)

    async def _ask_process(self, question: Callable[[Channel], Awaitable[_T]]) -> _T:
        for attempt in range(1, ATTEMPTS + 1):
            seconds = self._timeout
            try:
                # Whatever ended one process may have ended the idle ones too.
                async with self._pool.lease(self.engine, fresh=attempt > 1) as lease:
                    if lease.name is None:
                        if self._file_stamps() != self._stamps:
                            raise EngineError(f"{self.engine.name}'s files changed during the run")
                        seconds = min(self._timeout, _GREETING_SECONDS)
                        with anyio.fail_after(seconds):
                            self._name = lease.name = await self.engine.start(lease.process)
                    seconds = self._timeout
                    with anyio.fail_after(seconds):
                        return await question(lease.process)
            except EngineCrashedError as error:
                failure = str(error)
            except TimeoutError:
                failure = f"it gave no answer in time (the limit is {seconds:g} s)"
            if attempt < ATTEMPTS:
                log.warning(f"restarting {self.engine.name}: {failure}")
        raise EngineError(f"{self.engine.name} failed {ATTEMPTS} times: {failure}")

    def _file_stamps(self) -> dict[str, tuple[int, int] | None]:
        return {role: _stamp(path) for role, path in self.engine.files.items()}


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@cache
def _file_digest(path: Path, stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
