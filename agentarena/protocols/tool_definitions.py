"""The commands as tools, for the `tools` protocol and for MCP clients alike."""

import re
from typing import Any, ClassVar

from msgspec import Struct, to_builtins
from pydantic import BaseModel, ConfigDict, Field

from agentarena.core.commands import Command, Verb

# In a reply, these would end the word, the line or the fence, and start another command.
_SEPARATORS = re.compile(r"[\s`]+")


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""

    def as_chat(self) -> dict[str, Any]:
        """Return the tool in the form of Chat Completions."""
        return {"type": "function", "function": to_builtins(self)}


class Call(BaseModel):
    """The arguments of a call. A subclass's docstring is what the agent reads."""

    model_config = ConfigDict(extra="forbid")

    tool: ClassVar[str]

    def command(self) -> Command:
        return Command(self.tool)

    @classmethod
    def definition(cls) -> Tool:
        """Return the tool. Its schema holds nothing that a new version of pydantic could change."""
        schema = cls.model_json_schema()
        properties = {
            name: {key: field[key] for key in ("type", "items", "description") if key in field}
            for name, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        return Tool(str(cls.tool), " ".join(schema["description"].split()), parameters)


class Move(Call):
    """Play a move, and get the opponent's reply. An illegal or malformed one counts against you."""

    tool = Verb.MOVE
    move: str = Field(description="One move in coordinates, written as the rules say.")

    def command(self) -> Command:
        return Command(self.tool, (_one_word(self.move),))


class Simulate(Call):
    """Try a line without changing the game. Its uses in a turn are limited."""

    tool = Verb.SIMULATE
    moves: list[str] = Field(description="Both sides' moves in order, yours first, one an item.")

    def command(self) -> Command:
        return Command(self.tool, tuple(map(_one_word, self.moves)))


class ViewBoard(Call):
    """Show the position as it stands now. Its uses in a turn are limited."""

    tool = Verb.VIEW_BOARD


class LegalMoves(Call):
    """List your legal moves. It counts as a command."""

    tool = Verb.LEGAL_MOVES


class History(Call):
    """List the moves played so far. It counts as a command."""

    tool = Verb.HISTORY


class Think(Call):
    """Note a thought in the game's record. It counts as a command."""

    tool = Verb.THINK
    text: str

    def command(self) -> Command:
        return Command(self.tool, tuple(_SEPARATORS.sub(" ", self.text).split()))


class Resign(Call):
    """Give up the game. It is scored as a loss."""

    tool = Verb.RESIGN


CALLS: dict[str, type[Call]] = {
    call.tool: call for call in (Move, Simulate, ViewBoard, LegalMoves, History, Think, Resign)
}


def _one_word(text: str) -> str:
    return _SEPARATORS.sub("_", text.strip())
