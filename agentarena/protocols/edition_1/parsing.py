"""Edition 1's protocols, whose stored replies may still have their thinking in them."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from agentarena.core.commands import Command, Verb
from agentarena.core.game import Game, Position
from agentarena.core.messages import Message
from agentarena.core.referee import SeatRules
from agentarena.protocols.base import Briefing, Protocol
from agentarena.protocols.edition_1.thinking import split_thinking
from agentarena.protocols.plain import Plain
from agentarena.protocols.repl import Repl, fenced_blocks
from agentarena.protocols.tags import Tags

_TAGGED = re.compile(
    r"<(?:uci_move|answer)>([^<]*+)</(?:uci_move|answer)>"
    r"|\\boxed\{(?:\\[a-z]{1,12}\{)?([^{}]*+)\}",
    re.IGNORECASE,
)
_LABEL = re.compile(r"(?<![a-z])move[*_ ]{0,4}:[*_\s]{0,20}(?=([^\n]{1,80}))", re.IGNORECASE)
# What comes before a label, or a bare square, that is not the reply's own move.
_ANOTHERS_LABEL = re.compile(r"(candidate|alternative|opponent\S{0,2}|last|previous)\W+$", re.I)
_PLACE = re.compile(r"\b(on|at|to|from|via|the|squares?|covers|defends|attacks)\W{1,3}$", re.I)
_LOOK_BACK = 20
_SQUARE_LENGTH = 2


class _FirstProtocol(Protocol):
    def __init__(
        self, briefing: Briefing, game: Game, seat: SeatRules, _: Mapping[str, str], edition: int
    ) -> None:
        # The edition's templates are gone, and a user's own may need them. Today's stand in, under
        # a wording that no record has, so that replay checks the stored messages by digest.
        super().__init__(briefing, game, seat, {}, edition)
        self.wording = ""

    def read(self, reply: Message, position: Position) -> tuple[Message, Command | None]:
        """Return the reply with its text as it came, and its command."""
        command = None if reply.refused else self.parse(reply.content)
        from_reasoning = False
        if not command and self.reads_reasoning and not reply.refused:
            from_reasoning = bool(command := self.parse(reply.reasoning or ""))
        return replace(reply, command_from_reasoning=from_reasoning, move_found=None), command


class FirstRepl(_FirstProtocol, Repl):
    pass


class FirstTags(_FirstProtocol, Tags):
    def parse(self, text: str) -> Command | None:
        return super().parse(split_thinking(text)[0])


class FirstPlain(_FirstProtocol, Plain):
    def _set_up(self, seat: SeatRules) -> None:
        super()._set_up(seat)
        written = self._game.written_move()
        # A slash rules out the pieces of a FEN.
        self._move = re.compile(
            rf"(?<![A-Za-z0-9/])(?:{written.pattern})(?![A-Za-z0-9/])", written.flags
        )

    def parse(self, text: str) -> Command | None:
        answer, _ = split_thinking(text)
        word = self._tagged(answer)
        if word is None:
            _, word = max(self._marked(answer), default=(0, None))
        if word is None:
            word = self._last_move(answer)
        if not word:
            return None
        if word.lower() == Verb.RESIGN:
            return Command(Verb.RESIGN)
        return Command(Verb.MOVE, (word,), any_notation=True)

    def _tagged(self, text: str) -> str | None:
        """A tag is the answer even if it holds no move: the rest of the text was passed over."""
        tags = _TAGGED.findall(text)
        if not tags:
            return None
        inside = "".join(tags[-1]).strip()
        found = self._move.search(inside)
        return found[0] if found else inside

    def _marked(self, text: str) -> Iterator[tuple[int, str | None]]:
        labels = (
            (label.start(), label[1])
            for label in _LABEL.finditer(text)
            if not _ANOTHERS_LABEL.search(_before(text, label.start()))
        )
        for place, marked in (*fenced_blocks(text), *labels):
            moves = (m[0] for m in self._move.finditer(marked) if not _is_a_place(marked, m))
            if move := next(moves, None):
                yield place, move

    def _last_move(self, text: str) -> str | None:
        move = place = None
        for found in self._move.finditer(text):
            if _is_a_place(text, found):
                place = found[0]
            else:
                move = found[0]
        return move or place


def _before(text: str, place: int) -> str:
    return text[max(0, place - _LOOK_BACK) : place]


def _is_a_place(text: str, found: re.Match[str]) -> bool:
    """In "the king on g8", g8 has the shape of a pawn's move, and is not one."""
    return len(found[0]) == _SQUARE_LENGTH and bool(_PLACE.search(_before(text, found.start())))
