"""What every protocol provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from agentarena.core.cases import LeadIn
from agentarena.core.commands import Command, Verb
from agentarena.core.digest import digest
from agentarena.core.errors import UserError
from agentarena.core.events import Event, GameOver, event_name
from agentarena.core.game import Game, Position
from agentarena.core.messages import Message
from agentarena.core.referee import SeatRules
from agentarena.core.registry import COMMAND_PROTOCOL, PROTOCOLS, resolve
from agentarena.core.settings import NEWEST_EDITION
from agentarena.core.text import counted
from agentarena.protocols.conversation import Conversation
from agentarena.protocols.editions import get_edition
from agentarena.protocols.positions import position_functions
from agentarena.protocols.templating import Templates, built_in_templates
from agentarena.protocols.thinking import split_thinking
from agentarena.protocols.tool_definitions import Tool

_IMAGES_LEFT_BY_A_CUT = 3
_EVENT_FIELDS = {
    event_name(kind): (*kind.__struct_fields__, "game_goes_on") for kind in get_args(Event)
}


class Briefing(Struct, frozen=True):
    """What a task has the prompts say of it."""

    task: str
    goal: str
    has_turn_cap: bool
    is_over_mcp: bool = False
    """Whether the agent's commands come as MCP calls, however they are stored."""


class Protocol(ABC):
    """One game, mode and set of budgets, put into words. It holds no state of a trial."""

    name: ClassVar[str]
    main_template: ClassVar[str]
    """The template that `model.template` replaces when it names a single file."""
    reads_reasoning: ClassVar[bool]
    """Whether a reply with no command has its reasoning read instead."""
    keeps_history: ClassVar[bool] = True
    """Whether the agent is sent the conversation, or the latest message and no system message."""
    has_commands: ClassVar[bool] = False
    """Whether an agent can query and simulate, and not only move or resign."""
    is_published: ClassVar[bool] = False
    """Whether the messages are a published benchmark's, and so are sent exactly as they stand."""
    is_slow: ClassVar[bool] = False
    """Whether putting events into words takes long enough to hold up other trials' calls."""
    template_folders: ClassVar[tuple[str, ...]]
    """The folders under `templates` that hold the protocol's wording."""
    shows_position: bool = True
    """False where a user's template is seen to leave the position out."""
    has_native_tools: ClassVar[bool] = False
    """Whether commands are an API's tool calls, and not text."""
    tools: Sequence[Tool] = ()
    """What such an API is offered."""
    images_sent: int | None = None
    """The most board images that a call carries, if boards are images."""
    images_dropped_together = 1
    """How many of the oldest images go at once when a call would carry more."""

    def __init__(
        self,
        briefing: Briefing,
        game: Game,
        seat: SeatRules,
        overrides: Mapping[str, str],
        edition: int,
    ) -> None:
        """Raises `UserError` for a mode that it cannot serve, or a faulty template."""
        self.edition = edition
        images = seat.images_sent or get_edition(edition).images
        self.images_sent = images if seat.board_as == "image" else None
        if get_edition(edition).drops_images_together:
            self.images_dropped_together = max(1, images + 1 - _IMAGES_LEFT_BY_A_CUT)
        is_reworded = briefing.is_over_mcp and get_edition(edition).words_mcp_calls
        self.speaks_of_tools = self.has_native_tools or is_reworded
        self.queries = seat.queries
        self._game = game
        # Plain data only: through the game itself, a template could read a case's solution.
        about_game = {
            "name": game.name,
            "rules": game.rules,
            "example_line": game.example_line,
            "piece_values": dict(game.piece_values),
        }
        traits = {
            "has_captures": game.has_captures,
            "has_checks": game.has_checks,
            "has_repetitions": game.has_repetitions,
        }
        shared = {
            "game": about_game,
            **traits,
            **asdict(briefing),
            "mode": seat.mode,
            "budgets": seat.budgets,
            "show_legal_moves": seat.show_legal_moves,
            "board_as": seat.board_as,
            "show_fen": seat.show_fen,
            "images_sent": images,
            "queries": tuple(map(str, seat.queries)),
            "has_native_tools": self.speaks_of_tools,
            "retries": seat.retries,
            "counted": counted,
            "times": _times,
            **position_functions(game, seat.board_as),
        }
        built_in = self.built_in = built_in_templates(self._folders(seat))
        self._templates = Templates(
            built_in, overrides, shared, self._variables(seat), tidy=self.keeps_history
        )
        words: list[object] = [
            self._templates.sources,
            about_game,
            game.board(game.start_fen).draw(),
        ]
        if "goal" in built_in:
            words += [briefing.goal, traits]
        self._set_up(seat)
        if not seat.has_usual_board:
            words += [seat.board_as, seat.show_fen, seat.lists_on_request, self.images_sent]
        if is_reworded and not self.has_native_tools:
            words.append("mcp")
        words += self.tools
        self.wording = digest(words)
        """Changes whenever the same events could read differently."""

    def read(self, reply: Message, position: Position) -> tuple[Message, Command | None]:
        """Return a reply as a record keeps it, and its command. Reading that again gives the same.

        Every reply passes through here, whoever wrote it, and has its thinking split off.
        """
        answer, thinking = split_thinking(reply.content)
        reasoning = "\n".join(filter(None, (reply.reasoning, thinking))) or None
        reply = replace(reply, content=answer, reasoning=reasoning)
        command, is_guessed = (None, False) if reply.refused else self._find(reply, position)
        from_reasoning = False
        if not command and self.reads_reasoning and not reply.refused:
            command = self.parse(reply.reasoning or "")
            from_reasoning = command is not None
        found = None
        if command and command.verb == Verb.MOVE:
            found = "guessed" if is_guessed else "marked"
        return replace(reply, command_from_reasoning=from_reasoning, move_found=found), command

    @abstractmethod
    def parse(self, text: str) -> Command | None:
        """Return the command in some text that holds no thinking, if it has one."""

    @abstractmethod
    def write(self, command: Command) -> str:
        """A reply that `parse` reads as this command."""

    def reply_with(self, command: Command) -> Message:
        """Return a reply that `read` reads as this command."""
        return Message("assistant", self.write(command))

    def write_with_reason(self, command: Command, reason: str) -> str:
        """Return a well-formed reply that gives a reason, and then this command."""
        return f"{reason}\n\n{self.write(command)}"

    def is_well_formed(self, reply: Message) -> bool:
        """Tell whether the command of a reply that `read` returned stands as the prompt asks."""
        return not (
            reply.truncated or reply.command_from_reasoning or reply.move_found == "guessed"
        )

    @property
    def may_send_reasoning(self) -> bool:
        """Whether a later call may need a reply's reasoning."""
        return self.has_native_tools or self.is_published

    def check_is_text(self, who: str) -> None:
        """Raise `UserError` if its messages are more than the text that `who` can take."""
        if self.has_native_tools:
            raise UserError(f"{who} takes text, and no tool calls; choose another protocol")
        if self.images_sent:
            raise UserError(f"{who} takes text, and no images; set observation.board to text")

    def check_is_for_mcp(self) -> None:
        """Raise `UserError` if its commands and messages cannot be an MCP server's."""
        if not self.has_commands or self.is_published:
            raise UserError(
                f"the tools are the commands of protocol {COMMAND_PROTOCOL}, not of {self.name}"
            )
        if self.images_sent:
            raise UserError("an MCP client is sent no images; set observation.board to text")

    def system(self) -> str:
        return self._templates.render("system", {})

    def require_dependencies(self) -> None:  # noqa: B027 (most need nothing from outside)
        """Raise `MissingDependencyError` if a package that words its messages is lacking."""

    def start_conversation(self, lead_in: LeadIn | None) -> Conversation:
        """Begin the conversation of a trial, given how its first position came about."""
        system = self.system if self.keeps_history else None
        return Conversation(self._narrate, system, self.images_sent, self.images_dropped_together)

    def _find(self, reply: Message, position: Position) -> tuple[Command | None, bool]:
        """Return the command in a reply's text, and whether it was only guessed from prose."""
        return self.parse(reply.content), False

    def _folders(self, seat: SeatRules) -> tuple[str, ...]:
        return self.template_folders

    def _set_up(self, seat: SeatRules) -> None:  # noqa: B027 (a protocol may need nothing)
        """Check the seat's mode, and prepare whatever depends on the game or the templates."""

    def _variables(self, seat: SeatRules) -> Mapping[str, Sequence[str]]:
        """What each template may use, beyond what all may."""
        return _EVENT_FIELDS

    def _narrate(self, events: Sequence[Event]) -> str:
        goes_on = [not isinstance(following, GameOver) for following in (*events[1:], events[-1])]
        return "\n\n".join(
            self._templates.render(event_name(type(event)), asdict(event) | {"game_goes_on": more})
            for event, more in zip(events, goes_on, strict=True)
        )


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def protocol_class(name: str, edition: int = NEWEST_EDITION) -> type[Protocol]:
    classes = {**PROTOCOLS, **get_edition(edition).protocols}
    kind: type[Protocol] = resolve(classes, "protocol", name)
    return kind
