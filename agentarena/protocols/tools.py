"""The `tools` protocol: the commands of `repl`, as an API's native tool calls."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from agentarena.core.cases import LeadIn
from agentarena.core.commands import Command, Verb
from agentarena.core.game import Position
from agentarena.core.messages import Message, ToolCall
from agentarena.core.referee import SeatRules
from agentarena.protocols.base import Protocol
from agentarena.protocols.conversation import Conversation, Narrator
from agentarena.protocols.repl import Repl
from agentarena.protocols.tool_definitions import CALLS


class Tools(Protocol):
    name = "tools"
    template_folders = (*Repl.template_folders, "tools")
    main_template = "system"
    has_commands = True
    has_native_tools = True
    reads_reasoning = False

    def _set_up(self, seat: SeatRules) -> None:
        offered = Verb.MOVE, *seat.queries, Verb.HISTORY, Verb.RESIGN
        self.tools = tuple(CALLS[verb].definition() for verb in offered)
        self._not_run = self._templates.render("not_run", {})

    def parse(self, text: str) -> Command | None:
        """Text holds no command: a call that a server has left in the text is not run."""
        return None

    def write(self, command: Command) -> str:
        return self.reply_with(command).whole_text

    def reply_with(self, command: Command) -> Message:
        verb, words = str(command.verb), command.arguments
        fields = CALLS[verb].model_fields if verb in CALLS else {}
        given = {
            key: " ".join(words) if f.annotation is str else words for key, f in fields.items()
        }
        call = ToolCall("", verb, msgspec.json.encode(given).decode())
        return Message("assistant", "", tool_calls=(call,))

    def is_well_formed(self, reply: Message) -> bool:
        return len(reply.tool_calls) == 1 and super().is_well_formed(reply)

    def start_conversation(self, lead_in: LeadIn | None) -> Conversation:
        return _WithResults(self._narrate, self.system, self.images_sent, self._not_run)

    def _find(self, reply: Message, position: Position) -> tuple[Command | None, bool]:
        return (_command(reply.tool_calls[0]) if reply.tool_calls else None), False


def _command(call: ToolCall) -> Command:
    """Return a call's command. With broken arguments it has none, as if none had been typed."""
    verb = call.name.lower() if call.name.lower() in CALLS else call.name
    if kind := CALLS.get(verb):
        given = call.read_arguments() or {}
        with suppress(ValidationError):
            words = kind(**{key: given.get(key) for key in kind.model_fields}).command().arguments
            return Command(verb, tuple(map(str.lower, words)) if verb == Verb.MOVE else words)
    return Command(verb)


class _WithResults(Conversation):
    """Gives every call an id of its own, and a result."""

    def __init__(
        self, narrate: Narrator, system: Callable[[], str], images_sent: int | None, not_run: str
    ) -> None:
        super().__init__(narrate, system, images_sent)
        self._not_run = not_run
        self._ids: set[str] = set()

    def add_reply(self, reply: Message) -> None:
        super().add_reply(replace(reply, tool_calls=tuple(map(self._named, reply.tool_calls))))

    def _named(self, call: ToolCall) -> ToolCall:
        """Some servers give no id, or the same each time, and then refuse that history."""
        number = len(self._ids)
        while not call.id or call.id in self._ids:
            # Mistral takes only nine letters and digits.
            call, number = replace(call, id=f"call{number:05}"), number + 1
        self._ids.add(call.id)
        return call

    def _as_messages(self, news: Message) -> list[Message]:
        if not (calls := self._messages[-1].tool_calls):
            return [news]
        others = (Message("tool", self._not_run, call_id=call.id) for call in calls[1:])
        return [replace(news, role="tool", call_id=calls[0].id), *others]
