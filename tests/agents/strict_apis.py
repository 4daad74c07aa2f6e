"""Imitations of the APIs that enforce their rules for tools, signed reasoning and images.

Each checks every request, and each answer of its own, against the SDK's types.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import anthropic.types
import openai.types.chat
import openai.types.responses
from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import ConfigDict, TypeAdapter, ValidationError

from tests.agents.formats import FORMATS, Said
from tests.agents.server import as_json, as_stream

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class Calls:
    """A reply, in no API's words. Each call is a name, and arguments as an object or as text."""

    calls: tuple = ()
    text: str = ""
    thinks: bool = True


class RefusedError(Exception):
    pass


def need(is_kept, rule):
    if not is_kept:
        raise RefusedError(rule)


@cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid"))


def _whole(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    return [_whole(each) for each in value] if isinstance(value, list | Iterator) else value


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def signature(*signed):
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()


def unmarked(turns):
    """A conversation is the same wherever its marks for caching stand."""

    def blocks(content):
        listed = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [{k: v for k, v in block.items() if k != "cache_control"} for block in listed]

    return [turn | {"content": blocks(turn["content"])} for turn in turns]


class StrictApi:
    """`decide(body)` gives each reply. `refusals` has the rules that were broken."""

    def __init__(self, provider, decide):
        self.format, self.decide = FORMATS[provider](), decide
        self.refusals, self.images, self.offered = [], [], []

    def __call__(self, request):
        body = request.body
        try:
            _whole(_adapter(self.params[bool(body.get("stream"))]).validate_python([body]))
            self.images.append([])
            self.check(body)
        except (RefusedError, ValidationError) as error:
            self.refusals.append(str(error))
            return self.format.error(400, str(error))
        said = self.decide(body)
        if not isinstance(said, Calls):
            return said
        calls = [
            (
                f"id_{request.number}_{place}",
                name,
                given if isinstance(given, str) else json.dumps(given),
            )
            for place, (name, given) in enumerate(said.calls)
        ]
        whole = self.reply(body, said, calls)
        self.reply_type.model_validate(whole)
        if not body.get("stream"):
            return as_json(whole)
        events = list(self.events(whole, calls))
        _adapter(self.event_type).validate_python(
            [e for e in events if e != "[DONE]"], extra="allow"
        )
        return as_stream(self.format.encode(events))

    def see_image(self, data, prefix="data:image/png;base64,"):
        need(data.startswith(prefix), "an image must be a data URL")
        png = base64.b64decode(data.removeprefix(prefix), validate=True)
        need(png.startswith(b"\x89PNG\r\n\x1a\n"), "the image is no PNG")
        self.images[-1].append(png)


class StrictChat(StrictApi):
    """With Gemini's signatures on calls, OpenRouter's blocks, and vLLM's parsing of old calls."""

    params = (
        completion_create_params.CompletionCreateParamsNonStreaming,
        completion_create_params.CompletionCreateParamsStreaming,
    )
    reply_type = openai.types.chat.ChatCompletion
    event_type = openai.types.chat.ChatCompletionChunk
    wants_reasoning = False

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._signed = {}

    def __call__(self, request):
        # The SDK's types do not know what other vendors add, so that is checked apart.
        self._added = added = {}
        for turn in (t for t in request.body["messages"] if t["role"] == "assistant"):
            own = {key: turn.pop(key, None) for key in ("reasoning_details", "reasoning_content")}
            if "tool_calls" not in turn:
                turn.pop("reasoning", None)
            for call in turn.get("tool_calls", ()):
                added[call["id"]] = own | {"extra_content": call.pop("extra_content", None)}
        return super().__call__(request)

    def check(self, body):
        self.offered = [tool["function"]["name"] for tool in body.get("tools", ())]
        unanswered = []
        for turn in body["messages"]:
            if turn["role"] == "tool":
                need(turn["tool_call_id"] in unanswered, "a result answers no open call")
                unanswered.remove(turn["tool_call_id"])
                continue
            need(not unanswered, "a call has no result")
            for call in turn.get("tool_calls", ()):
                unanswered.append(call["id"])
                self._check_call(call)
            for part in turn["content"] if isinstance(turn["content"], list) else ():
                if part["type"] == "image_url":
                    self.see_image(part["image_url"]["url"])
        need(not unanswered, "a call has no result")

    def _check_call(self, call):
        need(_NAME.fullmatch(call["function"]["name"]), "a call's name is not valid")
        need(re.fullmatch(r"\{.*\}", call["function"]["arguments"]), "arguments are not JSON")
        added = dict(self._added[call["id"]])
        reasoning = added.pop("reasoning_content")
        if self.wants_reasoning:
            need(reasoning, "The `reasoning_content` must be passed back to the API.")
        need(self.wants_reasoning or reasoning is None, "property 'reasoning' is unsupported")
        need(added == self._signed.get(call["id"], added), "a signature is missing or changed")

    def reply(self, body, said, calls):
        message = {"role": "assistant", "content": said.text or None}
        if said.thinks:
            detail = {"type": "reasoning.text", "text": "I think", "index": 0}
            message["reasoning"] = detail["text"]
            message["reasoning_details"] = [detail | {"signature": signature(calls)}]
        message["tool_calls"] = [
            {"id": name, "type": "function", "function": {"name": tool, "arguments": arguments}}
            | ({"extra_content": {"google": {"thought_signature": name}}} if said.thinks else {})
            for name, tool, arguments in calls
        ]
        for call in message["tool_calls"]:
            self._signed[call["id"]] = {
                "reasoning_details": message.get("reasoning_details"),
                "extra_content": call.get("extra_content"),
            }
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else "stop",
        }
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        about = {"id": "c", "created": 1, "model": "served", "object": "chat.completion"}
        return about | {"choices": [choice], "usage": usage}

    def events(self, whole, calls):
        [choice] = whole["choices"]
        message, deltas = choice["message"], [{"role": "assistant"}]
        for detail in message.get("reasoning_details", ()):
            bare = {"type": detail["type"], "index": 0}
            deltas += [
                {"reasoning": text, "reasoning_details": [bare | {"text": text}]}
                for text in halves(detail["text"])
            ]
            deltas.append({"reasoning_details": [bare | {"signature": detail["signature"]}]})
        deltas.append({"content": message["content"]})
        for index, call in enumerate(message["tool_calls"]):
            function = call["function"]
            pieces = [call | {"function": function | {"arguments": ""}}]
            pieces += [{"function": {"arguments": text}} for text in halves(function["arguments"])]
            deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        yield from (chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield from (chunk | {"choices": [end], "usage": whole["usage"]}, "[DONE]")


class StrictResponses(StrictApi):
    params = (
        response_create_params.ResponseCreateParamsNonStreaming,
        response_create_params.ResponseCreateParamsStreaming,
    )
    reply_type = openai.types.responses.Response
    event_type = openai.types.responses.ResponseStreamEvent

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._reasoning_before = {}

    def check(self, body):
        self.offered = [tool["name"] for tool in body.get("tools", ())]
        unanswered, reasoning = [], None
        for item in body["input"]:
            if item.get("type") == "reasoning":
                need(item.get("encrypted_content"), "items are not kept when store is false")
                reasoning = item
            elif item.get("type") == "function_call":
                given = self._reasoning_before.get(item["call_id"])
                need(given in (None, reasoning), "a call came without its reasoning item")
                need(_NAME.fullmatch(item["name"]), "a call's name is not valid")
                need(re.fullmatch(r"\{.*\}", item["arguments"]), "arguments are not JSON")
                unanswered.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                need(item["call_id"] in unanswered, "no call was found for an output")
                unanswered.remove(item["call_id"])
            parts = item.get("output") or item.get("content")
            for part in parts if isinstance(parts, list) else ():
                if part["type"] == "input_image":
                    need("detail" in part, "an image needs its detail")
                    self.see_image(part["image_url"])
        need(not unanswered, "no output was found for a call")

    def reply(self, body, said, calls):
        reasoning, output = None, []
        if said.thinks:
            summary = [{"type": "summary_text", "text": "I think"}]
            reasoning = {"type": "reasoning", "id": "rs_1", "summary": summary}
            if "reasoning.encrypted_content" in body.get("include", ()):
                reasoning["encrypted_content"] = signature(calls)
            output.append(reasoning)
        if said.text:
            content = [{"type": "output_text", "text": said.text, "annotations": []}]
            about = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
            output.append(about | {"content": content})
        for name, tool, arguments in calls:
            self._reasoning_before[name] = reasoning
            about = {"type": "function_call", "id": f"fc_{name}", "status": "completed"}
            output.append(about | {"call_id": name, "name": tool, "arguments": arguments})
        return self.format.body(_NOTHING) | {"output": output}

    def events(self, whole, calls):
        def events():
            yield {"type": "response.created", "response": whole | {"output": []}}
            for place, item in enumerate(whole["output"]):
                begun = item | {
                    key: "" for key in ("arguments", "encrypted_content") if key in item
                }
                yield {"type": "response.output_item.added", "output_index": place, "item": begun}
                for piece in halves(item["arguments"]) if "arguments" in item else ():
                    where = {"item_id": item["id"], "output_index": place}
                    yield {"type": "response.function_call_arguments.delta", "delta": piece} | where
                yield {"type": "response.output_item.done", "output_index": place, "item": item}
            yield {"type": "response.completed", "response": whole}

        return (event | {"sequence_number": n} for n, event in enumerate(events()))


class StrictAnthropic(StrictApi):
    params = (
        message_create_params.MessageCreateParamsNonStreaming,
        message_create_params.MessageCreateParamsStreaming,
    )
    reply_type = anthropic.types.Message
    event_type = anthropic.types.RawMessageStreamEvent
    binds_thinking = False
    """As on the newest models, whose signatures cover all that came before."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._thoughts_before = {}

    def check(self, body):
        self.offered = [tool["name"] for tool in body.get("tools", ())]
        unanswered, ids, turns = [], [], body["messages"]
        roles = [turn["role"] for turn in turns]
        need(roles == [*["user", "assistant"] * (len(turns) // 2), "user"], "roles must alternate")
        for place, turn in enumerate(turns):
            content = turn["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            results = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
            need(results == unanswered, "a tool_use has no tool_result straight after it")
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            ids += unanswered
            self._check_thoughts(blocks, unanswered, turns[:place])
            for block in blocks:
                inner = block.get("content")
                for each in inner if isinstance(inner, list) else [block]:
                    self._check_block(each)
        need(len(set(ids)) == len(ids), "tool_use ids must be unique")

    def _check_thoughts(self, blocks, calls, before):
        thoughts = [block for block in blocks if "thinking" in block["type"]]
        if calls and (thoughts or not self.binds_thinking):
            given, prefix = self._thoughts_before.get(calls[0], (thoughts, None))
            need(blocks[: len(given)] == given, "thinking blocks must come back unchanged")
            is_bound = self.binds_thinking and prefix != signature(unmarked(before))
            need(not is_bound, "The block is bound to a different conversation. Remove the block.")

    def _check_block(self, block):
        if block["type"] == "text":
            need(block["text"].strip(), "text blocks must not be blank")
        elif block["type"] == "tool_use":
            need(_NAME.fullmatch(block["name"]), "a call's name is not valid")
        elif block["type"] == "image":
            need(block["source"]["media_type"] == "image/png", "the media type is not the image's")
            self.see_image(block["source"]["data"], "")

    def reply(self, body, said, calls):
        thoughts = [
            {"type": "thinking", "thinking": "I think", "signature": signature(calls)},
            {"type": "redacted_thinking", "data": signature("redacted", calls)},
        ] * said.thinks
        content = [*thoughts, {"type": "text", "text": said.text}]
        for name, tool, arguments in calls:
            self._thoughts_before[name] = thoughts, signature(unmarked(body["messages"]))
            given = json.loads(arguments) if re.fullmatch(r"\{.*\}", arguments) else {}
            content.append({"type": "tool_use", "id": name, "name": tool, "input": given})
        end = "tool_use" if calls else "end_turn"
        return self.format.body(_NOTHING) | {"content": content, "stop_reason": end}

    def events(self, whole, calls):
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        written = {name: arguments for name, _, arguments in calls}
        for index, block in enumerate(whole["content"]):
            streamed = {
                key: block[key] for key in ("text", "thinking", "signature") if key in block
            }
            begun = (
                block | dict.fromkeys(streamed, "") | ({"input": {}} if "input" in block else {})
            )
            yield {"type": "content_block_start", "index": index, "content_block": begun}
            streamed |= {"partial_json": written[block["id"]]} if "input" in block else {}
            for key, text in streamed.items():
                kind = "input_json_delta" if key == "partial_json" else f"{key}_delta"
                for piece in halves(text):
                    delta = {"type": kind, key: piece}
                    yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": whole["stop_reason"]}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 50}}
        yield {"type": "message_stop"}


_NOTHING = Said("")
STRICT_APIS = {
    "openai": StrictChat,
    "azure": StrictChat,
    "openai-responses": StrictResponses,
    "anthropic": StrictAnthropic,
}
