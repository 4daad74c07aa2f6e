"""The `trial` that a Python agent is given: its state, and its calls to the models in `uses`."""

import asyncio
import json
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from msgspec import convert, to_builtins

from agentarena.agents.base import AgentBugError
from agentarena.agents.replies import as_call
from agentarena.agents.session import Answer, ModelEndpoint, Session
from agentarena.core.digest import digest
from agentarena.core.errors import UserError
from agentarena.core.messages import IMAGE_PLACEHOLDER, BoardImage, Message, data_url
from agentarena.core.text import encodable
from agentarena.protocols.tool_definitions import Tool

_Dicts = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Completion:
    """One reply. `usage` takes OpenAI's or Anthropic's names for token counts."""

    text: str
    reasoning: str | None = None
    usage: Mapping[str, Any] | None = field(default_factory=dict)
    finish_reason: str | None = None
    tool_calls: Sequence[Any] | None = ()
    """Each call is `{name, arguments}`, or as Chat Completions gives it."""


class AgentTrial:
    """A session as one call of `complete` sees it. Any thread or event loop may use it."""

    def __init__(self, session: Session, endpoints: Mapping[str, ModelEndpoint]) -> None:
        self.id, self.seed = session.id, session.seed
        self._saved_state = json.dumps(session.state, ensure_ascii=False)
        self.state: dict[str, Any] = json.loads(self._saved_state)
        """JSON values that last for the trial. A try that gives no reply changes none."""
        self._session, self._endpoints = session, endpoints
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()

    def call(self, messages: _Dicts, model: str = "main", *, tools: _Dicts = ()) -> Completion:
        """Return a used model's reply to messages and tools in the form of Chat Completions."""
        if threading.get_ident() == self._loop_thread:
            raise UserError("trial.call would block the run; an async agent awaits trial.acall")
        return _as_completion(self._start(messages, model, tools).result()[0])

    async def acall(
        self, messages: _Dicts, model: str = "main", *, tools: _Dicts = ()
    ) -> Completion:
        """`call` for an async agent."""
        return _as_completion((await asyncio.wrap_future(self._start(messages, model, tools)))[0])

    def endpoint(self, model: str = "main") -> ModelEndpoint:
        """Return the `base_url`, `api_key` and `model` with which an SDK's calls are metered."""
        from agentarena.agents.http.relay import refuse_ignored_keys

        refuse_ignored_keys(self._session.used(model))
        return self._endpoints[model]

    def _start(self, chat: _Dicts, role: str, tools: _Dicts) -> Future[Answer]:
        self._session.used(role)
        pngs: dict[BoardImage, str] = {}
        try:
            messages = [_as_message(turn, pngs) for turn in chat]
            offered = [convert({"description": "", **tool["function"]}, Tool) for tool in tools]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise TypeError(f"trial.call takes Chat Completions' dicts ({error!r})") from None
        if not messages:
            raise TypeError("trial.call was given no messages")
        call = self._session.call(
            role,
            digest([messages, offered]),
            messages=messages,
            tools=offered,
            pngs=pngs,
            keeps_history=any(message.role == "assistant" for message in messages),
        )
        return asyncio.run_coroutine_threadsafe(call, self._loop)


def save_state(trial: AgentTrial) -> None:
    """Give the session a trial's state as a resume would read it."""
    try:
        text = encodable(json.dumps({**trial.state}, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise AgentBugError(f"trial.state must be a dict of JSON values: {error}") from None
    if text != trial._saved_state:
        trial._session.state = json.loads(text)


def _as_message(turn: Mapping[str, Any], pngs: dict[BoardImage, str]) -> Message:
    """Return a turn of Chat Completions as a message, and add its images to `pngs`."""
    content, text, images = turn.get("content") or "", "", []
    parts: _Dicts = [{"text": content}] if isinstance(content, str) else content
    for part in parts:
        if "image_url" not in part:
            text += encodable(part["text"])
            continue
        if not (url := part["image_url"]["url"]).startswith(data_url("")):
            raise ValueError("an image must be a PNG in a data URL")
        images.append(BoardImage("", digest(url), 0, len(text)))
        pngs[images[-1]], text = url.removeprefix(data_url("")), text + IMAGE_PLACEHOLDER
    if (role := turn["role"]) not in ("system", "user", "assistant", "tool"):
        raise ValueError(f"there is no role {role!r}")
    calls = tuple(map(as_call, turn.get("tool_calls") or ()))
    return Message(
        role, text, images=tuple(images), tool_calls=calls, call_id=turn.get("tool_call_id")
    )


def _as_completion(reply: Message) -> Completion:
    usage, calls = to_builtins(reply.usage), to_builtins(reply.tool_calls)
    return Completion(reply.content, reply.reasoning, usage, reply.finish_reason, calls)
