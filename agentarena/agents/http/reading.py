"""Follows one response into a draft, and tells the model's work from keep-alives."""

import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import aclosing
from typing import ClassVar, Protocol

import anyio
import httpx2

from agentarena.agents.http.draft import Draft, Json
from agentarena.agents.http.failures import EndpointFailure
from agentarena.agents.http.payloads import Payload, read_payloads
from agentarena.agents.replies import MAX_REPLY_CHARACTERS

# After its last event a stream is read on for a moment, so that the connection can be reused.
_DRAIN_SECONDS = 1
_SPARE_SECONDS = 0.02
_KEEP_ALIVES = ("ping", "keepalive")
_LAST_EVENTS = ("[DONE]", "message_stop", "response.completed", "response.incomplete")
_REPLY_KEYS = ("choices", "output", "content", "candidates")


class ApiReader(Protocol):
    """What differs between APIs. A method raises `EndpointFailure` where the server has failed."""

    reply_key: ClassVar[str]
    """Where a whole response holds the reply."""

    @abstractmethod
    def read_body(self, body: Json, draft: Draft) -> None:
        """Fill in the draft from a whole response."""

    @abstractmethod
    def read_event(self, event: Json, draft: Draft) -> None:
        """Add one event of a stream to the draft."""

    @abstractmethod
    def shows_work(self, event: Json) -> bool:
        """Return whether an event shows the model at work. Any other may be a keep-alive."""


class ResponseReader:
    """All that has come of one try, which is kept however the try ends."""

    def __init__(self, api: ApiReader, timeout: float, *, takes_calls: bool = False) -> None:
        self.draft = Draft(takes_calls)
        self.body = bytearray()
        """The bytes of a response that is not a stream."""
        self.copy: bytearray | None = None
        """Every byte of the response, an error's too, if it is given somewhere to go."""
        self.fault: Exception | None = None
        """What our reader first raised."""
        self.has_begun = False
        """The server answered with a 200."""
        self.has_ended = False
        """The response came to its end, with or without a reply."""
        self.silence = anyio.move_on_after(timeout)
        """Encloses the try. Each sign of work puts its deadline off."""
        self._api = api
        self._timeout = timeout
        self._has_worked = False
        self._next_delay = 0.0

    @property
    def may_be_billed(self) -> bool:
        is_broken_off = self.body.startswith(b"{") and not self.has_ended
        return self._has_worked or is_broken_off or self._names_a_reply()

    async def read(self, response: httpx2.Response, accepted: Callable[[], None]) -> None:
        """Read to the end, or raise `EndpointFailure` or an error of the connection."""
        draft, self.has_begun, is_accepted = self.draft, True, False
        async with aclosing(read_payloads(response, self._add_to_body, self.copy)) as payloads:
            async for payload in payloads:
                if _is_last(payload) and not self.has_ended:
                    self.has_ended = True
                    self.silence.deadline = anyio.current_time() + _DRAIN_SECONDS
                if payload.data != "[DONE]" and payload.event not in _KEEP_ALIVES:
                    self._take(payload, response)
                if draft.is_thinking:
                    self._note_work()
                # Twice the limit, as text and reasoning each have one.
                if payload.is_cut or (draft.size > 2 * MAX_REPLY_CHARACTERS and not draft.complete):
                    draft.clip()
                    return
                if not is_accepted and self._has_worked and not draft.complete:
                    is_accepted = True
                    accepted()
        self.has_ended = True

    def _take(self, payload: Payload, response: httpx2.Response) -> None:
        try:
            if payload.event is None:
                self._take_body(payload, response)
            else:
                _check(payload, response)
                size = self.draft.size
                self._api.read_event(payload.data, self.draft)
                if self.draft.size > size or self._api.shows_work(payload.data):
                    self._note_work()
        except EndpointFailure:
            raise
        except Exception as fault:
            # A stream is read on, for the rest of its text and for its usage.
            if not self.draft.complete:
                self.fault = self.fault or fault
                self.draft.add(f"\n{payload.text}\n")
                self._note_work()

    def _take_body(self, payload: Payload, response: httpx2.Response) -> None:
        body, key = payload.data, self._api.reply_key
        if isinstance(body, dict):
            self.draft.note(body)
        elif payload.text.rstrip().endswith(("}", "]")) and self._names_a_reply():
            raise ValueError("it is not a JSON object")
        _check(payload, response)
        if key not in body and any(body.get(other) for other in _REPLY_KEYS):
            raise ValueError("it is in the form of another API")
        if isinstance(body.get(key), str) and not self.draft.usage:
            raise EndpointFailure.of_body(body, f"the response has no {key}")
        self._api.read_body(body, self.draft)
        self.draft.complete = True

    def _add_to_body(self, chunk: bytes) -> None:
        self.body += chunk
        if chunk.strip():  # Blanks are keep-alives.
            self.silence.deadline = anyio.current_time() + self._timeout

    def _note_work(self) -> None:
        self._has_worked = True
        # Moving a deadline costs more than reading an event, so it is moved with some to spare.
        if not self.has_ended and (now := time.monotonic()) >= self._next_delay:
            self._next_delay = now + _SPARE_SECONDS
            self.silence.deadline = anyio.current_time() + self._timeout + _SPARE_SECONDS

    def _names_a_reply(self) -> bool:
        is_json = self.body.startswith((b"{", b"["))
        return is_json and f'"{self._api.reply_key}"'.encode() in self.body


def _is_last(payload: Payload) -> bool:
    kind = payload.data.get("type") if isinstance(payload.data, dict) else payload.data
    return payload.event is None or kind in _LAST_EVENTS


def _check(payload: Payload, response: httpx2.Response) -> None:
    """Raise `EndpointFailure` for an error, and for anything else but a JSON object."""
    data = payload.data
    if (
        not isinstance(data, dict)
        or data.get("error")
        or "error" in (payload.event, data.get("type"), data.get("object"))
    ):
        raise EndpointFailure(data, response.status_code, response.headers)
