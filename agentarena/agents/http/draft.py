"""A reply as it is put together from a body or a stream's events."""

from dataclasses import dataclass, field
from typing import Any

from agentarena.agents.http.failures import BROKEN_CALL, EndpointFailure

Json = dict[str, Any]


@dataclass
class Block:
    """A tool call or a block of reasoning, whose text a stream sends in pieces."""

    fields: Json
    pieces: dict[str, list[str]] = field(default_factory=dict)

    def whole(self) -> Json:
        fields = {key: value for key, value in self.fields.items() if value is not None}
        joined = {key: fields.get(key, "") + "".join(each) for key, each in self.pieces.items()}
        return fields | joined


@dataclass
class Draft:
    takes_calls: bool = False
    """Whether tools were offered. If not, `calls` and `blocks` stay empty."""
    calls: list[Block] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    """What the API may want back, in its own form."""
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    reasoning_keys: set[str] = field(default_factory=set)
    size: int = 0
    usage: Json = field(default_factory=dict)
    finish_reason: str | None = None
    model: str | None = None
    provider: str | None = None
    tier: str | None = None
    phase: str | None = None
    has_message: bool = False
    """The server sent a message, even if it is empty."""
    is_thinking: bool = False
    """A block of thinking is open. Where its text is withheld, only keep-alives come meanwhile."""
    complete: bool = False
    clipped: bool = False

    def add(self, text: object = None, reasoning: object = None) -> None:
        """Add to the reply. Raise `TypeError` for text of another type, so that none is dropped."""
        if text and not isinstance(text, str):
            raise TypeError(f"the reply's text is a {type(text).__name__}")
        for parts, piece in ((self.text, text), (self.reasoning, reasoning)):
            if piece and isinstance(piece, str):
                parts.append(piece)
                self.size += len(piece)

    def extend(self, block: Block, key: str, piece: object) -> None:
        if piece and isinstance(piece, str):
            block.pieces.setdefault(key, []).append(piece)
            self.size += len(piece)

    def note(self, response: Json) -> None:
        """Take what every API says beside the reply: its usage, and who served it and how."""
        usage = response.get("usage")
        self.usage = usage if usage and isinstance(usage, dict) else self.usage
        self.model = response.get("model") or self.model
        self.provider = response.get("provider") or self.provider
        self.tier = self.usage.get("speed") or response.get("service_tier") or self.tier

    def stop_early(self) -> None:
        """Keep what has come. The token counts so far would understate the cost."""
        self.complete, self.usage = True, {}

    def end_if_models_doing(self, failure: EndpointFailure) -> None:
        """End the reply if a failure is the model's: a call that cannot be parsed, or a filter."""
        if self.takes_calls and (written := failure.unparsed_call) is not None:
            self.add(written)
            self.calls, self.blocks = [], []
            self.finish_reason, self.has_message = BROKEN_CALL, True
            self.stop_early()
        elif failure.is_content_filter:
            self.finish_reason = "content_filter"
            self.stop_early()

    def clip(self) -> None:
        """End a reply that is too large, or raise `EndpointFailure` if none has begun."""
        if not self.size:
            self.complete = False
            raise EndpointFailure("the response is too large, and its start holds no reply")
        self.clipped = True
        self.stop_early()
