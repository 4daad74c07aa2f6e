"""The Chat Completions API: OpenAI's own, and every server that imitates it."""

import re
from typing import Any

import openai

from agentarena.agents.address import OPENAI
from agentarena.agents.endpoint import Draft, Endpoint, Json
from agentarena.agents.failures import EndpointFailure
from agentarena.config.schema import ModelConfig

_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
_SERVER_GAVE_UP = ("error", "abort", "insufficient_system_resource")
_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted", re.I)


class OpenAIChat(Endpoint):
    sdk = openai
    vendor = OPENAI
    path = "/chat/completions"

    def __init__(self, model: ModelConfig) -> None:
        super().__init__(model)
        # Local servers silently ignore the new name, while OpenAI refuses the old one out loud.
        self._limit_name = _NEW_LIMIT if self.vendor.owns(self.address.url) else _OLD_LIMIT

    def connect(self, **options: Any) -> Any:
        return openai.AsyncOpenAI(**options)

    def request(self, history: list[Json]) -> Json:
        model = self.model
        return {
            "model": model.model_id,
            "messages": history,
            self._limit_name: model.max_tokens,
            "temperature": model.temperature,
            "top_p": model.top_p,
            "reasoning_effort": model.reasoning_effort,
            "stream": self.streams or None,
            "stream_options": {"include_usage": True} if self.streams else None,
        }

    def adapt(self, failure: EndpointFailure, sent: Json) -> bool:
        used, other = (_OLD_LIMIT, _NEW_LIMIT) if _OLD_LIMIT in sent else (_NEW_LIMIT, _OLD_LIMIT)
        said = str(failure.body)
        wants_other = _UNSUPPORTED.search(said) or re.search(rf"(?i)use \W?{other}", said)
        if (
            failure.status == 400
            and used in sent
            and wants_other
            and re.search(r"max_\w*tokens", said)
        ):
            self._limit_name = other
            return True
        return False

    def read_body(self, body: Json, draft: Draft) -> None:
        choice = self._read_choice(body, "message", draft)
        if not isinstance(choice.get("message"), dict) and not choice.get("finish_reason"):
            has_reason = body.get("message") or body.get("code")
            raise EndpointFailure(body if has_reason else "the response has no choices", 200)

    def read_event(self, event: Json, draft: Draft) -> None:
        if self._read_choice(event, "delta", draft).get("finish_reason"):
            draft.complete = True

    def _read_choice(self, data: Json, key: str, draft: Draft) -> Json:
        draft.usage = data.get("usage") or draft.usage
        draft.model = data.get("model") or draft.model
        draft.provider = data.get("provider") or draft.provider
        choice: Json = (data.get("choices") or [{}])[0]
        if choice.get("error") or choice.get("finish_reason") in _SERVER_GAVE_UP:
            raise EndpointFailure(choice.get("error") or "the server broke off the reply", 200)

        message = choice.get(key) or {}
        draft.add(reasoning=message.get("reasoning_content") or message.get("reasoning"))
        _add_content(message.get("content"), draft)
        if message.get("refusal"):
            draft.add(message["refusal"])
            draft.finish_reason = "refusal"
        draft.finish_reason = draft.finish_reason or choice.get("finish_reason")
        return choice


def _add_content(content: Any, draft: Draft) -> None:
    """Content is text, or a list of parts in which Mistral nests its thinking."""
    if not isinstance(content, list):
        draft.add(content)
        return
    for part in content:
        thinking = part.get("thinking")
        if isinstance(thinking, list):
            thinking = "".join(inner.get("text") or "" for inner in thinking)
        draft.add(part.get("text"), thinking)
