"""What every HTTP provider shares: one request through its SDK, with failures translated here.

Bodies are encoded and read as plain JSON. That skips the SDKs' slow model layer, and keeps the
fields that compatible servers add.
"""

import dataclasses
import json
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, ClassVar

import anyio
import httpx2
import msgspec
from msgspec.structs import replace

from agentarena.agents.base import (
    LONG_CALL_SECONDS,
    AccessError,
    CallError,
    ContextTooLongError,
    Prompt,
    Provider,
    RequestAdaptedError,
    TimedOutError,
    UnreadableReplyError,
    machine_failure,
)
from agentarena.agents.http.address import Address, Vendor
from agentarena.agents.http.draft import Draft, Json
from agentarena.agents.http.failures import EndpointFailure, connection_failure
from agentarena.agents.http.reading import ApiReader, ResponseReader
from agentarena.agents.http.transport import LogGuard, http_client, http_library
from agentarena.agents.http.trimming import sign_of_trimming
from agentarena.agents.replies import make_call, make_reply, read_cost, read_usage
from agentarena.config.model_schema import ModelConfig
from agentarena.core.messages import Message, OpaqueReasoning, ToolCall
from agentarena.core.text import encodable, one_line
from agentarena.protocols.thinking import split_thinking
from agentarena.system.log import log

# Stands in for a blank reply in the history that is sent, since some APIs refuse empty text.
_BLANK_REPLY = "(no text)"
_CONNECT_SECONDS = 30
_KNOWN_ENDS = ("stop", "end_turn", "completed", "stop_sequence", "eos", "eos_token")
_CALLING_ENDS = ("tool_calls", "tool_use", "function_call")
# How Groq and Gemini say that the model wrote a call that they could not read.
_BROKEN_CALL = "tool_use_failed"
_BROKEN_CALL_ENDS = (_BROKEN_CALL, "malformed_function_call", "function_call_filter")
_BOUND_REASONING = "bound to a different conversation"
_PER_CALL_NOTES = ("x-stainless-retry-count", "x-stainless-read-timeout")


class Endpoint(Provider, ApiReader):
    is_remote = True
    is_paid = True

    sdk: ModuleType
    vendor: ClassVar[Vendor]
    path: str
    returns_reasoning = False
    """Whether requests with tools carry the text of earlier reasoning."""

    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        self.address = Address(model, self.vendor)
        self.streams = model.stream is not False
        # Marks of ours could clash with the lifetime that the user has asked for.
        self.caches = model.prompt_cache and "cache_control" not in model.extra_body
        self._secrets = self.address.secrets
        private = self.address.headers(self.key_headers(key) if (key := self.address.key) else {})
        self._library = http_library(self.sdk)
        self._client = self.sdk.AsyncClient(
            # The SDKs take a missing key as leave to look for the vendor's in the environment.
            api_key=self.address.key or "none",
            base_url=self.base_url(),
            default_query=self.query(),
            max_retries=0,
            timeout=self.sdk.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=http_client(self.sdk, self.address.base_url, private),
        )
        # The SDKs' notes on this machine are most of the headers, which are slow to merge.
        spelled = [*self._client.default_headers, "Authorization", *_PER_CALL_NOTES]
        notes = [name.lower() for name in spelled if name.lower().startswith("x-stainless-")]
        given = {**dict.fromkeys(notes), **self.api_headers(), **private}
        given["content-type"] = "application/json"
        # An older SDK replaces or drops a header of its own only under its own spelling.
        headers = {name: self.sdk.omit for name in spelled if name.lower() in given}
        own = {name.lower(): name for name in headers}
        headers |= {
            own.get(name, name): value for name, value in given.items() if value is not None
        }
        # The SDK makes a deep copy of the default of each option that a call leaves out.
        self._options = {"headers": headers, "max_retries": 0, "timeout": self._client.timeout}
        # Given only the path, the SDK would join and parse the address anew for each call.
        self._url = str(self._client.base_url).removesuffix("/") + self.path
        self._log_guard = LogGuard(self._secrets)
        self._has_answered = self._binds_reasoning = False
        self._seeks_usage = model.stream is None

    @abstractmethod
    def request(self, prompt: Prompt) -> Json:
        """Return the request's body. Keys whose value is None are left out."""

    @abstractmethod
    def calls_of(self, draft: Draft) -> tuple[list[ToolCall], Any]:
        """Return a reply's calls, and any reasoning that the API wants back with them."""

    def asks_for_caching(self, prompt: Prompt) -> bool:
        """Tell whether to mark a request for caching, which only Claude has to be asked for."""
        return self.caches and prompt.keeps_history and "claude" in self.model.model_id.lower()

    def key_headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def api_headers(self) -> dict[str, str]:
        """Return headers to send in place of the SDK's. The user's own win over both."""
        return {}

    def base_url(self) -> str:
        return self.address.base_url

    def query(self) -> dict[str, str]:
        return self.address.query

    def adapt(self, failure: EndpointFailure, sent: Json) -> bool:
        """Change later requests to suit this server. Return whether to send this one again.

        No change is ever undone, so the resending ends.
        """
        return False

    def advice(self, failure: EndpointFailure, sent: Json) -> str | None:
        """Return what the user must change, if a 400 shows that no such request can work."""
        return None

    async def aclose(self) -> None:
        try:
            await self._client.close()
        finally:
            self._log_guard.remove()

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        if self._binds_reasoning and prompt.has_dropped_images:
            messages = [replace(message, opaque=None) for message in prompt.messages]
            prompt = dataclasses.replace(prompt, messages=messages)
        body = {key: value for key, value in self.request(prompt).items() if value is not None}
        reader = ResponseReader(self, self.model.timeout, takes_calls=bool(prompt.tools))
        draft, started = reader.draft, time.monotonic()
        error = await self._call(_merged(body, self.model.extra_body), reader, accepted)
        is_long = time.monotonic() - started >= LONG_CALL_SECONDS
        if isinstance(error, EndpointFailure) and error.is_content_filter and not draft.complete:
            draft.finish_reason = "content_filter"
            draft.stop_early()
        if isinstance(error, EndpointFailure) and _is_broken_call(error, draft):
            draft.add(error.failed_generation)
            draft.finish_reason, draft.has_message = _BROKEN_CALL, True
            draft.stop_early()
        # What goes wrong after the reply's end has cost only the token counts.
        if draft.complete and not reader.fault:
            try:
                reply = self._message(draft)
            except Exception as fault:
                reader.fault = fault
            else:
                if _is_ended_by_model(reply, draft) or _has_answer(reply):
                    return self._accept(reply, reader, prompt)
                end = reply.finish_reason or "not given"
                error = EndpointFailure(f"no text came, and the finish reason is {end}", 200)
        error = error or EndpointFailure("the stream ended before the reply did")
        raise self._classify_failure(error, reader, prompt, body, is_long=is_long)

    def _accept(self, reply: Message, reader: ResponseReader, prompt: Prompt) -> Message:
        """Return a whole reply, or raise `ContextTooLongError` if its history was trimmed."""
        if self._seeks_usage and reader.has_ended and not reply.refused:
            self._seek_usage(has_usage=bool(reply.usage), is_whole=bool(reader.body))
        self._has_answered = True
        if sign := sign_of_trimming(prompt, reply, sends_reasoning=self.returns_reasoning):
            raise ContextTooLongError(sign, billed=reply)
        return reply

    def _seek_usage(self, *, has_usage: bool, is_whole: bool) -> None:
        """Stop streaming if the server counts tokens only in a whole response."""
        if not has_usage:
            self.streams = is_whole
        self._seeks_usage = not (has_usage or is_whole)

    async def _call(
        self, body: Json, reader: ResponseReader, accepted: Callable[[], None]
    ) -> Exception | None:
        """Return what went wrong, since raising it would chain a cause that may hold a secret."""
        try:
            with reader.silence, anyio.move_on_after(self.model.longest_try):
                response: httpx2.Response = await self._client.post(
                    self._url,
                    content=msgspec.json.encode(body),
                    cast_to=self._library.Response,
                    options=self._options,
                    stream=True,
                )
                try:
                    await reader.read(response, accepted)
                finally:
                    with anyio.CancelScope(shield=True), suppress(Exception):
                        await response.aclose()
                return None
        except self.sdk.APIStatusError as error:
            return EndpointFailure(error.body, error.status_code, error.response.headers)
        except Exception as error:
            return error
        if reader.has_ended:
            return None
        said = f"no whole reply in {self.model.longest_try:g} s (raise deadline)"
        if reader.silence.cancel_called:
            fix = "raise timeout" if self.streams else "raise timeout, or set stream: true"
            said = f"timed out after {self.model.timeout:g} s of silence ({fix})"
        return EndpointFailure(said, is_timeout=True)

    def _classify_failure(
        self, error: Exception, reader: ResponseReader, prompt: Prompt, sent: Json, *, is_long: bool
    ) -> Exception:
        """Return what a failed try must raise."""
        if shortage := machine_failure(reader.fault or error):
            return shortage
        failure = (
            error
            if isinstance(error, EndpointFailure)
            else connection_failure(error, self._library)
        )
        if failure is None and reader.has_begun:
            reader.fault, reader.has_ended = reader.fault or error, True
        billed = self._billed(reader)
        if reader.fault and (reader.draft.complete or reader.has_ended):
            said = self._report(_described("its response cannot be read", reader.fault))
            return UnreadableReplyError(said, billed=billed)
        if failure is None:
            return CallError(self._report(_described("the call failed on this side", error)))
        if failure.is_timeout or (is_long and failure.was_sent and failure.is_cut_off):
            return TimedOutError(self._report(failure), billed=billed)
        if (
            self.adapt(failure, sent)
            or self._stop_sending_reasoning(failure, prompt)
            or self._stop_asking_for_extras(failure, sent)
        ):
            return RequestAdaptedError(self._report(failure), billed=billed)
        if not (self._has_answered or billed) and (lack := _missing_feature(failure, prompt)):
            return AccessError(f"{self._report(failure)}; {lack}")
        if failure.effective_status() == 400 and (advice := self.advice(failure, sent)):
            return AccessError(f"{self._report(failure)}; {advice}")
        return failure.to_error(self._report(failure), self.address.key_source, billed)

    def _stop_asking_for_extras(self, failure: EndpointFailure, sent: Json) -> bool:
        """Stop asking for a stream or for caching, which are ours to ask, if either is refused."""
        if sent.get("stream") and self.model.stream is None and failure.rejects(r"\bstream"):
            self.streams = self._seeks_usage = False
            return True
        # A mark turns a message's text into a list, which a plain server refuses in other words.
        marks = "cache.?control" if self._has_answered else "cach|string"
        if failure.rejects(marks) and b'"cache_control":' in msgspec.json.encode(sent):
            if self.caches:
                log.info("{model}: its server refuses to cache prompts", model=self.model.name)
            self.caches = False
            return True
        return False

    def _stop_sending_reasoning(self, failure: EndpointFailure, prompt: Prompt) -> bool:
        """Stop sending reasoning that is signed together with an image that is no longer sent."""
        was_sent = prompt.has_dropped_images and any(each.opaque for each in prompt.messages)
        if not (was_sent and _BOUND_REASONING in failure.whole_message):
            return False
        if not self._binds_reasoning:
            log.warning(
                "{model}: its server refuses earlier reasoning once an image is dropped, so from "
                "that point in a trial none is sent; raise observation.images to keep both",
                model=self.model.name,
            )
        self._binds_reasoning = True
        return True

    def _billed(self, reader: ResponseReader) -> Message | None:
        """Return what a failed try has brought, unless there is no sign that it cost anything."""
        draft, hide = reader.draft, self._secrets.hide
        text = hide(reader.body.decode("utf-8", "replace") or "".join(draft.text))
        reasoning = "" if reader.body else hide("".join(draft.reasoning))
        kept = make_reply(text, reasoning)
        with suppress(Exception):  # The fault may lie in reading the usage.
            kept = self._stored(draft, text, reasoning)
            kept = kept if reader.body else self._with_calls(kept, draft)
        return kept if reader.may_be_billed or reader.fault or kept.usage or kept.cost else None

    def _message(self, draft: Draft) -> Message:
        hide = self._secrets.hide_in_reply
        text, reasoning = hide("".join(draft.text)), hide("".join(draft.reasoning))
        return self._with_calls(self._stored(draft, text, reasoning), draft)

    def _with_calls(self, reply: Message, draft: Draft) -> Message:
        if not draft.takes_calls:
            return reply
        hide = self._secrets.hide_in_reply
        calls, blocks = self.calls_of(draft)
        data = encodable(hide(json.dumps(blocks, ensure_ascii=False)))
        return replace(
            reply,
            tool_calls=tuple(make_call(c.id, hide(c.name), hide(c.arguments)) for c in calls),
            opaque=OpaqueReasoning(self.path, data) if calls and blocks else None,
        )

    def _stored(self, draft: Draft, text: str, reasoning: str) -> Message:
        """Return some text as a message, with all that the server said about it."""
        finish_reason, model, provider, tier, phase = (
            encodable(self._secrets.hide_in_reply(value)) if isinstance(value, str) else None
            for value in (draft.finish_reason, draft.model, draft.provider, draft.tier, draft.phase)
        )
        usage = read_usage(draft.usage)
        # No prompt is empty: a server that does not count fills in zeros.
        usage = usage if usage and usage.input_tokens else None
        reply = make_reply(text, reasoning, usage, finish_reason, model, provider)
        cost = read_cost(draft.usage)
        return replace(
            reply,
            cost=cost if usage or cost else None,
            clipped=reply.clipped or draft.clipped,
            served_tier=tier,
            phase=phase,
        )

    def _report(self, failure: EndpointFailure) -> str:
        where = self._secrets.hide_in_data(self.address.base_url)
        what = f"HTTP {failure.status} from {where}" if failure.status else where
        return f"{what}: {one_line(self._secrets.hide(failure.whole_message))}"


def history(prompt: Prompt, *, takes_blanks: bool = True) -> Sequence[Message]:
    """Return the conversation as it is sent."""
    if takes_blanks and prompt.is_verbatim:
        return prompt.messages
    return [
        each if each.tool_calls or each.content.strip() else replace(each, content=_BLANK_REPLY)
        for each in prompt.messages
    ]


def _is_broken_call(failure: EndpointFailure, draft: Draft) -> bool:
    return draft.takes_calls and not draft.complete and _BROKEN_CALL in failure.codes


def _missing_feature(failure: EndpointFailure, prompt: Prompt) -> str | None:
    """Return what the user must change, if the server takes no images or no tools."""
    if prompt.pngs and failure.refuses("image|vision|multi-?modal|mmproj|must be a string"):
        return "this model or its server takes no images, so set observation.board to text"
    if prompt.tools and failure.refuses("tool|function"):
        return "this model or its server takes no tools, so enable them there, or use protocol repl"
    return None


def split_system(turns: list[Json]) -> tuple[str | None, list[Json]]:
    """Return the system prompt and the other turns, for the APIs that take them apart."""
    if turns[0]["role"] == "system":
        return turns[0]["content"], turns[1:]
    return None, turns


def _has_answer(reply: Message) -> bool:
    return bool(reply.tool_calls or split_thinking(reply.content)[0].strip())


def _is_ended_by_model(reply: Message, draft: Draft) -> bool:
    """Return whether an empty reply is known to be the model's doing, and not the server's."""
    # Where tools were offered, an ending that names a call with none to show has lost it.
    ends = (*_KNOWN_ENDS, *(_BROKEN_CALL_ENDS if draft.takes_calls else _CALLING_ENDS))
    is_finished = draft.has_message and reply.finish_reason in ends
    return is_finished or reply.truncated or reply.refused


def _described(what: str, error: Exception) -> EndpointFailure:
    return EndpointFailure(f"{what} ({type(error).__name__}: {error})")


def _merged(body: Json, extra: Json) -> Json:
    """Merge in depth, so that `reasoning: {summary: auto}` does not drop the effort beside it."""
    return body | {
        key: _merged(body[key], value)
        if isinstance(value, dict) and isinstance(body.get(key), dict)
        else value
        for key, value in extra.items()
    }
