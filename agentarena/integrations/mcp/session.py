"""One client's sitting at a suite. It passes on the trial's messages, and knows no rule.

Nothing here reads a case or a board, or quotes an error: those may hold what a mode hides.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import anyio

from agentarena.agents.base import Prompt, Provider
from agentarena.config.model_schema import ModelConfig, Price
from agentarena.config.providers import MCP_PROVIDER, PYTHON_PROVIDER
from agentarena.config.schema import Config
from agentarena.core.commands import Command
from agentarena.core.errors import UserError
from agentarena.core.messages import Message
from agentarena.core.registry import COMMAND_PROTOCOL
from agentarena.integrations.mcp.private_folder import PrivateFolder
from agentarena.protocols.base import protocol_class
from agentarena.records.reading import read_record
from agentarena.records.summary import TrialSummary
from agentarena.running.entrants import Entrant
from agentarena.running.suite.plan import Plan, Planner
from agentarena.running.suite.progress import SuiteReport
from agentarena.running.suite.stages import Suite
from agentarena.system.stopping import Halt
from agentarena.tasks.setup import has_named_opponents, require_single_model_task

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


class ClientProvider(Provider):
    is_paid = True  # The client paid for each call, so each is synced to the disk.

    def __init__(self, halt: Halt, on_prompt: Callable[[], None]) -> None:
        self.prompt: Prompt | None = None
        """The prompt that awaits an answer."""
        self._halt = halt
        self._on_prompt = on_prompt

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        self.prompt, self._answered = prompt, anyio.Event()
        self._on_prompt()
        try:
            with self._halt.interruptible():
                await self._answered.wait()
        finally:
            self.prompt = None
        return prompt.protocol.reply_with(self._command)

    def answer(self, command: Command) -> None:
        self.prompt, self._command = None, command
        self._answered.set()


def client_config(config: Config) -> Config:
    """One game at a time, and of the model only what still applies: its name and its wording."""
    require_single_model_task(config, "an MCP client")
    if len(config.entrants) != 1:
        problem = "the config lists several models" if config.entrants else "no model is named"
        raise UserError(f"{problem}; pass --model NAME, the label for the client's records")
    (named,) = config.entrants
    named.check_keys(MCP_PROVIDER)
    config = config.for_model(named)
    protocol = protocol_class(config.protocol)
    if not protocol.has_commands or protocol.is_published:
        raise UserError(
            f"the tools are the commands of protocol {COMMAND_PROTOCOL}, not of {config.protocol}"
        )
    if config.observation.board == "image":
        raise UserError("an MCP client is sent text, and no images; set observation.board to text")
    # The client pays for itself, so a cap counts only a model that it plays against.
    free = Price(input=0, output=0)
    model = ModelConfig(
        name=named.name, provider=PYTHON_PROVIDER, template=named.template, price=free
    )
    # A game that fails is set aside, and does not come back in the middle of the sitting.
    run = config.run.model_copy(update={"workers": 1, "max_extra_attempts": 0})
    return config.model_copy(update={"model": model, "models": [], "run": run})


class NotRunError(Exception):
    """A command did not reach the referee, and cost nothing."""


class _ShownTurn(NamedTuple):
    game: int
    plies: int


class _Suite(Suite):
    private: PrivateFolder | None = None

    async def _open(self, planner: Planner, config: Config) -> Plan:
        """Hide the unfinished cases once every check has passed, and before the first prompt."""
        plan = await super()._open(planner, config)
        if self.private:
            batch = plan.batch(next(plan.batches()), tidy=False)
            finished = (job.case.id for job, _ in batch.finished)
            self.private.begin(finished, (job.case.id for job in (*batch.jobs, *batch.blocked)))
        return plan


class Session:
    def __init__(self, config: Config) -> None:
        self.config, private = client_config(config), None
        if not has_named_opponents(config):  # A match has no solution to hide.
            private = PrivateFolder(config.run.output_dir, self.config.model.name)
            self.config.run.output_dir = private.path
        entrant = Entrant(self.config.model, {"provider": MCP_PROVIDER}, lambda: self._provider)
        self.suite = _Suite(self.config, entrant, on_trial=self._note_ending)
        self.suite.private = private
        self.report = SuiteReport()
        self._provider = ClientProvider(self.suite.halt, self._wake)
        self._changed = anyio.Event()
        self._one_call = anyio.Lock()
        self._has_ended = False
        self._untold_endings: dict[int, str] = {}
        self._shown: _ShownTurn | None = None
        """The turn that the client last heard of; None between games."""

    async def run(self) -> None:
        """Returns when the suite has ended. If it was stopped, `suite.halt.cause` says why."""
        try:
            with self.suite.private.opened() if self.suite.private else nullcontext():
                self.report = await self.suite.run()
        except Exception as error:
            self.suite.halt.request(error)
        self._has_ended = True

    async def planned(self) -> bool:
        """Waits until the suite is checked and its folder is claimed. False if that failed."""
        await self._until(lambda: self.suite.progress.started is not None)
        return self.suite.progress.started is not None

    async def start_game(self) -> str:
        async with self._one_call:
            progress = self.suite.progress
            await self._until(lambda: bool(self._provider.prompt) or self._game > progress.total)
            parts = [f"The previous game:\n{text}" for text in self._untold_endings.values()]
            self._untold_endings.clear()
            if self._shown and self._shown.game != self._game and not parts:
                parts.append(f"The previous game:\n{_SET_ASIDE}")
            prompt = self._provider.prompt
            self._shown = self._turn(prompt) if prompt else None
            parts.append(self.progress())
            if prompt and not prompt.tools:
                parts.append(_HOW_TO_COMMAND)
            return "\n\n".join(parts + _recap(prompt.messages) if prompt else parts)

    async def submit(self, command: Command) -> str:
        meant_for = self._shown
        async with self._one_call:
            if meant_for is None or self._shown is None:
                raise NotRunError(f"Not run: no game is open. {self.progress()}")
            prompt = await self._next_prompt(self._shown.game)
            if prompt is None or self._turn(prompt) != meant_for:
                # It was sent beside a move, or after one whose result the client never waited for.
                news = self._news(self._shown.game, prompt)
                raise NotRunError(f"Not run, and not counted: the game had moved on.\n\n{news}")
            self._provider.answer(command)
            return self._news(meant_for.game, await self._next_prompt(meant_for.game))

    def progress(self) -> str:
        progress = self.suite.progress
        counts = f"Games finished: {progress.done} of {progress.total}. Won: {progress.passes}."
        if progress.unscored:
            counts += (
                f" Set aside after a failure that the server's log names: {progress.unscored}."
            )
        if self._game > progress.total:
            return f"{counts} No game is left to play."
        if self._has_stopped:
            return f"{counts} The run has stopped, and the server's log says why."
        return counts if self._shown else f"{counts} Call start_game to go on."

    @property
    def _has_stopped(self) -> bool:
        """Judging goes on past the cap, and may take hours."""
        return self._has_ended or self.suite.is_only_judging

    @property
    def _game(self) -> int:
        """The number of the current game. With one worker, all earlier ones have ended."""
        return self.suite.progress.done + self.suite.progress.unscored + 1

    def _turn(self, prompt: Prompt) -> _ShownTurn:
        return _ShownTurn(self._game, len(prompt.position.moves))

    async def _next_prompt(self, game: int) -> Prompt | None:
        """Return a game's next prompt, or None if it will ask for no more."""
        await self._until(lambda: bool(self._provider.prompt) or self._game != game)
        return self._provider.prompt if self._game == game else None

    def _news(self, game: int, prompt: Prompt | None) -> str:
        self._shown = self._turn(prompt) if prompt else None
        if prompt:
            return prompt.messages[-1].content
        return f"{self._untold_endings.pop(game, _SET_ASIDE)}\n\n{self.progress()}"

    def _note_ending(self, trial: TrialSummary, path: Path) -> None:
        record = read_record(path)
        self._untold_endings[self._game - 1] = record.messages[-1].content
        if self.suite.private:
            self.suite.private.note_finished(trial.case_id)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        # The suite gives no sign when it sets a game aside, so this also looks now and then.
        while not (condition() or self._has_stopped):
            with anyio.move_on_after(_POLL_SECONDS):
                await self._changed.wait()


def _recap(messages: Sequence[Message]) -> list[str]:
    """The rules, the starting position, and as much as fits of what followed, up to now."""
    rules, opening, *rest = (
        f"You sent:\n{message.whole_text}" if message.role == "assistant" else message.content
        for message in messages
    )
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
