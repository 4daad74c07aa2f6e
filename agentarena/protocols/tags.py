"""The `tags` protocol of the Global Chess Challenge: a fresh prompt for each move."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from agentarena.core.cases import LeadIn
from agentarena.core.commands import Command, Verb
from agentarena.core.errors import UserError
from agentarena.core.events import Event, GameOver, Moved, Opened, OpponentMoved
from agentarena.core.game import Board, Game
from agentarena.core.messages import Message
from agentarena.core.referee import SeatRules
from agentarena.protocols.base import Protocol
from agentarena.protocols.conversation import Conversation
from agentarena.protocols.editions import get_edition

_LISTS = ("legal_moves_uci", "legal_moves_san", "move_history_uci", "move_history_san")
_DRAWINGS = ("board_utf", "board_ascii")
_LEGAL_MOVES = ("legal_moves", "first_legal_move")
_NO_REASON = "This agent gives no reasons."
_ELEMENT = re.compile(r"<(rationale|uci_move)>\s*+[^<\s][^<]*+</\1>")


def rationale(text: str, edition: int) -> str | None:
    """Return the reason that a stored reply gives for its move."""
    answer, _ = get_edition(edition).split_thinking(text)
    return _first_tagged(answer, "rationale") or None


def _first_tagged(answer: str, tag: str) -> str | None:
    start = None
    for found in re.finditer(f"<(/?){tag}>", answer, re.IGNORECASE):
        if not found[1]:
            start = found.end()
        elif start is not None:
            return answer[start : found.start()].strip()
    return None


class Tags(Protocol):
    name = "tags"
    template_folders = ("tags",)
    main_template = "prompt"
    reads_reasoning = False
    keeps_history = False

    def _folders(self, seat: SeatRules) -> tuple[str, ...]:
        # The usual prompt's source is part of what old folders remember, so it cannot change.
        return self.template_folders if seat.has_usual_board else ("tags_observed",)

    def _set_up(self, seat: SeatRules) -> None:
        if not seat.mode.pushes_state:
            raise UserError(
                f"mode {seat.mode.name} hides the board, and the tags protocol has no history "
                "from which to know it; set protocol: repl"
            )
        self._seat = seat
        used = self._templates.used_by(self.main_template)
        self._wanted = used.intersection(self._variables(seat)[self.main_template])
        self.shows_position = bool(self._wanted - {"side_to_move"})

    def parse(self, text: str) -> Command | None:
        word = _first_tagged(text, "uci_move")
        if word is None:
            return None
        if word.lower() == Verb.RESIGN:
            return Command(Verb.RESIGN)
        return Command(Verb.MOVE, (word.lower(),))

    def write(self, command: Command) -> str:
        is_move = command.verb == Verb.MOVE and command.arguments
        return f"<uci_move>{command.arguments[0] if is_move else command.verb}</uci_move>"

    def write_with_reason(self, command: Command, reason: str) -> str:
        return f"<rationale>{reason}</rationale>\n{self.write(command)}"

    def reply_with(self, command: Command) -> Message:
        if self.edition < 3:  # A folder of edition 2 must not mix replies with and without one.
            return super().reply_with(command)
        return Message("assistant", self.write_with_reason(command, _NO_REASON))

    def is_well_formed(self, reply: Message) -> bool:
        """Tell whether a reply is one rationale and one move, apart from its thinking."""
        answer, _ = get_edition(self.edition).split_thinking(reply.content)
        has_each_once = sorted(_ELEMENT.findall(answer)) == ["rationale", "uci_move"]
        return has_each_once and not _ELEMENT.sub("", answer).strip() and not reply.truncated

    def start_conversation(self, lead_in: LeadIn | None) -> Conversation:
        game = _GameSoFar(self._game, self._seat, lead_in or LeadIn(self._game.start_fen, ()))

        def narrate(events: Sequence[Event]) -> str | None:
            if isinstance(events[-1], GameOver):
                return None
            game.follow(events)
            variables = {name: game.variable(name) for name in self._wanted}
            return self._templates.render(self.main_template, variables)

        return Conversation(narrate, None, self.images_sent)

    def _variables(self, seat: SeatRules) -> Mapping[str, Sequence[str]]:
        names = ["FEN", "side_to_move", "last_move", "first_legal_move", *_LISTS]
        names += [f"{name}_list" for name in _LISTS]
        if seat.board_as == "text":
            names += [*_DRAWINGS, *self._game.template_variables(self._game.start_fen)]
        if not seat.show_legal_moves:
            names = [name for name in names if not name.startswith(_LEGAL_MOVES)]
        return {self.main_template: names}


class _GameSoFar:
    """What the events have told one agent. Moves are spelled only if a template asks for that."""

    def __init__(self, game: Game, seat: SeatRules, lead_in: LeadIn) -> None:
        self._game, self._seat = game, seat
        self._board = game.board(lead_in.fen)
        self._moves = list(self._board.play_line(lead_in.moves))
        # It follows behind, to the position before the latest move that was spelled.
        self._speller, self._speller_plies = game.board(lead_in.fen), 0
        self._spellings: dict[int, str] = {}

    def follow(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Opened):
                self._board = self._game.board(event.fen)
                if not self._moves:
                    self._speller = self._game.board(event.fen)
            elif isinstance(event, Moved | OpponentMoved):
                self._moves.append(event.ply.move)
                self._board.push(event.ply.move)

    def variable(self, name: str) -> Any:
        board = self._board
        match name:
            case "FEN":
                return board.fen()
            case "side_to_move":
                return board.turn.capitalize()
            case "last_move" if self._moves:
                mover = self._game.opponent(board.turn).capitalize()
                return f"{mover} played {self._spelling(len(self._moves) - 1)}"
            case "last_move":
                return "(start of game)"
            case "first_legal_move":
                return next(iter(self._seat.legal_moves(board)), "")
            case "legal_moves_uci_list":
                return list(self._seat.legal_moves(board))
            case "legal_moves_san_list":
                return [_spelled(board, move) for move in self._seat.legal_moves(board)]
            case "move_history_uci_list":
                return list(self._moves)
            case "move_history_san_list":
                return [self._spelling(ply) for ply in range(len(self._moves))]
            case "legal_moves_uci" | "legal_moves_san":
                return " ".join(self.variable(f"{name}_list"))
            case "move_history_uci" | "move_history_san":
                return " ".join(self.variable(f"{name}_list")) or "(no moves yet)"
            case _:
                return self._game.template_variables(board.fen()).get(name) or board.draw()

    def _spelling(self, ply: int) -> str:
        if ply not in self._spellings:
            for move in self._moves[self._speller_plies : ply]:
                self._speller.push(move)
            for _ in range(ply, self._speller_plies):
                self._speller.pop()
            self._speller_plies = ply
            self._spellings[ply] = _spelled(self._speller, self._moves[ply])
        return self._spellings[ply]


def _spelled(board: Board, move: str) -> str:
    """Return a move in SAN, or whatever stands in its place in another game."""
    return next(iter(board.spell(move).values()), move)
