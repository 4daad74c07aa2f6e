"""Reads a response as JSON, whole or event by event, under a bound on size.

Events are read by the HTTP client. The SDKs' readers set no bound, and Anthropic's is quadratic.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import httpx2
import msgspec
import pydantic_core

MAX_PAYLOAD_BYTES = 64 * 2**20

_decode = msgspec.json.Decoder().decode
_REQUEST = httpx2.Request("POST", "/")  # The reader wants one, for its errors.
_STREAM_OPENINGS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")


class Payload(msgspec.Struct, frozen=True):
    """A whole body, or one event of a stream."""

    data: Any
    """Text, where it is not JSON."""
    event: str | None
    """The event's name, or None for a whole body."""
    is_cut: bool = False
    """Whether only the payload's start was read, and nothing follows."""
    text: str = ""
    """The payload as it came."""


async def read_payloads(
    response: httpx2.Response,
    on_body: Callable[[bytes], None] = lambda chunk: None,
    copy: bytearray | None = None,
) -> AsyncGenerator[Payload]:
    """Yield what comes: servers ignore `stream`, and proxies mislabel the content type.

    `on_body` gets each piece of a response that is not a stream, as it arrives. `copy` is
    extended with every byte.
    """
    chunks = response.aiter_bytes() if copy is None else _copied(response.aiter_bytes(), copy)
    start, held = b"", 0
    async for chunk in chunks:
        start = (start + chunk).removeprefix("\ufeff".encode()).lstrip()
        if len(start) > max(map(len, _STREAM_OPENINGS)):
            break

    async def bounded() -> AsyncIterator[bytes]:
        nonlocal held
        chunk: bytes | None = start
        while chunk is not None:
            held += len(chunk)
            yield chunk
            chunk = await anext(chunks, None) if held <= MAX_PAYLOAD_BYTES else None

    if not start.startswith(_STREAM_OPENINGS):
        body = bytearray()
        async for chunk in bounded():
            body += chunk
            on_body(chunk)
        yield _payload(body.decode("utf-8", "replace"), None, held)
        return
    label = {"content-type": "text/event-stream"}
    stream = httpx2.Response(200, headers=label, content=_standard(bounded()), request=_REQUEST)
    # The client's own bound would drop the start of the event, which was paid for.
    async for event in httpx2.EventSource(stream, max_event_size=None):
        if event.data.strip() or event.event == "error":
            yield _payload(event.data, event.event, held)
            held = held if held > MAX_PAYLOAD_BYTES else 0


async def _copied(chunks: AsyncIterator[bytes], copy: bytearray) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        copy += chunk
        yield chunk


async def _standard(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Spell llama.cpp's `error` field as an event, and close a last event that was left open."""
    before = b"\n"
    async for chunk in chunks:
        yield (before + chunk).replace(b"\nerror:", b"\nevent: error\ndata:")[1:]
        before = chunk[-1:] or before
    yield b"\n\n"


def _payload(text: str, event: str | None, size: int) -> Payload:
    if size <= MAX_PAYLOAD_BYTES:
        try:
            return Payload(_decode(text), event, False, text)
        except (ValueError, RecursionError):
            # The slow way takes raw control characters, NaN and lone surrogates too.
            with suppress(ValueError, RecursionError):
                return Payload(json.loads(text, strict=False), event, text=text)
        return Payload(text.strip(), event, text=text)
    data = f"the response is over {MAX_PAYLOAD_BYTES // 2**20} MiB, and its start is not JSON"
    with suppress(ValueError):
        # Cut at a fixed place, so that the result does not depend on how the bytes arrived.
        start = text.encode()[: MAX_PAYLOAD_BYTES - 2**10].decode("utf-8", "ignore")
        data = pydantic_core.from_json(start, allow_partial="trailing-strings")
    return Payload(data, event, is_cut=True, text=text)
