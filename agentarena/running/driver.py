"""Plays one trial: asks whoever is next, keeps the input, and hands it to the trial."""

import time
import uuid
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from agentarena.agents.base import Prompt
from agentarena.config.schema import Config
from agentarena.config.secrets import public_config
from agentarena.core.cases import Case
from agentarena.core.digest import digest
from agentarena.running.caller import Caller
from agentarena.running.engines.defender import Defender
from agentarena.running.halt import Halt
from agentarena.running.players import Entrant
from agentarena.storage.record import FORMAT, Context, Heading, Record, SuitePlace, build_record
from agentarena.tasks.base import CaseSet
from agentarena.tasks.terms import Terms
from agentarena.tasks.trial import Input, OpponentMove, Trial


class Driver:
    """Plays the trials of one model in one mode."""

    def __init__(
        self,
        config: Config,
        entrant: Entrant,
        terms: Terms,
        defender: Defender | None,
        cases: CaseSet,
    ) -> None:
        self.entrant = entrant
        self.terms = terms
        self.settings = terms.settings(
            entrant.settings,
            defender.settings if defender else {},
            config.cases.mirror,
            cases.selection,
        )
        self._defender = defender
        self._seed = config.run.seed
        self._config = public_config(config, entrant.model, terms.seat.mode.name)
        self._version = version("agentarena")

    def heading(self, case: Case, number: int) -> Heading:
        name = self.entrant.model.name
        return Heading(FORMAT, uuid.uuid4().hex, name, number, case, self.settings, time.time())

    async def play(
        self,
        heading: Heading,
        trial: Trial,
        caller: Caller,
        halt: Halt,
        keep: Callable[[Input], Awaitable[Input]] | None = None,
    ) -> None:
        """`keep` gets each input before the trial does, and returns it as it was stored."""
        while not trial.is_over:
            given: Input
            if side := trial.agent_to_reply:
                given = await caller.reply(self._prompt(heading, trial, side))
            else:
                with halt.interruptible():
                    given = await self.defend(trial)
            trial.take(await keep(given) if keep else given)

    async def defend(self, trial: Trial) -> OpponentMove:
        assert self._defender, "a trial without a defender never waits for one"
        return await self._defender.move(trial.referee.position)

    def record(self, heading: Heading, trial: Trial, place: SuitePlace) -> Record:
        engines = (self._defender.main, self._defender.fallback) if self._defender else (None, None)
        main, fallback = (engine.identity if engine else None for engine in engines)
        context = Context(self._version, self._config, place, main, fallback)
        return build_record(heading, context, self.terms, trial, time.time())

    def _prompt(self, heading: Heading, trial: Trial, side: str) -> Prompt:
        messages = trial.messages(side)
        reply_number = sum(message.role == "assistant" for message in messages)
        seed = digest([self._seed, heading.model, heading.case.id, heading.trial, reply_number])
        position = trial.referee.position
        return Prompt(messages, self.terms.game, position, trial.protocols[side], seed)
