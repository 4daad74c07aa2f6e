"""Finds fenced blocks."""

import re
from collections.abc import Iterator

FENCE = "```"

_OPENING = re.compile(r"```[^`\n]*+\n")


def fenced_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and what it holds. One regex for a whole block would be quadratic."""
    cursor = 0
    while opening := _OPENING.search(text, cursor):
        closing = text.find(FENCE, opening.end())
        if closing < 0:
            return
        yield opening.start(), text[opening.end() : closing]
        cursor = closing + len(FENCE)
