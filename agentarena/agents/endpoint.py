"""What every HTTP provider shares: one request through its SDK, with failures translated here.

Bodies are encoded and read as plain JSON. That skips the SDKs' slow model layer, and keeps the
fields that compatible servers add.
"""

import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar

import anyio
import httpx2
import msgspec

from agentarena.agents.address import Vendor, find_address
from agentarena.agents.base import Player, Prompt
from agentarena.agents.failures import EndpointFailure
from agentarena.agents.replies import MAX_REPLY_CHARACTERS, make_reply, read_usage, split_thinking
from agentarena.config.schema import ModelConfig
from agentarena.config.secrets import Secrets, public_url
from agentarena.core.messages import Message
from agentarena.core.text import one_line

Json = dict[str, Any]

# Stands in for a blank reply in the history that is sent, since some APIs refuse empty text.
_BLANK_REPLY = "(no text)"
_CONNECT_SECONDS = 30
_IDLE_CONNECTION_SECONDS = 4


@dataclass
class Draft:
    """A reply as it is put together from a body or a stream's events."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    finish_reason: str | None = None
    model: str | None = None
    provider: str | None = None
    complete: bool = False
    size: int = 0

    def add(self, text: object = None, reasoning: object = None) -> None:
        for parts, piece in ((self.text, text), (self.reasoning, reasoning)):
            if piece and isinstance(piece, str):
                parts.append(piece)
                self.size += len(piece)


class Endpoint(Player):
    is_remote = True
    is_paid = True

    sdk: ModuleType
    vendor: ClassVar[Vendor]
    path: str
    streams_by_default: ClassVar[bool] = False

    def __init__(self, model: ModelConfig) -> None:
        self.model = model
        self.address = find_address(model, self.vendor)
        self.streams = self.streams_by_default if model.stream is None else model.stream
        self._secrets = Secrets(model, self.address.key, self.address.url)
        self._headers: Json = {"Content-Type": "application/json"}
        if not self.address.key:
            self._headers["Authorization"] = self.sdk.omit
        # Both SDKs match header names in any case, so the user's own win.
        self._headers |= model.headers
        self._client = self.connect(
            # The SDKs take a missing key as leave to look for the vendor's in the environment.
            api_key=self.address.key or "none",
            base_url=self.address.base_url,
            default_query=self.address.query,
            max_retries=0,
            timeout=httpx2.Timeout(
                model.timeout, connect=min(model.timeout, _CONNECT_SECONDS), pool=None
            ),
            # The default transport collapses near a thousand connections. 0 is "no limit".
            http_client=self.sdk.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=_IDLE_CONNECTION_SECONDS)
            ),
        )

    @abstractmethod
    def connect(self, **options: Any) -> Any:
        """The SDK's async client."""

    @abstractmethod
    def request(self, history: list[Json]) -> Json:
        """The request's body. Keys whose value is None are left out."""

    @abstractmethod
    def read_body(self, body: Json, draft: Draft) -> None:
        """Fill in the draft from a whole response, or raise `EndpointFailure`."""

    @abstractmethod
    def read_event(self, event: Json, draft: Draft) -> None:
        """Add one event of a stream to the draft, or raise `EndpointFailure`."""

    def adapt(self, failure: EndpointFailure, sent: Json) -> bool:
        """Change later requests to suit this server. True if this one should be sent again."""
        return False

    async def aclose(self) -> None:
        await self._client.close()

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        history = _history(prompt.messages)
        may_adapt = True
        while True:
            body = {key: value for key, value in self.request(history).items() if value is not None}
            try:
                return self._message(await self._call(body | self.model.extra_body, accepted))
            except EndpointFailure as caught:
                failure = caught
            if failure.is_content_filter:
                return make_reply("", finish_reason="content_filter")
            if not (may_adapt and self.adapt(failure, body)):
                # Raised out here so that the cause, which may hold a secret, is not attached.
                raise failure.sorted_error(self._report(failure), self._key_source())
            may_adapt = False

    async def _call(self, body: Json, accepted: Callable[[], None]) -> Draft:
        draft = Draft()
        try:
            response: httpx2.Response = await self._client.post(
                self.path,
                content=msgspec.json.encode(body),
                cast_to=httpx2.Response,
                options={"headers": self._headers},
                stream=True,
            )
            try:
                await self._read(response, draft, accepted)
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except EndpointFailure:
            raise
        except self.sdk.APIStatusError as error:
            raise EndpointFailure(error.body, error.status_code, error.response.headers) from None
        except Exception as error:  # The transport and a malformed body raise all kinds.
            # A connection that drops after the reply's end has cost only the token counts.
            if not draft.complete:
                raise EndpointFailure(getattr(error, "body", None) or _cause(error)) from None
        if not draft.complete:
            raise EndpointFailure("the stream ended before the reply did")
        return draft

    async def _read(
        self, response: httpx2.Response, draft: Draft, accepted: Callable[[], None]
    ) -> None:
        # Going by what came, not by what was asked for: some servers ignore `stream`.
        if "event-stream" not in response.headers.get("content-type", ""):
            body = _json_or_text(await response.aread())
            if not isinstance(body, dict) or body.get("error"):
                raise EndpointFailure(body, response.status_code, response.headers)
            self.read_body(body, draft)
            draft.complete = True
            return
        events = self.sdk.AsyncStream(cast_to=object, response=response, client=self._client)
        async for event in events:
            self.read_event(event, draft)
            if draft.size:
                accepted()
            if draft.size > 2 * MAX_REPLY_CHARACTERS:
                draft.complete = True
                return

    def _message(self, draft: Draft) -> Message:
        hide = self._secrets.hide_in_reply
        text, thinking = split_thinking(hide("".join(draft.text)))
        reasoning = "\n".join(filter(None, (hide("".join(draft.reasoning)), thinking)))
        finish_reason, model, provider = (
            hide(value) if isinstance(value, str) else None
            for value in (draft.finish_reason, draft.model, draft.provider)
        )
        return make_reply(text, reasoning, read_usage(draft.usage), finish_reason, model, provider)

    def _report(self, failure: EndpointFailure) -> str:
        where = public_url(self.address.url)
        what = f"HTTP {failure.status} from {where}" if failure.status else where
        return f"{what}: {one_line(self._secrets.hide(failure.message))}"

    def _key_source(self) -> str:
        variable = self.address.key_variable
        return f"from {variable}" if variable else "none was sent: name it with api_key_env"


def _history(messages: Sequence[Message]) -> list[Json]:
    """Earlier reasoning is never sent back: it is long, and unsigned thinking is refused."""
    return [
        {"role": m.role, "content": m.content if m.content.strip() else _BLANK_REPLY}
        for m in messages
    ]


def _json_or_text(content: bytes) -> Any:
    text = content.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except ValueError:
        return text


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
