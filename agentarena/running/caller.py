"""The one retry policy, for every provider."""

import math
import random

import anyio
import tenacity

from agentarena.agents.base import (
    AccessError,
    CallError,
    ContextTooLongError,
    Player,
    Prompt,
    RejectedCallError,
    TransientCallError,
)
from agentarena.config.schema import ModelConfig, RunConfig
from agentarena.core.messages import Message
from agentarena.running.halt import Halt
from agentarena.running.log import log
from agentarena.running.throttle import Throttle

_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 3600
_MOST_EXCUSED_TRIES = 20
_FAILED_CALLS_BEFORE_GIVING_UP = 3


class GivenUpError(CallError):
    """The model has never answered in this run, so it is not called again."""


class Caller:
    """Makes one model's calls."""

    def __init__(self, player: Player, model: ModelConfig, run: RunConfig, halt: Halt) -> None:
        self.player = player
        self.given_up: GivenUpError | None = None
        self._name = model.name
        self._halt = halt
        self._backoff = run.api_backoff_s
        self._tries = _tries(model, run)
        self._throttle = Throttle(halt)
        self._has_answered = False
        self._failed_calls = 0
        # An endpoint's first call goes alone: a wrong key should cost one request, not a thousand.
        self._admission = anyio.CapacityLimiter(1 if player.is_remote else math.inf)

    async def reply(self, prompt: Prompt) -> Message:
        if not self.player.is_paid:
            with self._halt.interruptible():
                return await self.player.reply(prompt, self._accept)
        with self._halt.interruptible():
            await self._admission.acquire()
        try:
            if self.given_up:
                raise GivenUpError(str(self.given_up))
            return await self._call(prompt)
        except AccessError as error:
            self._halt.request(AccessError(f"{self._name}: {error}"))
            raise
        except CallError as error:
            self._count_failure(error, prompt)
            raise
        finally:
            self._admission.release()

    async def _call(self, prompt: Prompt) -> Message:
        counted = 0

        async def attempt() -> Message:
            nonlocal counted
            async with self._throttle.slot() as slot:
                try:
                    return await self.player.reply(prompt, self._accept)
                except TransientCallError as error:
                    # A 429 among other calls says that we send too many, not that this one fails.
                    excused = error.rate_limited and slot.refused(_retry_after(error))
                    counted += not excused
                    raise

        def is_spent(state: tenacity.RetryCallState) -> bool:
            return counted >= self._tries or state.attempt_number - counted > _MOST_EXCUSED_TRIES

        def pause(state: tenacity.RetryCallState) -> float:
            backoff = min(
                self._backoff * 2.0 ** min(max(counted - 1, 0), 30), _LONGEST_BACKOFF_SECONDS
            )
            return _retry_after(_failure(state)) + backoff * random.uniform(0.5, 1)

        reply: Message = await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientCallError),
            stop=is_spent,
            wait=pause,
            sleep=self._halt.sleep,
            before_sleep=self._announce,
            reraise=True,
        )(attempt)
        self._accept()
        return reply

    def _announce(self, state: tenacity.RetryCallState) -> None:
        # Before the first answer the user is watching, and a wrong address should show at once.
        report = log.debug if self._has_answered or not self.player.is_remote else log.warning
        report(f"{self._name}: {_failure(state)}; trying again in {state.upcoming_sleep:.1f} s")

    def _accept(self) -> None:
        if not self._has_answered:
            self._has_answered, self.given_up = True, None
            self._admission.total_tokens = math.inf

    def _count_failure(self, error: CallError, prompt: Prompt) -> None:
        is_under_way = any(message.role == "assistant" for message in prompt.messages)
        about_one_trial = isinstance(error, ContextTooLongError) or (
            isinstance(error, RejectedCallError) and is_under_way
        )
        if self._has_answered or self.given_up or about_one_trial:
            return
        self._failed_calls += 1
        if self._failed_calls >= _FAILED_CALLS_BEFORE_GIVING_UP:
            self.given_up = GivenUpError(str(error))


def _tries(model: ModelConfig, run: RunConfig) -> int:
    """Both keys limit the same loop. Where both are set, the more patient one holds."""
    if model.max_retries is None:
        return run.api_attempts
    stated = run.api_attempts if "api_attempts" in run.model_fields_set else 1
    return max(stated, model.max_retries + 1)


def _failure(state: tenacity.RetryCallState) -> TransientCallError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TransientCallError)
    return error


def _retry_after(error: TransientCallError) -> float:
    return min(error.retry_after or 0, _LONGEST_RETRY_AFTER_SECONDS)
