"""Data as the page holds it: gzipped JSON in Base64, where no text of a record can be markup."""

import base64
import gzip
from typing import BinaryIO

import msgspec

# Neighbours share their prompts, so they shrink well together; and this unpacks in milliseconds.
_PACK_BYTES = 400_000


def block(name: str, json: bytes) -> bytes:
    packed = base64.b64encode(gzip.compress(json, compresslevel=6, mtime=0))
    return b'<script type="text/plain" id="%b">%b</script>\n' % (name.encode(), packed)


class PackWriter:
    """Writes replays in packs that the page unpacks one at a time, and keeps only the open one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._open: list[bytes] = []
        self._size = 0
        self._written = 0

    def add(self, replay: object) -> tuple[int, int]:
        """Which pack it is in, and where."""
        if self._size >= _PACK_BYTES:
            self.flush()
        self._open.append(msgspec.json.encode(replay))
        self._size += len(self._open[-1])
        return self._written, len(self._open) - 1

    def flush(self) -> None:
        if self._open:
            self._file.write(block(f"pack-{self._written}", b"[%b]" % b",".join(self._open)))
            self._open, self._size, self._written = [], 0, self._written + 1
