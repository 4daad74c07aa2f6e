"""The disk cache of engines' answers, which never change.

Each answer is a file of its own, renamed into place. So any number of processes, on any file
system, can share the folder without a lock.
"""

from pathlib import Path
from typing import TypeVar

import msgspec

from agentarena.core.errors import StorageError
from agentarena.records.files import write_atomically, writing
from agentarena.system.log import log
from agentarena.system.paths import cache_folder

_T = TypeVar("_T")


class AnswerCache:
    def __init__(self, name: str = "answers") -> None:
        self._folder = cache_folder() / name
        self._is_writable = True

    def get(self, key: str, kind: type[_T]) -> _T | None:
        """Return the cached answer, or None if it is missing or damaged."""
        try:
            return msgspec.json.decode(self._path(key).read_bytes(), type=kind)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None

    def put(self, key: str, answer: object) -> None:
        """Store an answer. If the folder cannot be written, warn once and store no more."""
        if not self._is_writable:
            return
        path = self._path(key)
        try:
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, msgspec.json.encode(answer), durable=False)
        except StorageError as error:
            self._is_writable = False
            event = "engine answers will not be cached: {error}; ARENA_CACHE_DIR moves it"
            log.warning(event, error=error)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]
