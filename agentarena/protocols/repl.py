"""The `repl` protocol: one command a reply, in a fenced block."""

import re

from agentarena.core.commands import Command, Verb
from agentarena.protocols.base import Protocol

_FENCE = "```"
_OPENING = re.compile(r"```[^`\n]*+\n")

_VERBS = {verb.value: verb for verb in Verb} | {
    "sim": Verb.SIMULATE,
    "board": Verb.VIEW_BOARD,
    "view": Verb.VIEW_BOARD,
    "moves": Verb.LEGAL_MOVES,
    "get_legal_moves": Verb.LEGAL_MOVES,
    "get_history": Verb.HISTORY,
    "draw": Verb.OFFER_DRAW,
}


class Repl(Protocol):
    name = "repl"
    main_template = "system"

    def parse(self, text: str) -> Command | None:
        lines = (line.strip() for line in _last_block(text).splitlines())
        line = next((line for line in lines if line and not line.startswith("#")), "")
        words = line.removeprefix("$").split()
        if words and words[0].lower() == "chess":
            del words[0]
        if not words:
            return None
        verb, arguments = _VERBS.get(words[0].lower(), words[0]), words[1:]
        if verb == Verb.MOVE:
            arguments = [word.lower() for word in arguments[:1]]
        return Command(verb, tuple(arguments))

    def write(self, command: Command) -> str:
        return f"{_FENCE}bash\n{' '.join((command.verb, *command.arguments))}\n{_FENCE}"


def _last_block(text: str) -> str:
    """Scans once from left to right: one regex for the whole block would be quadratic."""
    start = end = cursor = 0
    while opening := _OPENING.search(text, cursor):
        closing = text.find(_FENCE, opening.end())
        if closing < 0:
            break
        start, end, cursor = opening.end(), closing, closing + len(_FENCE)
    return text[start:end]
