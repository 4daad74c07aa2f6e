"""Turns a user's file into text, however it was saved. Every reader of such files starts here."""

import codecs
from pathlib import Path

from agentarena.core.errors import UserError

_MEGABYTE = 1 << 20

# UTF-32 comes first, since its little-endian mark begins with UTF-16's.
_BY_MARK = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)


def read_text(path: Path, *, max_mb: int, maybe_gbk: bool = False) -> str:
    """The file's text, with every line ending as a newline."""
    try:
        with path.open("rb") as file:
            data = file.read(max_mb * _MEGABYTE + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > max_mb * _MEGABYTE:
        raise UserError(f"{path}: is larger than the limit of {max_mb} MB for this kind of file")
    return _decode(path, data, maybe_gbk).replace("\r\n", "\n").replace("\r", "\n")


def _decode(path: Path, data: bytes, maybe_gbk: bool) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    if maybe_gbk and encoding == "utf-8":
        try:
            return data.decode("gb18030")
        except UnicodeDecodeError:
            pass
    raise UserError(f"{path}:{line}: is not {encoding.upper()} text; save the file as UTF-8")


def encoding_of(data: bytes) -> str:
    """Going by a file's first bytes."""
    for marks, encoding in _BY_MARK:
        if data.startswith(marks):
            return encoding
    # Unmarked UTF-16 shows in the zero half of its first character, which is ASCII.
    if len(data) > 1 and 0 in data[:2]:
        return "utf-16-le" if data[1] == 0 else "utf-16-be"
    return "utf-8"
