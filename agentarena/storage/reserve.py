"""Disk space that a run sets aside, so that a full disk does not cost it the replies in flight."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from agentarena.records.files import writing

_BYTES_A_CALL = 256 << 10
_MOST_BYTES = 64 << 20
_SLACK = 16 << 10
"""A disk gives out whole blocks."""


class Reserve:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def hold(self, folder: Path, calls: int) -> int:
        """Return for how many of `calls` there is room. Raises `StorageError` if there is none."""
        held = (self._file or self._fill(folder, calls)).seek(0, os.SEEK_END)
        return calls if held >= _MOST_BYTES else min(calls, max(1, held // _BYTES_A_CALL))

    def _fill(self, folder: Path, calls: int) -> IO[bytes]:
        with writing(folder):
            # It has no name, or is deleted on closing, so it goes with the process.
            self._file = file = tempfile.TemporaryFile(  # noqa: SIM115
                buffering=0, prefix=".", suffix=".reserve", dir=folder
            )
            size = min(calls * _BYTES_A_CALL, _MOST_BYTES, shutil.disk_usage(folder).free // 4)
            filler = os.urandom(_BYTES_A_CALL)  # Zeros would take no room on some file systems.
            file.write(filler[:_SLACK])
        with suppress(OSError):
            while file.tell() < size and file.write(filler[: size - file.tell()]):
                pass
        return file

    def free(self, size: int) -> bool:
        """Give back space for `size` bytes, or all that is left. Return False if none was left."""
        with suppress(OSError):
            if self._file and (held := self._file.seek(0, os.SEEK_END)):
                self._file.truncate(max(0, held - size - _SLACK))
                os.fsync(self._file.fileno())  # Some free the blocks only then.
                return True
        return False

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
