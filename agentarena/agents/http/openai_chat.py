"""The Chat Completions API: OpenAI's own, and every server that imitates it."""

import json
import re
from typing import Any

import openai

from agentarena.agents.base import Prompt
from agentarena.agents.http.address import Vendor
from agentarena.agents.http.caching import with_cache_breakpoints
from agentarena.agents.http.draft import Block, Draft, Json
from agentarena.agents.http.endpoint import Endpoint, history
from agentarena.agents.http.failures import EndpointFailure
from agentarena.agents.replies import make_call
from agentarena.config.model_schema import ModelConfig
from agentarena.core.messages import ToolCall, as_chat

_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
_SERVER_GAVE_UP = ("error", "abort", "insufficient_system_resource", "network_error")
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed|instead", re.I
)
_REASONING, _DETAILS, _SIGNATURE = "reasoning_content", "reasoning_details", "extra_content"
_TEXT_KEYS = ("content", _REASONING, "reasoning")
_TEXT_OF_DETAIL = {"reasoning.text": "text", "reasoning.summary": "summary"}
# What Gemini, Mistral and Z.ai call the two ends that scores count apart.
_FINISH_REASONS = {
    "model_length": "length",
    "max_tokens": "length",
    "safety": "content_filter",
    "sensitive": "content_filter",
    "recitation": "content_filter",
    "prohibited_content": "content_filter",
}


class OpenAIChat(Endpoint):
    sdk = openai
    vendor = Vendor(
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        ("api.openai.com", ".api.openai.com"),
        "OPENAI_CUSTOM_HEADERS",
    )
    path = "/chat/completions"
    reply_key = "choices"

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        # Local servers silently ignore the new name, while OpenAI refuses the old one out loud.
        is_vendors = model.traits.is_always_vendors or self.address.is_vendors
        names = (_NEW_LIMIT, _OLD_LIMIT) if is_vendors else (_OLD_LIMIT, _NEW_LIMIT)
        self._first_limit_name, self._other_limit_name = names
        self._limit_name = self._first_limit_name
        self._asks_for_usage = True

    def request(self, prompt: Prompt) -> Json:
        model, turns = self.model, self._turns(prompt)
        asks_for_usage = self.streams and self._asks_for_usage
        return {
            "model": model.model_id,
            "messages": with_cache_breakpoints(turns, prompt)
            if self.asks_for_caching(prompt)
            else turns,
            "tools": [tool.as_chat() for tool in prompt.tools] or None,
            self._limit_name: model.max_tokens,
            "temperature": model.temperature,
            "top_p": model.top_p,
            "reasoning_effort": model.reasoning_effort,
            "stream": self.streams or None,
            "stream_options": {"include_usage": True} if asks_for_usage else None,
        }

    def _turns(self, prompt: Prompt) -> list[Json]:
        turns = as_chat(history(prompt), prompt.pngs)
        if not prompt.tools:
            return turns
        replies = (message for message in prompt.messages if message.role == "assistant")
        for turn, reply in zip(
            (t for t in turns if t["role"] == "assistant"), replies, strict=True
        ):
            kept = reply.opaque_for(self.path) or {}
            for call, more in zip(turn.get("tool_calls", ()), kept.pop("calls", ()), strict=False):
                call |= more
            turn |= kept
            if self.returns_reasoning:
                turn[_REASONING] = reply.reasoning or " "  # Kimi refuses an empty one.
        return turns

    def calls_of(self, draft: Draft) -> tuple[list[ToolCall], Json]:
        calls = [call.whole() for call in draft.calls]
        signed = [{key: call[key] for key in call.keys() & {_SIGNATURE}} for call in calls]
        kept = {_DETAILS: [b.whole() for b in draft.blocks], "calls": signed if any(signed) else []}
        made = [make_call(c.get("id"), c.get("name"), c.get("arguments")) for c in calls]
        return made, {key: value for key, value in kept.items() if value}

    def adapt(self, failure: EndpointFailure, sent: Json) -> bool:
        said = str(failure.body)
        # DeepSeek and Kimi want their reasoning back with tools, and others refuse the key.
        if failure.effective_status() == 400 and _REASONING in said and "tools" in sent:
            replies = (turn for turn in sent["messages"] if turn["role"] == "assistant")
            if any(_REASONING not in turn for turn in replies):
                self.returns_reasoning = True
                return True
        if failure.effective_status() not in (400, 422) or not _UNSUPPORTED.search(said):
            return False
        # A complaint about the limit's value must not move it to a name that is ignored.
        is_about_name = _NEW_LIMIT in said or (
            "unsupported_parameter" in failure.codes and _OLD_LIMIT in said
        )
        if is_about_name and self._first_limit_name in sent:
            self._limit_name = self._other_limit_name
            return True
        if "stream_options" in said and "stream_options" in sent:
            # Only a whole response is now sure to hold the usage.
            self._asks_for_usage, self.streams = False, bool(self.model.stream)
            return True
        return False

    def read_body(self, body: Json, draft: Draft) -> None:
        choice = self._read_choice(body, "message", draft)
        if not draft.size and (choice.get("text") or choice.get("delta")):
            raise ValueError("its text is not in a message")
        if not draft.size and not draft.finish_reason:
            raise EndpointFailure.of_body(body, "the response has no choices")

    def read_event(self, event: Json, draft: Draft) -> None:
        if _adds_only_text(event, draft):
            return
        if self._read_choice(event, "delta", draft).get("finish_reason"):
            draft.complete = True

    def shows_work(self, event: Json) -> bool:
        deltas = (choice.get("delta") or {} for choice in event.get("choices") or [])
        return any(value for delta in deltas for key, value in delta.items() if key != "role")

    def _read_choice(self, data: Json, key: str, draft: Draft) -> Json:
        draft.note(data)
        choice: Json = next((c for c in data.get("choices") or [] if not c.get("index")), {})
        if choice.get("error") or choice.get("finish_reason") in _SERVER_GAVE_UP:
            raise EndpointFailure(choice.get("error") or "the server broke off the reply", 200)

        message = choice.get(key) or {}
        draft.has_message |= bool(message)
        draft.add(reasoning=message.get(_REASONING) or message.get("reasoning"))
        _add_content(message.get("content"), draft)
        if draft.takes_calls:
            for call in message.get("tool_calls") or ():
                _add_call(call, draft, is_whole=key == "message")
            for detail in message.get(_DETAILS) or ():
                _add_detail(detail, draft, is_whole=key == "message")
        if message.get("refusal"):
            draft.add(message["refusal"])
            draft.finish_reason = "refusal"
        draft.finish_reason = draft.finish_reason or _finish_reason(choice.get("finish_reason"))
        return choice


def _adds_only_text(event: Json, draft: Draft) -> bool:
    """Take the usual event of a long stream by a short way. Return False for any other."""
    choices = event.get("choices")
    if not (draft.size and choices and len(choices) == 1) or event.get("usage"):
        return False
    choice = choices[0]
    delta = choice.get("delta")
    if not delta or len(delta) > 1 or choice.get("finish_reason") or choice.get("index"):
        return False
    [(key, piece)] = delta.items()
    if key not in _TEXT_KEYS or not isinstance(piece, str) or "error" in choice:
        return False
    (draft.text if key == "content" else draft.reasoning).append(piece)
    draft.size += len(piece)
    return True


def _add_call(given: Json, draft: Draft, *, is_whole: bool) -> None:
    """Add a call, or a piece of one. Gemini's pieces are whole calls, with no index or with one."""
    function, index = given.get("function") or {}, given.get("index")
    call = next((c for c in reversed(draft.calls) if c.fields["index"] == index), None)
    is_another = call and function.get("name") and call.fields.get("name")
    is_repeated = call and given.get("id") and given["id"] == call.fields.get("id")
    if is_whole or not call or (is_another and not is_repeated and _is_closed(call)):
        draft.calls.append(call := Block({"index": index}))
        draft.size += 1
    fields = {
        "id": given.get("id"),
        "name": function.get("name"),
        _SIGNATURE: given.get(_SIGNATURE),
    }
    call.fields = {key: value for key, value in fields.items() if value} | call.fields
    if isinstance(arguments := function.get("arguments"), dict):
        arguments = json.dumps(arguments, ensure_ascii=False)
    draft.extend(call, "arguments", arguments)


def _is_closed(call: Block) -> bool:
    return str(call.pieces.get("arguments", [""])[-1]).rstrip().endswith("}")


def _add_detail(given: Json, draft: Draft, *, is_whole: bool) -> None:
    """Add one of OpenRouter's blocks of reasoning. A signature holds only for all its pieces."""
    last = draft.blocks[-1].fields if draft.blocks and not is_whole else {}
    key = _TEXT_OF_DETAIL.get(str(given.get("type")))
    if not key or any(last.get(name) != given.get(name) for name in ("type", "index")):
        draft.blocks.append(Block(dict(given)))
        return
    draft.extend(draft.blocks[-1], key, given.get(key))
    last |= {name: value for name, value in given.items() if value and name != key}


def _finish_reason(reported: object) -> str | None:
    if not reported:
        return None
    name = str(reported).partition(":")[0].lower()
    return _FINISH_REASONS.get(name, name)


def _add_content(content: Any, draft: Draft) -> None:
    """Add text, or a list of parts in which Mistral nests its thinking."""
    if not isinstance(content, list):
        draft.add(content)
        return
    for part in content:
        thinking = part.get("thinking")
        if isinstance(thinking, list):
            thinking = "".join(inner.get("text") or "" for inner in thinking)
        draft.add(part.get("text"), thinking)
