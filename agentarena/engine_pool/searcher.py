"""An engine on the pool: named, cached, checked, and asked again if its process fails."""

import hashlib
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeVar, cast
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread
import msgspec
from msgspec.structs import replace

from agentarena.core.digest import digest
from agentarena.core.engine import Answer, Channel, Engine, EngineCrashedError, PositionRefusedError
from agentarena.core.errors import EngineError, IllegalMoveError, UserError
from agentarena.core.game import Game, Position
from agentarena.core.settings import differences
from agentarena.core.text import one_line
from agentarena.engine_pool.pool import EnginePool, Question, Runner
from agentarena.engine_pool.probe import probe
from agentarena.engine_pool.runner import LocalRunner, stamp
from agentarena.records.record import EngineIdentity
from agentarena.storage.builds import BINARY, are_alike, by_behaviour
from agentarena.system.log import log

_T = TypeVar("_T")

ATTEMPTS = 3


class EngineUnusableError(UserError):
    """An engine is installed, but failed its first searches."""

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

    def __init__(self, pool: EnginePool, game: Game, engine: Engine, runner: Runner) -> None:
        self.engine = engine
        self._pool = pool
        self._game = game
        self._runner = runner
        self._in_flight: WeakValueDictionary[str, _SharedQuestion] = WeakValueDictionary()
        self._refusals: dict[str, str] = {}

    @classmethod
    async def open(cls, pool: EnginePool, game: Game, engine: Engine, timeout: float) -> Self:
        """Try a real search, since a bad network shows only then. Raises `UserError`."""
        if engine.ignored_setting:  # Its records would describe it wrongly.
            raise UserError(f"{engine.ignored_setting}; mend that, or leave it out")
        here = LocalRunner(pool, engine, timeout)
        self = cls(pool, game, engine, here)
        try:
            sha256 = await file_digests(engine)
            if engine.built_in_name:
                here.name = engine.built_in_name
            else:
                await self.check()
            identity = EngineIdentity(engine.name, here.name, sha256, dict(engine.settings))
            found = await probe(pool, engine, identity)
        except (EngineError, OSError) as error:
            raise EngineUnusableError(str(error)) from None
        if found.misjudgement:
            raise EngineUnusableError(
                f"{here.name} {found.misjudgement}, so its network is probably empty or damaged. "
                "Give it a sound one, or name another engine"
            )
        self.identity = replace(identity, behaviour=found.behaviour)
        alike = by_behaviour(msgspec.to_builtins(identity), found.behaviour)
        self._cache_scope = digest([game.name, alike, engine.cache_salt])
        self._runner = await pool.place(engine, self.identity, timeout, here)
        return self

    async def check_is_like(self, wanted: EngineIdentity) -> None:
        """Raise `EngineError`, naming what differs, unless this copy can answer for another."""
        own = replace(wanted, sha256=await file_digests(self.engine), behaviour=None)
        files = {
            role: f"the {role}'s SHA-256 is {ours or 'absent':.12}, not {theirs or 'absent':.12}"
            for role, theirs, ours in differences(wanted.sha256, own.sha256)
        }
        found = [text for role, text in files.items() if role != BINARY or not wanted.behaviour]
        if not found:
            await self.check()
            own = replace(own, behaviour=(await probe(self._pool, self.engine, own)).behaviour)
            if are_alike(own, wanted):
                return
            found = [*files.values(), "it does not search the fixed positions alike"]
        raise EngineError(
            f"its {wanted.backend} ({self.engine.command[0]}) differs: {'; '.join(found)}"
        )

    async def check(self) -> None:
        await self._ask_process(check_process)

    async def search(self, position: Position, *, cached: bool = True) -> Answer:
        board = self._game.board(position.fen)
        try:
            list(board.play_line(position.moves))
        except IllegalMoveError as error:
            # Most engines would drop the move in silence, and search an earlier position.
            raise EngineError(f"{self.engine.name} was not asked, since {error}") from None
        if cached and (at_once := self.engine.answer_at_once(position)):
            return at_once
        if not self.engine.uses_history:
            position = Position(board.engine_fen())
        sound: Container[str | None] = tuple(board.legal_moves()) or (None,)
        question = partial(_checked_search, position, sound)
        if not cached:
            return await self._ask_process(question)
        return await self.ask(position, question, Answer, lambda answer: answer.move in sound)

    async def ask(
        self,
        about: object,
        question: Question[_T],
        kind: type[_T],
        is_sound: Callable[[_T], bool] = bool,
    ) -> _T:
        """Return the answer, which questions with an equal `about` share in flight and on disk."""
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

    async def _ask_process(self, question: Question[_T]) -> _T:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return await self._runner.attempt(question, is_retry=attempt > 1)
            except EngineCrashedError as error:
                failure = str(error)
            if attempt < ATTEMPTS:
                log.warning("restarting {engine}: {error}", engine=self.engine.name, error=failure)
        raise EngineError(f"{self.engine.name} failed {ATTEMPTS} times: {failure}")


async def check_process(engine: Engine, channel: Channel) -> None:
    await engine.check(channel)


async def _checked_search(
    position: Position, sound: Container[str | None], engine: Engine, channel: Channel
) -> Answer:
    answer = await engine.search(channel, position)
    if answer.move not in sound:
        raise EngineError(
            f"{engine.name} answered {one_line(answer.move or 'no move', 40)}, "
            f"which is not a legal move in {position.board(engine.game).fen()}"
        )
    return answer


async def file_digests(engine: Engine) -> dict[str, str]:
    return {
        role: await anyio.to_thread.run_sync(_file_digest, path, stamp(path))
        for role, path in engine.files.items()
    }


@cache
def _file_digest(path: Path, stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
