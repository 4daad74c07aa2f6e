"""The `tools` protocol: the commands of `repl`, as an API's native tool calls."""

import re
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
from agentarena.protocols.editions import get_edition
from agentarena.protocols.repl import Repl
from agentarena.protocols.tool_definitions import CALLS

# A server may leave more of gpt-oss's or Kimi's header in a call's name than the tool's own.
_NAME_IN_HEADER = re.compile(
    rf"(?:^|\|>|to=)\s*(?:functions\.)?({'|'.join(CALLS)})(?::\d+)?"
    r"(?: ?(?:commentary|analysis|json))*\s*(?:<\||$)",
    re.IGNORECASE,
)
_KIMI_ID = re.compile(r"(.+:)\d+")
_LONGEST_HEADER = 200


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
        self.not_run = self._templates.render("not_run", {})
        self.mends_calls = get_edition(self.edition).mends_calls

    def read(self, reply: Message, position: Position) -> tuple[Message, Command | None]:
        if self.mends_calls:
            reply = replace(reply, tool_calls=tuple(map(_with_bare_name, reply.tool_calls)))
        return super().read(reply, position)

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
        return _WithResults(self, self._narrate)

    def _find(self, reply: Message, position: Position) -> tuple[Command | None, bool]:
        return (_command(reply.tool_calls[0]) if reply.tool_calls else None), False


def _with_bare_name(call: ToolCall) -> ToolCall:
    found = _NAME_IN_HEADER.search(call.name[:_LONGEST_HEADER])
    return replace(call, name=found[1]) if found else call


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

    def __init__(self, tools: Tools, narrate: Narrator) -> None:
        super().__init__(narrate, tools.system, tools.images_sent, tools.images_dropped_together)
        self._not_run, self._keeps_kimis_form = tools.not_run, tools.mends_calls
        self._ids: set[str] = set()

    def add_reply(self, reply: Message) -> None:
        super().add_reply(replace(reply, tool_calls=tuple(map(self._named, reply.tool_calls))))

    def _named(self, call: ToolCall) -> ToolCall:
        """Some servers give no id, or the same each time, and then refuse that history."""
        number = len(self._ids)
        kimis = _KIMI_ID.fullmatch(call.id) if self._keeps_kimis_form else None
        while not call.id or call.id in self._ids:
            # Kimi imitates earlier ids, and Mistral takes only nine letters and digits.
            new_id = f"{kimis[1]}{number}" if kimis else f"call{number:05}"
            call, number = replace(call, id=new_id), number + 1
        self._ids.add(call.id)
        return call

    def _as_messages(self, news: Message) -> list[Message]:
        if not (calls := self._messages[-1].tool_calls):
            return [news]
        others = (Message("tool", self._not_run, call_id=call.id) for call in calls[1:])
        return [replace(news, role="tool", call_id=calls[0].id), *others]
