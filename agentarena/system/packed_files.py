"""Opens a user's file, and unpacks it if it is compressed. Its content tells, never its name."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO

from agentarena.core.errors import UserError

CHUNK = 1 << 18
PARQUET_MAGIC = b"PAR1"

_MAX_RATIO, _ANY_RATIO_BELOW_MB = 200, 2048
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office file; unpack it, or save it as CSV or text",
    rb"\xd0\xcf\x11\xe0": "an Office file; save it as CSV or text",
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ": "an archive; unpack it first",
    rb"\{\\rtf": "rich text; save it as plain text",
    PARQUET_MAGIC + rb"\x15": "Parquet, which is read only as a table, and only unpacked",
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch it with git lfs pull",
    rb"XQ[\x01-\x1f][^\0]{0,60}\0": "XQF, a format that is not read; save its games as PGN",
    rb"CCBridge ?(?:Record|Library)": "CCBridge, a format that is not read; save its games as PGN",
}


def read_bytes(path: Path, max_mb: int) -> bytes:
    """Return a whole file, unpacked. Raises `UserError` if it cannot be read, or is too large."""
    with opened(path) as file:
        return b"".join(chunks(path, file, max_mb))


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except (EOFError, zlib.error) as error:
        raise damaged(path, error) from None
    except OSError as error:
        if error.errno is None:  # As gzip and bz2 report bad data.
            raise damaged(path, error) from None
        # Windows calls opening a folder a lack of permission.
        cause = "it is a folder" if os.path.isdir(path) else error.strerror  # noqa: PTH112 (Path's may raise)
        raise UserError(f"{path}: cannot be read: {cause}") from None


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path}: is damaged or incomplete ({cause})")


def chunks(path: Path, file: BufferedReader, max_mb: int) -> Iterator[bytes]:
    """Yield the unpacked bytes. Raises `UserError` past `max_mb`, or if they are not text."""
    packed_size, size = os.fstat(file.fileno()).st_size, 0
    _check_size(path, packed_size, max_mb, "is")
    for chunk in _unpacked(path, file):
        for magic, kind in () if size else _NOT_TEXT.items():
            if re.match(magic, chunk):
                raise UserError(f"{path}: is {kind}")
        size += len(chunk)
        _check_size(path, size, max_mb, "unpacks to" if packed_size else "is")
        if packed_size and size > max(_ANY_RATIO_BELOW_MB << 20, _MAX_RATIO * packed_size):
            raise UserError(f"{path}: unpacks to over the limit of {_MAX_RATIO} times its size")
        yield chunk


def _check_size(path: Path, size: int, max_mb: int, verb: str) -> None:
    if size > max_mb << 20:
        limit = f"{max_mb >> 10} GB" if max_mb >= 1024 else f"{max_mb} MB"
        raise UserError(f"{path}: {verb} over the limit of {limit} for this kind of file")


def _unpacked(path: Path, file: BufferedReader) -> Iterator[bytes]:
    magic = file.peek(10)
    if _ZSTANDARD.match(magic):
        return _zstandard(path, file)
    read = file.read
    if magic.startswith(b"\x1f\x8b"):
        read = gzip.GzipFile(fileobj=file).read
    elif _BZIP2.match(magic):
        import bz2  # Not every build of Python has it.

        read = bz2.BZ2File(file).read
    return iter(lambda: read(CHUNK), b"")


def _zstandard(path: Path, file: IO[bytes]) -> Iterator[bytes]:
    """Unpack by frames, since the library's reader takes a file that is cut for a whole one."""
    import zstandard

    frame, ready, size = None, list[bytes](), 0
    # Small reads bound how much one step can unpack.
    while packed := file.read(1 << 13):
        while packed:
            frame = frame or zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
            try:
                ready.append(frame.decompress(packed))
            except zstandard.ZstdError as error:
                raise damaged(path, error) from None
            packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
            if (size := size + len(ready[-1])) >= CHUNK:
                whole, ready, size = b"".join(ready), [], 0
                yield from (whole[at : at + 2 * CHUNK] for at in range(0, len(whole), 2 * CHUNK))
    if frame:
        raise damaged(path, "it ends in the middle of a frame")
    yield b"".join(ready)
