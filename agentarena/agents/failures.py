"""Sorts an endpoint's failures by what should happen next."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from agentarena.agents.base import (
    AccessError,
    ContextTooLongError,
    RejectedCallError,
    TransientCallError,
)
from agentarena.core.errors import ArenaError

# For errors inside a 200 or a stream, and for those whose status says too little.
_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "api_key_invalid": 401,
    "authentication_error": 401,
    "unauthenticated": 401,
    "insufficient_quota": 402,
    "billing_error": 402,
    "billing_hard_limit_reached": 402,
    "billing_not_active": 402,
    "permission_error": 403,
    "permission_denied": 403,
    "model_not_found": 404,
    "deploymentnotfound": 404,
    "not_found_error": 404,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "too_many_requests": 429,
    "invalid_request_error": 400,
}
_ACCESS_FIXES = {
    401: "check the API key ({key})",
    402: "the account has no credit left",
    403: "this key ({key}) may not use this model",
    404: "check the model's id and base_url",
    405: "check base_url",
    407: "check the proxy's login",
}
_RETRIED_CLIENT_ERRORS = (408, 409, 425, 429, 499)
_FILTER_CODES = frozenset(
    {"content_filter", "content_policy_violation", "invalid_prompt", "responsibleaipolicyviolation"}
)
_CONTEXT_CODES = frozenset(
    {"context_length_exceeded", "exceed_context_size_error", "request_too_large"}
)
# vLLM and Anthropic give this no code of its own. The text only words a 400's report.
_CONTEXT_TEXT = re.compile(r"context (length|window|size|limit)|(prompt|input) is too long", re.I)


@dataclass
class EndpointFailure(Exception):  # noqa: N818 (it is sorted into errors, not raised to callers)
    """What an endpoint said instead of a reply. `body` may hold secrets."""

    body: Any
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def codes(self) -> list[str]:
        """Every code and type in the body, the most telling first."""
        parts = list(_parts(self.body))
        return [
            str(part[key]).lower()
            for key in ("code", "reason", "type", "status")
            for part in parts
            if isinstance(part.get(key), str | int)
        ]

    @property
    def message(self) -> str:
        for part in _parts(self.body):
            for key in ("message", "detail", "error"):
                if isinstance(part.get(key), str):
                    return str(part[key])
        return str(self.body or "no details")

    @property
    def is_content_filter(self) -> bool:
        return not _FILTER_CODES.isdisjoint(self.codes)

    def effective_status(self) -> int | None:
        named = [
            int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_CODE.get(code)
            for code in self.codes
        ]
        status = next(filter(None, named), None)
        if self.status is None or self.status < 300:
            return status or (400 if _CONTEXT_CODES.intersection(self.codes) else None)
        if self.status in (400, 429) and status in _ACCESS_FIXES:
            return status
        return self.status

    def sorted_error(self, said: str, key: str) -> ArenaError:
        """`said` is what to report, with secrets hidden. `key` says where the key comes from."""
        status = self.effective_status()
        if status in _ACCESS_FIXES:
            return AccessError(f"{said}; {_ACCESS_FIXES[status].format(key=key)}")
        if status is None or status >= 500 or status in _RETRIED_CLIENT_ERRORS:
            return TransientCallError(
                said, rate_limited=status == 429, retry_after=_retry_after(self.headers)
            )
        too_long = status == 413 or _CONTEXT_CODES.intersection(self.codes)
        if too_long or _CONTEXT_TEXT.search(self.message):
            return ContextTooLongError(f"the context is too long: {said}")
        return RejectedCallError(said)


def _parts(body: Any, depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """The objects in which APIs put an error, the innermost first."""
    if depth > 4:
        return
    if isinstance(body, list):
        for item in body[:5]:
            yield from _parts(item, depth + 1)
    elif isinstance(body, Mapping):
        for key in ("error", "innererror", "details"):
            yield from _parts(body.get(key), depth + 1)
        yield body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return None
