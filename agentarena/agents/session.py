"""What an agent has for the length of one trial: an id, a state, and metered calls to models."""

import asyncio
import dataclasses
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from agentarena.agents.base import (
    LONG_CALL_SECONDS,
    CallError,
    ForfeitError,
    Prompt,
    RejectedCallError,
    TransientCallError,
)
from agentarena.agents.loopback import LoopbackServer
from agentarena.config.model_schema import ModelConfig
from agentarena.core.errors import StorageError, UserError, unknown_name
from agentarena.core.messages import Message
from agentarena.core.results import Reason
from agentarena.system.stopping import Halt, HaltedError

if TYPE_CHECKING:
    from aiohttp import web

Answer = tuple[Message, bytes]
"""A used model's reply, and the response as it came if the request was relayed."""
Meter = Callable[["Session", str, str, Prompt], Awaitable[Answer]]
"""Sets aside, sends, charges and journals a call. It takes a key of `uses` and a request's hash."""


@dataclass(frozen=True)
class ModelEndpoint:
    """What an SDK needs to call a used model through the relay. The key is the trial's token."""

    base_url: str
    api_key: str = field(repr=False)
    model: str


@dataclass(eq=False)
class SessionFailedError(Exception):
    """Carries a used model's failure past the agent's own retries, since it has had its own."""

    failure: BaseException


@dataclass(eq=False)
class Session:
    """One seat of one trial, from its start or resume until it ends or is abandoned."""

    id: str
    seed: int
    uses: Mapping[str, ModelConfig]
    halt: Halt
    server: LoopbackServer | None = None
    meter: Meter | None = None
    """Only a run has a meter and a server, and only a run closes its sessions."""
    state: dict[str, Any] = field(default_factory=dict)
    """JSON values, which are journalled with each reply. Replace the dict, and do not change it."""
    calls: int = 0
    """The trial's answered and pending calls to used models, with those before a resume."""
    most_calls: int | None = None
    """A call beyond this many loses the trial."""
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    """Is closed with the session, shielded from cancellation. It must hold no cancel scope."""
    failure: BaseException | None = None
    """What has stopped the trial. The reply that is being waited for is cancelled by it."""
    record: Path | None = None
    """Where a run stores the trial. Its name tells the case, so an agent must not learn it."""
    ending: str | None = None
    """For an agent that plays over MCP, the last message of a game that is over."""
    refusal: RejectedCallError | None = None
    """Why the latest call was turned away. The agent may recover, as by a shorter request."""
    setback: TransientCallError | None = None
    """How a used model's server has failed a try since the agent was last given an answer."""

    def __post_init__(self) -> None:
        self._prompt: Prompt | None = None
        self._waiting = anyio.CancelScope()
        self._is_closed = False
        self._gave_up_after: float | None = None
        """How long the agent waited for a call that it dropped, if no answer has come since."""
        self._in_flight: set[asyncio.Future[Answer]] = set()
        self._unclaimed: dict[str, deque[asyncio.Future[Answer]]] = defaultdict(deque)
        """By request, the answers that are paid for and that the agent has not been given."""
        self._endpoints: dict[str, ModelEndpoint] = {}

    @property
    def is_calling(self) -> bool:
        return bool(self._in_flight)

    def resume(self, answers: Iterable[tuple[str, Answer]]) -> None:
        """Take the journal's answers since the last reply. Each serves one identical request."""
        for request, answer in answers:
            self._unclaimed[request].append(future := asyncio.Future[Answer]())
            future.set_result(answer)

    def fail(self, failure: BaseException) -> None:
        """Stop the trial with an error, or end it with a `ForfeitError`. The first one counts.

        A forfeit that its model's server may have caused leaves the trial unscored.
        """
        if isinstance(failure, ForfeitError) and failure.reason != Reason.FORFEIT_CALLS:
            failure = self.refusal or self.setback or failure
        has_left = isinstance(failure, ForfeitError) and failure.reason == Reason.FORFEIT_LEFT
        if has_left and (self._gave_up_after or 0) >= LONG_CALL_SECONDS:
            failure = TransientCallError("the agent stopped waiting for its model, and left")
        self.failure = self.failure or failure
        self._waiting.cancel()

    def check(self) -> None:
        """Raise `HaltedError` if no further call may be sent."""
        if self.failure or self._is_closed:
            raise HaltedError

    async def watch(self, prompt: Prompt, send: Callable[[], Awaitable[Message]]) -> Message:
        """Return the agent's reply, unless a used model has failed, whatever it made of that."""
        self._prompt = prompt
        with anyio.CancelScope() as self._waiting:
            try:
                reply = None if self.failure else await send()
            except ForfeitError as error:
                self.fail(error)
            except Exception as error:
                if self.refusal and isinstance(error, CallError):
                    self.fail(self.refusal)
                if not (self.failure or self._has_given_up_on_server):
                    raise
        if self.setback and self._has_given_up_on_server:
            self.fail(self.setback)
        if self.failure:
            raise SessionFailedError(self.failure)
        assert reply is not None
        self._unclaimed.clear()
        self.refusal = None
        return reply

    @property
    def _has_given_up_on_server(self) -> bool:
        return bool(self.setback) and self._gave_up_after is not None

    def used(self, role: str) -> ModelConfig:
        if role not in self.uses:
            raise UserError(f"{unknown_name('model', role, self.uses)}; list it under uses")
        if self.meter is None:
            raise UserError("only a run has a journal and a cap, so uses cannot be called here")
        return self.uses[role]

    async def call(self, role: str, request: str, **sent: Any) -> Answer:
        """Call a used model with these fields of a `Prompt`, whose hash is `request`.

        The call goes on if its caller is cancelled, and then serves the next identical request.
        """
        self.used(role)
        self.check()
        if unclaimed := self._unclaimed[request := f"{role}:{request}"]:
            answer = unclaimed.popleft()
        else:
            if self.most_calls is not None and self.calls >= self.most_calls:
                self.fail(ForfeitError(Reason.FORFEIT_CALLS))
                raise HaltedError
            self.calls += 1
            self._in_flight.add(answer := asyncio.create_task(self._pay(role, request, sent)))
            answer.add_done_callback(self._forget)
        started = anyio.current_time()
        try:
            given = await asyncio.shield(answer)
        except asyncio.CancelledError:
            self._unclaimed[request].append(answer)
            self._gave_up_after = anyio.current_time() - started
            raise
        self.setback = self._gave_up_after = None
        return given

    async def endpoint(self, role: str) -> ModelEndpoint:
        """Return the relay's address for a used model, which serves until the session closes."""
        model = self.used(role)
        assert self.server
        origin = await self.server.origin()
        self.check()
        if role not in self._endpoints:
            token = self.cleanup.enter_context(self.server.route(partial(self._relay, role)))
            base_url = origin + model.traits.relay_path
            self._endpoints[role] = ModelEndpoint(base_url, token, model.model_id)
        return self._endpoints[role]

    async def aclose(self) -> None:
        """Clean up, and wait for the calls in flight. If the run is abandoned, drop them."""
        self._is_closed = True
        try:
            with anyio.CancelScope(shield=True):
                await self.cleanup.aclose()
            if self._in_flight:
                await asyncio.wait(self._in_flight)
            if isinstance(self.failure, StorageError):  # A record would lack a paid call.
                raise self.failure
        finally:
            if dropped := [call for call in self._in_flight if call.cancel()]:
                with anyio.CancelScope(shield=True):
                    await asyncio.wait(dropped)

    async def _pay(self, role: str, request: str, sent: dict[str, Any]) -> Answer:
        outer = self._prompt
        assert outer
        assert self.meter
        prompt = Prompt([], outer.game, outer.position, outer.protocol, outer.seed, is_first=False)
        # An agent may send anything next, so token counts cannot show a trimmed history.
        prompt = dataclasses.replace(prompt, checks_trimming=False, **sent)
        try:
            answer = await self.meter(self, role, request, prompt)
        except Exception as error:
            self.calls -= 1
            if isinstance(error, RejectedCallError):
                self.refusal = error
            else:
                self.fail(error)
            raise
        self.refusal = None
        return answer

    def _forget(self, call: asyncio.Future[Answer]) -> None:
        self._in_flight.discard(call)
        if not call.cancelled():
            call.exception()  # Otherwise asyncio logs the error of a call that nobody awaits.

    async def _relay(self, role: str, request: "web.Request") -> "web.StreamResponse":
        from agentarena.agents.http.relay import relay

        return await relay(self, role, request)
