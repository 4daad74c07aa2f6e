"""The `kit` protocol: the prompts of `tags`, with the parser of the challenge's starter kit."""

import re

from msgspec.structs import replace

from agentarena.core.commands import Command, Verb
from agentarena.core.game import Position
from agentarena.core.messages import Message
from agentarena.protocols.tags import Tags

_OPENING, _CLOSING = (re.compile(f"<{slash}uci_move>", re.IGNORECASE) for slash in ("", "/"))


class Kit(Tags):
    name = "kit"

    def read(self, reply: Message, position: Position) -> tuple[Message, Command | None]:
        """Read a reply as the kit does: thinking like any other text, and even a refusal."""
        command = self.parse(reply.content)
        found = "marked" if command else None
        return replace(reply, command_from_reasoning=False, move_found=found), command

    def parse(self, text: str) -> Command | None:
        """Return the first tagged text as a move. `resign` is no command here."""
        opening = _OPENING.search(text)
        closing = opening and _CLOSING.search(text, opening.end())
        if not (opening and closing):
            return None
        return Command(Verb.MOVE, (text[opening.end() : closing.start()].strip(),), as_listed=True)
