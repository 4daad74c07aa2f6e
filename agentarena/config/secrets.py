"""Finds a model's key, and keeps secrets out of everything that is stored or shown."""

import base64
import json
import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from agentarena.config.schema import Config, ModelConfig

HIDDEN = "[hidden]"

# Anything shorter could be a move or a verb, and hiding it would change the game.
_SHORTEST_HIDDEN_IN_A_REPLY = 12
_SHORTEST_HIDDEN_IN_AN_ERROR = 4


class Secrets:
    """A model's key, header values and URL credentials, in each form that a server may echo."""

    def __init__(self, model: ModelConfig, key: str | None = None, url: str | None = None) -> None:
        values = [key or "", os.environ.get(model.api_key_env or "", "").strip()]
        for value in model.headers.values():
            values += [value, *value.split()[1:]]  # "Bearer TOKEN" may come back as TOKEN.
        values += _url_secrets(url or model.base_url or "")
        forms = {
            form for value in values for form in (value, quote(value), json.dumps(value)[1:-1])
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def hide(self, text: str) -> str:
        return self._hide(text, _SHORTEST_HIDDEN_IN_AN_ERROR)

    def hide_in_reply(self, text: str) -> str:
        return self._hide(text, _SHORTEST_HIDDEN_IN_A_REPLY)

    def hide_in_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.hide_in_data(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.hide_in_data(item) for item in data]
        return self.hide_in_reply(data) if isinstance(data, str) else data

    def _hide(self, text: str, shortest: int) -> str:
        for form in self._forms:
            if len(form) >= shortest:
                text = text.replace(form, HIDDEN)
        return text


def _url_secrets(url: str) -> Iterable[str]:
    parts = urlsplit(url)
    yield from (value for name, value in parse_qsl(parts.query) if name != "api-version")
    if parts.username or parts.password:
        # With no password, the user name is the token.
        secret = parts.password or parts.username or ""
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        yield from (secret, unquote(secret), base64.b64encode(login.encode()).decode())


def public_url(url: str) -> str:
    """The address without its credentials or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def public_config(config: Config, model: ModelConfig, mode: str) -> dict[str, Any]:
    """The config of one model in one mode, as its records store it.

    Records get published, so paths keep only their last part, and `output_dir` is left out.
    """
    shown = model.model_dump(mode="json", exclude_none=True, exclude=_unused_keys(model))
    shown["extra_body"] = Secrets(model).hide_in_data(model.extra_body)
    shown["headers"] = dict.fromkeys(model.headers, HIDDEN)
    if model.base_url:
        shown["base_url"] = public_url(model.base_url)
    data = config.model_dump(
        mode="json", exclude_none=True, exclude={"models": True, "run": {"output_dir"}}
    )
    data |= {"mode": mode, "model": shown}
    for section in ("model", "defender", "cases"):
        for key in ("path", "template", "engine_path", "nnue"):
            if key in data[section]:
                data[section][key] = os.path.basename(data[section][key])  # noqa: PTH119
    return data


def _unused_keys(model: ModelConfig) -> set[str]:
    return set() if model.provider == "engine" else {"threads", "hash_mb", "options"}
