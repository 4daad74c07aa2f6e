"""Finds the first difference between what a record holds and what its replay gives."""

import json
import os
from typing import Any

import msgspec

from agentarena.core.errors import ArenaError

_CONTEXT = 30
_SHOWN = 120
_NOTHING = object()


class MismatchError(ArenaError):
    """A record does not replay."""


def compare(name: str, stored: object, replayed: object) -> None:
    if stored != replayed:
        _descend(name, _plain(stored), _plain(replayed))


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _descend(path: str, stored: Any, replayed: Any) -> None:
    if stored == replayed:
        return
    if isinstance(stored, dict) and isinstance(replayed, dict):
        for key in stored | replayed:
            _descend(f"{path}.{key}", stored.get(key, _NOTHING), replayed.get(key, _NOTHING))
    if isinstance(stored, list) and isinstance(replayed, list):
        for index, pair in enumerate(zip([*stored, _NOTHING], [*replayed, _NOTHING], strict=False)):
            _descend(f"{path}[{index}]", *pair)
    if isinstance(stored, str) and isinstance(replayed, str):
        same = len(os.path.commonprefix([stored, replayed]))  # noqa: RUF071 (they are not paths)
        if same > _CONTEXT:
            stored, replayed = (f"...{text[same - _CONTEXT :]}" for text in (stored, replayed))
    raise MismatchError(f"{path}: the record has {_show(stored)}, replay gives {_show(replayed)}")


def _show(value: Any) -> str:
    text = "nothing" if value is _NOTHING else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
