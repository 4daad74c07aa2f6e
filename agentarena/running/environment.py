"""The arena one step at a time, for training. It drives the same trial that a run does."""

import asyncio
import itertools
import weakref
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec
from anyio.from_thread import BlockingPortal, start_blocking_portal

from agentarena.agents.base import Player
from agentarena.agents.python import Completion, as_message
from agentarena.config.schema import Config
from agentarena.core.cases import Case
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.messages import Message
from agentarena.core.plugins import load_game
from agentarena.running.driver import Driver
from agentarena.running.engines.pool import EnginePool
from agentarena.running.plan import choose_cases, open_defender, suite_places
from agentarena.running.players import Entrant, configured_entrant
from agentarena.running.spending import Spending
from agentarena.storage.record import SuitePlace
from agentarena.tasks.base import CaseSet
from agentarena.tasks.terms import Terms
from agentarena.tasks.trial import Input, OpponentMove, Trial

Chat = list[dict[str, str]]


@dataclass(frozen=True)
class Step:
    messages: Chat
    """What the arena says in answer to the reply."""
    reward: float
    """What this reply earned. An episode's steps add up to its reward."""
    done: bool


class Episode:
    """One trial. Any number may be open at once, but each takes one step at a time."""

    def __init__(self, env: "Environment", case: Case, place: SuitePlace, trial: int) -> None:
        self.case = case
        self._env, self._place = env, place
        self._terms = env._driver.terms
        self._heading = env._driver.heading(case, trial)
        self._side = self._terms.side(case)
        self._inputs: list[Input] = []
        self._trial = self._terms.start(case)

    @property
    def done(self) -> bool:
        return self._trial.is_over

    @property
    def messages(self) -> Chat:
        """The whole conversation, as a model is to be sent it."""
        return _chat(self._trial.messages(self._side))

    @property
    def rewards(self) -> dict[str, float]:
        """`reward`, and any parts of it, as earned so far. In an endgame it is 1 for a win."""
        referee = self._trial.referee
        passed = bool(referee.outcome and referee.outcome.winner == self._side)
        earned = self._terms.task.rewards(self.case, referee.position.moves, passed=passed)
        return earned or {"reward": float(passed)}

    @cached_property
    def record(self) -> dict[str, Any]:
        """The record that a run would have stored."""
        if not self.done:
            raise UserError("an episode has a record only once it is done")
        record = self._env._driver.record(self._heading, self._trial, self._place)
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(record))
        return plain

    def step(self, reply: Completion | str) -> Step:
        """If the defender fails, the episode is as it was, and the step may be taken again."""
        before, message = self._take(reply)
        try:
            moves = [self._env._defend(self._trial).result()] if self._awaits_defender else []
        except BaseException:
            self._rewind()
            raise
        return self._conclude(before, [message, *moves])

    async def astep(self, reply: Completion | str) -> Step:
        """`step`, with the event loop free while the defender thinks."""
        before, message = self._take(reply)
        moves: list[OpponentMove] = []
        try:
            if self._awaits_defender:
                moves.append(await asyncio.wrap_future(self._env._defend(self._trial)))
        except BaseException:
            self._rewind()
            raise
        return self._conclude(before, [message, *moves])

    @property
    def _awaits_defender(self) -> bool:
        return not self.done and not self._trial.agent_to_reply

    def _take(self, reply: Completion | str) -> tuple[float, Message]:
        if not self._trial.agent_to_reply:
            raise UserError(f"the episode is {'done' if self.done else 'in the middle of a step'}")
        before, history = self.rewards["reward"], self._trial.messages(self._side)
        message = self._env._spending.charge(self._heading.model, history, as_message(reply))
        self._trial.take(message)
        return before, message

    def _rewind(self) -> None:
        self._trial = self._terms.start(self.case)
        for given in self._inputs:
            self._trial.take(given)

    def _conclude(self, reward_before: float, inputs: list[Input]) -> Step:
        for move in inputs[1:]:
            self._trial.take(move)
        self._inputs += inputs
        answer = _chat(self._trial.messages(self._side)[-1:])
        return Step(answer, self.rewards["reward"] - reward_before, self.done)


class Environment:
    """Starts episodes, and owns the engines that they share. Close it, or use `with`."""

    def __init__(self, config: Config, cases: Iterable[object] | None) -> None:
        if len(config.modes) > 1 or len(config.entrants) > 1:
            raise UserError("an environment has one mode and one model; make one for each")
        chosen = choose_cases(config, cases)
        self.cases: Sequence[Case] = chosen.chosen
        self._by_id = {case.id: case for case in self.cases}
        self._places = suite_places(chosen)
        self._in_turn = itertools.cycle(self.cases)
        self._trials = {case.id: itertools.count(1) for case in self.cases}
        # The engines live on a loop of their own, so that plain and async callers can share them.
        with ExitStack() as stack:
            self._portal: BlockingPortal = stack.enter_context(start_blocking_portal())
            pool = stack.enter_context(self._portal.wrap_async_context_manager(EnginePool()))
            self._driver = self._portal.call(_driver, config, pool, chosen)
            self._spending = Spending([self._driver.entrant.model], None)
            self._close = weakref.finalize(self, stack.pop_all().close)

    def reset(self, case: Case | str | None = None) -> Episode:
        """A new episode: of this case or id, or else of each of `cases` in turn."""
        case = case or next(self._in_turn)
        case_id = case if isinstance(case, str) else case.id
        if case_id not in self._by_id:
            raise UserError(unknown_name("case", case_id, self._by_id))
        number = next(self._trials[case_id])
        return Episode(self, self._by_id[case_id], self._places[case_id], number)

    async def areset(self, case: Case | str | None = None) -> Episode:
        return self.reset(case)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _defend(self, trial: Trial) -> Future[OpponentMove]:
        if not self._close.alive:
            raise UserError("the environment is closed")
        return self._portal.start_task_soon(self._driver.defend, trial)


def make_env(config: Config, *, cases: Iterable[object] | None = None) -> Environment:
    """The step-by-step environment of a config's task. It writes nothing to the output folder."""
    return Environment(config, cases)


async def _driver(config: Config, pool: EnginePool, cases: CaseSet) -> Driver:
    if config.entrants:
        entrant = await configured_entrant(config.entrants[0], config, load_game(config.game), pool)
    else:
        model = config.model.model_copy(update={"name": "policy", "provider": "python"})
        entrant = Entrant(model, {"provider": "python"}, _no_player)
    terms = Terms.from_config(config, config.modes[0], entrant.model)
    return Driver(config, entrant, terms, await open_defender(config, pool), cases)


def _no_player() -> Player:
    raise UserError("an environment's replies come from its caller")


def _chat(messages: Iterable[Message]) -> Chat:
    return [{"role": message.role, "content": message.content} for message in messages]
