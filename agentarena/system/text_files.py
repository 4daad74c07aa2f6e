"""Turns a user's file into text, however it was saved. Every reader of such files starts here."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from io import IncrementalNewlineDecoder
from itertools import chain
from pathlib import Path

from agentarena.core.errors import UserError
from agentarena.system.packed_files import read_bytes

_WIDE = ("utf_16_le", "utf_16_be", "utf_32")
_CODE_PAGES = ("gb18030", "cp950", "cp1252")
# No encoding of ours has a character that goes on past one of these bytes at a multiple of four.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:....)*(?=[\0-/])|.*")


def read_text(path: Path, *, max_mb: int, code_pages: Sequence[str] = _CODE_PAGES) -> str:
    """Return a file's text. Raises `UserError` if it is too large, or is not text."""
    return decode(path, [read_bytes(path, max_mb)], code_pages)


def decode(path: Path, parts: Sequence[bytes], code_pages: Sequence[str] = _CODE_PAGES) -> str:
    """Return the text of parts that are each in UTF-8, or in one other encoding that they share."""
    others = b"".join(b"\n" * part.count(b"\n") if _is_utf_8(part) else part for part in parts)
    other = _encoding(path, others, code_pages)
    texts = (part.decode("utf_8" if _is_utf_8(part) else other) for part in parts)
    return "".join(_tidied(path, texts))


def stream_text(path: Path, chunks: Iterator[bytes]) -> Iterator[str]:
    """Yield the text of a file of any size in pieces. Its first chunks decide the encoding."""
    first, second = next(chunks, b""), next(chunks, b"")
    sample = _WHOLE_CHARACTERS.findall(first + second)[0] if second else first
    encoding = _encoding(path, sample, _CODE_PAGES)
    return _tidied(path, codecs.iterdecode(chain([first, second], chunks), encoding, "replace"))


def _is_utf_8(data: bytes) -> bool:
    return 0 not in data and data.decode(errors="ignore").encode() == data


def _encoding(path: Path, data: bytes, code_pages: Sequence[str]) -> str:
    """Return UTF-8 if the data is that, or else the one encoding that fits. Raises `UserError`."""
    if _is_utf_8(data):
        return "utf_8"
    from charset_normalizer import from_bytes  # Only a file that needs it pays for the import.

    allowed = ["utf_16", *(_WIDE if 0 in data else code_pages)]
    fitting = from_bytes(data, steps=1, chunk_size=1 << 20, threshold=0.1, cp_isolation=allowed)
    if len(fitting) != 1:  # Where several fit, the library's favourite is too often wrong.
        line = re.split("[\0\ufffd]", data.decode(errors="replace"))[0].count("\n") + 1
        cause = "is not text: it has a zero byte" if 0 in data else "is not UTF-8 text"
        raise UserError(f"{path}:{line}: {cause}; save the file as UTF-8")
    return fitting[0].encoding


def _tidied(path: Path, blocks: Iterable[str]) -> Iterator[str]:
    """Yield the blocks without byte order marks, and with every line ending as \\n."""
    newlines, line = IncrementalNewlineDecoder(None, translate=True), 1
    for block in blocks:
        text = newlines.decode(block.replace("\ufeff", ""))
        if "\0" in text:
            line += text.partition("\0")[0].count("\n")
            raise UserError(f"{path}:{line}: is not text, or is damaged: it has a zero byte")
        line += text.count("\n")
        yield text
    yield newlines.decode("", final=True)
