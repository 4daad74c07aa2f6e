"""Puts tool calls together from their pieces, which servers repeat, misnumber and run together."""

import json
from collections.abc import Iterator

from agentarena.agents.http.draft import Block, Draft, Json
from agentarena.agents.replies import as_arguments, make_call
from agentarena.core.messages import ToolCall
from agentarena.protocols.tool_definitions import CALLS

_CALLS_SEARCHED = 64
_decode_start = json.JSONDecoder().raw_decode


def add_piece(piece: Json, draft: Draft, *, is_whole: bool) -> None:
    """Add a call of Chat Completions, or a streamed piece of one."""
    given = piece | (piece.get("function") or {})
    keys = ("index", "id", "name", "extra_content")
    fields = {key: given[key] for key in keys if given.get(key) not in (None, "")}
    call = None if is_whole else _continued_call(fields, draft.calls[-_CALLS_SEARCHED:])
    if call is None:
        draft.calls.append(call := Block(fields))
        draft.size += 1
    elif "name" in fields and fields["name"] != call.fields.get("name"):
        call.fields["name"] = call.fields.get("name", "") + fields["name"]
    call.fields = fields | call.fields
    draft.extend(call, "arguments", given.get("arguments") and as_arguments(given["arguments"]))


def _continued_call(piece: Json, calls: list[Block]) -> Block | None:
    """Return the call that a piece adds to. No id or index is trusted to begin a call by itself."""

    def likeness(call: Block) -> list[bool]:
        return [key in piece and piece[key] == call.fields.get(key) for key in ("id", "index")]

    call = max(reversed(calls), key=likeness, default=None)
    if not (call and "name" in piece and "name" in call.fields):
        return call
    signs = sum(key in piece and piece[key] != call.fields.get(key) for key in ("id", "index"))
    arguments, names = call.pieces.get("arguments"), {piece["name"], call.fields["name"]}
    if len(names) > 1:  # Another tool, unless the name itself comes in pieces.
        return None if signs or arguments or names <= CALLS.keys() else call
    is_closed = bool(arguments and arguments != ["{}"] and arguments[-1].rstrip().endswith("}"))
    return None if signs + is_closed > 1 and not likeness(call)[0] else call


def whole_calls(block: Block, id_key: str, streamed_key: str, whole_key: str) -> list[ToolCall]:
    """Return the calls in a block: one for each distinct object in its arguments."""
    fields = block.fields
    pieces = block.pieces.get(streamed_key) or [as_arguments(fields.get(whole_key))]
    objects = {"".join(each.split()): each.strip() for each in _objects(_joined(pieces))}
    objects.pop("{}", None)  # A placeholder, where there are others.
    texts = objects.values() or ["{}"]
    return [make_call(fields.get(id_key), fields.get("name"), text) for text in texts]


def _joined(pieces: list[str]) -> str:
    """Join pieces of JSON, of which one may repeat all the text before it, or its end."""
    text = ""
    for piece in pieces:
        may_repeat = len(text) <= 2 * len(piece)  # This keeps a long stream linear.
        before = "".join(text.split()).removeprefix("{}") if may_repeat else ""
        if before and "".join(piece.split()).startswith(before):
            text = ""
        if not (piece[1:].endswith("}") and text.endswith(piece)):
            text += piece
    return text


def _objects(text: str) -> Iterator[str]:
    """Split JSON objects that are run together. Broken text stays whole, as the model wrote it."""
    for _ in range(_CALLS_SEARCHED):
        try:
            value, end = _decode_start(text, len(text) - len(text.lstrip()))
        except (ValueError, RecursionError):
            break
        if not (isinstance(value, dict) and text[end:].lstrip().startswith("{")):
            break
        yield text[:end]
        text = text[end:]
    yield text
