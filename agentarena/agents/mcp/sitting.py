"""A client's sitting at its games: a provider whose reply is the client's next tool call.

It knows no rule. Nothing here reads a case or a board, or quotes an error: those may hold what a
mode hides.
"""

from collections.abc import Callable
from typing import NamedTuple

import anyio

from agentarena.agents.base import Prompt, Provider
from agentarena.core.commands import Command
from agentarena.core.messages import Message
from agentarena.protocols.repl import fenced_blocks
from agentarena.system.stopping import Halt

_HOW_TO_COMMAND = (
    "Here each command is a tool of the same name. Wherever you are told to write a command in a "
    "fenced block, call that tool instead, and wait for its result before the next."
)
_SET_ASIDE = (
    "This game cannot go on now, through no fault of yours. It is not scored, and resumes from "
    "here when the server is next started."
)
_LONGEST_RECAP = 40_000  # Characters. Clients cut or refuse a much longer result.
_POLL_SECONDS = 0.05


class NotRunError(Exception):
    """A command did not reach the referee, and cost nothing."""


class _ShownTurn(NamedTuple):
    game: int
    plies: int


class Sitting(Provider):
    """A sitting of one game. One of several overrides `progress` and the three properties."""

    is_paid = True  # The client paid for each call, so each is synced to the disk.

    def __init__(self, halt: Halt) -> None:
        self.has_ended = False
        self.shown: _ShownTurn | None = None
        """The turn that the client last heard of; None between games."""
        self._halt = halt
        self._prompt: Prompt | None = None
        """The prompt that awaits an answer."""
        self._changed = anyio.Event()
        self._one_call = anyio.Lock()
        self._untold_endings: dict[int, str] = {}

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        self._prompt, self._answered = prompt, anyio.Event()
        self._wake()
        try:
            with self._halt.interruptible():
                await self._answered.wait()
        finally:
            self._prompt = None
        return prompt.protocol.reply_with(self._command)

    def note_ending(self, game: int, text: str) -> None:
        self._untold_endings[game] = text
        self._wake()

    async def start_game(self) -> str:
        async with self._one_call:
            await self._until(lambda: bool(self._prompt) or self._is_past_the_last)
            parts = [f"The previous game:\n{text}" for text in self._untold_endings.values()]
            self._untold_endings.clear()
            if self.shown and self.shown.game != self._game and not parts:
                parts.append(f"The previous game:\n{_SET_ASIDE}")
            prompt = self._prompt
            self.shown = self._turn(prompt) if prompt else None
            parts.append(self.progress())
            if prompt and not prompt.protocol.speaks_of_tools:
                parts.append(_HOW_TO_COMMAND)
            return "\n\n".join(parts + _recap(prompt) if prompt else parts)

    async def submit(self, command: Command) -> str:
        meant_for = self.shown
        async with self._one_call:
            if meant_for is None or self.shown is None:
                raise NotRunError(f"Not run: no game is open. {self.progress()}")
            prompt = await self._next_prompt(self.shown.game)
            if prompt is None or self._turn(prompt) != meant_for:
                # It was sent beside a move, or after one whose result the client never waited for.
                news = self._news(self.shown.game, prompt)
                raise NotRunError(f"Not run, and not counted: the game had moved on.\n\n{news}")
            self._prompt, self._command = None, command
            self._answered.set()
            return self._news(meant_for.game, await self._next_prompt(meant_for.game))

    def progress(self) -> str:
        if self.has_ended:
            return "No game is left to play."
        return f"Games finished: 0 of 1.{'' if self.shown else ' Call start_game to go on.'}"

    @property
    def _game(self) -> int:
        """The number of the current game."""
        return 1

    @property
    def _is_past_the_last(self) -> bool:
        return self.has_ended

    @property
    def _has_stopped(self) -> bool:
        return self.has_ended

    def _turn(self, prompt: Prompt) -> _ShownTurn:
        return _ShownTurn(self._game, len(prompt.position.moves))

    async def _next_prompt(self, game: int) -> Prompt | None:
        """Return a game's next prompt, or None if it will ask for no more."""
        await self._until(lambda: bool(self._prompt) or self._game != game)
        return self._prompt if self._game == game else None

    def _news(self, game: int, prompt: Prompt | None) -> str:
        self.shown = self._turn(prompt) if prompt else None
        if prompt:
            return prompt.messages[-1].content
        return f"{self._untold_endings.pop(game, _SET_ASIDE)}\n\n{self.progress()}"

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        # A suite gives no sign when it sets a game aside, so this also looks now and then.
        while not (condition() or self._has_stopped):
            with anyio.move_on_after(_POLL_SECONDS):
                await self._changed.wait()


def _recap(prompt: Prompt) -> list[str]:
    """The rules, the starting position, and as much as fits of what followed, up to now."""

    def told(message: Message) -> str:
        if message.role != "assistant":
            return message.content
        blocks = fenced_blocks(message.content) if prompt.protocol.speaks_of_tools else ()
        return f"You sent:\n{next((text.strip() for _, text in blocks), message.whole_text)}"

    rules, opening, *rest = map(told, prompt.messages)
    if not rest:
        return [rules, opening]
    kept, length = len(rest), sum(map(len, rest))
    while length > _LONGEST_RECAP and kept > 1:
        length -= len(rest[-kept])
        kept -= 1
    note = "This game is under way, and what you used of this turn's limits stays used. So far:"
    if kept < len(rest):
        note += "\n(The earliest exchanges are left out; `history` lists every move.)"
    return [rules, opening, note, *rest[-kept:]]
