"""The `plain` protocol: a move in free text."""

from functools import cached_property

from agentarena.core.commands import Command, Verb
from agentarena.core.errors import UserError
from agentarena.core.game import Position
from agentarena.core.messages import Message
from agentarena.core.referee import SeatRules
from agentarena.protocols.answers import AnswerReader
from agentarena.protocols.base import Protocol
from agentarena.protocols.editions import get_edition

ENDING_UNKNOWN = "ending_unknown"
"""The finish reason of a reply whose writer cannot say whether it was cut at the token limit."""


class Plain(Protocol):
    name = "plain"
    template_folders = ("common", "plain")
    main_template = "system"
    reads_reasoning = False

    def _set_up(self, seat: SeatRules) -> None:
        if seat.mode.has_tools and not seat.mode.pushes_state:
            raise UserError(f"mode {seat.mode.name} needs commands; set protocol: repl")

    @cached_property
    def _reader(self) -> AnswerReader:
        return AnswerReader(self._game, skips_comments=get_edition(self.edition).skips_comments)

    def parse(self, text: str) -> Command | None:
        return self._find(Message("assistant", text), Position(self._game.start_fen))[0]

    def write(self, command: Command) -> str:
        is_move = command.verb == Verb.MOVE and command.arguments
        return f"<answer>{command.arguments[0] if is_move else command.verb}</answer>"

    def _find(self, reply: Message, position: Position) -> tuple[Command | None, bool]:
        answer = self._reader.read(
            reply.content,
            position,
            is_cut=reply.truncated,
            may_be_cut=reply.finish_reason == ENDING_UNKNOWN,
        )
        if not answer.word:
            return None, False
        if answer.word == Verb.RESIGN:
            return Command(Verb.RESIGN), False
        return Command(Verb.MOVE, (answer.word,), any_notation=True), answer.is_guessed
