"""Tells the format of a user's text by how it begins."""

import re
from pathlib import Path

from agentarena.core.errors import UserError

_HEAD = 1 << 16
_PGN_TAG = re.compile(r'^[ \t]*\[\s*[A-Za-z][\w-]*[ \t]*["“]', re.MULTILINE)
# Loose enough that JSON with a slip in it is still told to be JSON.
_JSON = re.compile(r"""\s*(?:\{\s*(?:["'“}]|\w+\s*:|$)|\[\s*(?:[\[\]{"'“]|\d+\s*(?:,|$)|$))""")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_NOT_READ = {
    "DhtmlXQ": re.compile(r"\[DhtmlXQ\w*\]", re.IGNORECASE),
    "WXF": re.compile(r"^\s?(?:FORMAT[ \t]+WXF|START\{)", re.MULTILINE),
    "CCBridge's XML": re.compile("<ChineseChessRecord"),
}


def is_pgn(text: str) -> bool:
    """Say whether any line starts with a tag."""
    return bool(_PGN_TAG.search(text))


def opens_json(line: str) -> bool:
    """Say whether a line starts JSON, and not a tag, a comment or a title in brackets."""
    return bool(_JSON.match(line))


def readable(path: Path, text: str) -> str:
    """Return the text without the fence that a chat puts around it.

    Raises `UserError`, with the format's name, if the text is in one that is not read.
    """
    head = text[:_HEAD]
    for name, pattern in _NOT_READ.items():
        if pattern.search(head) and not is_pgn(head):
            raise UserError(f"{path}: is {name}, a format that is not read; save its games as PGN")
    return _FENCE.sub("", text) if head.lstrip().startswith("```") else text
