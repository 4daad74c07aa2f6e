"""The state machine that enforces modes and budgets. It has no I/O, clock or randomness."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from agentarena.core import events
from agentarena.core.commands import Command, Verb
from agentarena.core.digest import digests_after
from agentarena.core.errors import EngineError
from agentarena.core.events import Event, IllegalPly, Material, Ply, Simulated, SimulatedPly
from agentarena.core.game import Board, Game, Outcome, Position, double_move
from agentarena.core.modes import Budgets, Mode
from agentarena.core.results import Reason

QUERIES = (Verb.SIMULATE, Verb.VIEW_BOARD, Verb.LEGAL_MOVES)
"""The commands that only some modes allow."""

_ALLOWED_PAST_ACTION_LIMIT = (Verb.MOVE, Verb.RESIGN, Verb.ACCEPT_DRAW)
_LISTED_AFTER_ILLEGAL_PLY = 15
_LONGEST_ECHO = 40

StopRule = Callable[[Sequence[str], Outcome | None], Outcome | None]
"""A task's ruling after each ply, given the moves so far and the result by the game's rules."""


@dataclass(frozen=True)
class SeatRules:
    """The rules under which an agent plays a side. A side without a seat just supplies moves."""

    mode: Mode
    budgets: Budgets
    show_legal_moves: bool = True
    """Whether the state that its mode pushes includes them."""
    retries: int | None = None
    """In a match: how many replies in a turn may be invalid or hold no command."""
    shuffle_seed: int | None = None
    board_as: str = "text"
    """How a board is shown: as `text`, as an `image`, or as `none`."""
    show_fen: bool = True
    images_sent: int | None = None

    @property
    def has_usual_board(self) -> bool:
        return self.board_as == "text" and self.show_fen

    @property
    def lists_on_request(self) -> bool:
        """Whether the agent may ask for legal moves: not if no other text tells the position."""
        return self.show_legal_moves or self.show_fen or self.board_as == "text"

    @property
    def queries(self) -> tuple[Verb, ...]:
        """Return the commands that it has for looking at a position."""
        allowed = {
            Verb.SIMULATE: self.budgets.max_simulate_per_turn,
            Verb.VIEW_BOARD: self.budgets.max_view_board_per_turn,
            Verb.LEGAL_MOVES: self.lists_on_request,
        }
        return tuple(verb for verb in allowed if allowed[verb] and self.mode.has_tools)

    def legal_moves(self, board: Board) -> tuple[str, ...]:
        """Return the legal moves as shown. A shuffle depends on the seed and position alone."""
        if self.shuffle_seed is None:
            return tuple(board.legal_moves())
        return tuple(sorted(board.legal_moves(), key=digests_after(self.shuffle_seed, board.fen())))


@dataclass
class _TurnCounts:
    replies: int = 0
    actions: int = 0
    invalid: int = 0
    silent: int = 0
    silent_in_a_row: int = 0
    tool_uses: Counter[str] = field(default_factory=Counter)


class Referee:
    def __init__(
        self, game: Game, fen: str, seats: Mapping[str, SeatRules], stop_rule: StopRule
    ) -> None:
        self._game = game
        self._fen = fen
        self._board = game.board(fen)
        self._seats = seats
        self._stop_rule = stop_rule
        self._counts = _TurnCounts()
        self._sides_played: list[str] = []
        self._moves: list[str] = []
        self.outcome = self._board.outcome()
        self.opening: tuple[Event, ...] = tuple(
            events.Opened(side, self._board.fen(), self._pushed_moves(side)) for side in seats
        )

    @property
    def waiting_for(self) -> str | None:
        """The side whose input comes next, or None once the game is over."""
        return None if self.outcome else self._board.turn

    @property
    def position(self) -> Position:
        return Position(self._fen, tuple(self._moves))

    def submit(self, command: Command | None) -> list[Event]:
        """Take the command in one reply of the seated side to move; None if it held none."""
        side = self._expect(seated=True)
        budgets, counts = self._seats[side].budgets, self._counts
        counts.replies += 1
        if command is None:
            counts.silent += 1
            counts.silent_in_a_row += 1
            told: list[Event] = [events.NoCommand(side)]
        elif (
            counts.actions >= budgets.max_actions_per_turn
            and command.verb not in _ALLOWED_PAST_ACTION_LIMIT
        ):
            return self._lose(side, Reason.FORFEIT_ACTIONS)
        else:
            counts.silent_in_a_row = 0
            counts.actions += 1
            told = self._carry_out(side, command)

        turn_is_open = counts is self._counts and not self.outcome
        if turn_is_open and (reason := self._broken_budget(self._seats[side])):
            told += self._lose(side, reason)
        return told

    def play(self, move: str) -> list[Event]:
        """Take the move of a side that has no seat."""
        side = self._expect(seated=False)
        legal = self._board.find_move(move)
        if legal is None:
            raise EngineError(f"{side}'s move {move!r} is illegal in {self._board.fen()}")
        return self._advance(legal)

    def forfeit(self, reason: Reason) -> list[Event]:
        """End the game as a loss for the seated side to move."""
        return self._lose(self._expect(seated=True), reason)

    def _expect(self, *, seated: bool) -> str:
        side = self.waiting_for
        if side is None or (side in self._seats) != seated:
            raise RuntimeError("the referee is not waiting for this kind of input")
        return side

    def _broken_budget(self, seat: SeatRules) -> Reason | None:
        budgets = seat.budgets
        if seat.retries is not None and self._counts.silent + self._counts.invalid > seat.retries:
            return Reason.RESIGNATION_BY_RETRIES
        if self._counts.silent_in_a_row >= budgets.max_no_command_per_turn:
            return Reason.FORFEIT_NO_COMMAND
        if self._counts.invalid >= budgets.max_invalid_actions_per_turn:
            return Reason.FORFEIT_INVALID
        if self._counts.replies >= budgets.max_replies_per_turn:
            return Reason.FORFEIT_REPLIES
        return None

    def _carry_out(self, side: str, command: Command) -> list[Event]:
        match command.verb:
            case Verb.MOVE:
                return self._try_move(side, command)
            case Verb.RESIGN:
                return self._lose(side, Reason.RESIGNATION)
            case tool if tool in QUERIES:
                return [self._use_tool(side, command)]
            case Verb.HISTORY:
                history = tuple(zip(self._sides_played, self._moves, strict=True))
                return [events.HistoryShown(side, history)]
            case Verb.THINK:
                return [events.ThoughtNoted(side)]
            case Verb.OFFER_DRAW | Verb.ACCEPT_DRAW:
                return [events.DrawDeclined(side)]
            case unknown:
                self._counts.invalid += 1
                return [events.UnknownCommand(side, _echo(unknown))]

    def _try_move(self, side: str, command: Command) -> list[Event]:
        text, board = command.arguments[0] if command.arguments else "", self._board
        pattern = self._game.written_move() if command.any_notation else self._game.move_pattern
        move = board.read_move(text) if command.any_notation else board.find_move(text)
        if move and (move == text or not command.as_listed):
            return self._advance(move)
        self._counts.invalid += 1
        return [
            events.MoveRefused(
                side,
                _echo(text),
                "illegal" if pattern.fullmatch(text) else "malformed",
                self._pushed_moves(side),
            )
        ]

    def _use_tool(self, side: str, command: Command) -> Event:
        seat, tool = self._seats[side], str(command.verb)
        if not seat.mode.has_tools or (tool == Verb.LEGAL_MOVES and not seat.lists_on_request):
            return events.ToolRefused(side, tool, "disabled")
        if tool == Verb.LEGAL_MOVES:
            return events.LegalMovesShown(side, seat.legal_moves(self._board))

        budgets, viewing = seat.budgets, tool == Verb.VIEW_BOARD
        allowance = budgets.max_view_board_per_turn if viewing else budgets.max_simulate_per_turn
        self._counts.tool_uses[tool] += 1
        if self._counts.tool_uses[tool] > allowance:
            return events.ToolRefused(side, tool, "used_up")
        if viewing:
            return events.BoardShown(side, self._board.fen(), len(self._moves))
        if not command.arguments:
            return events.ToolRefused(side, tool, "empty")
        most_listed = _LISTED_AFTER_ILLEGAL_PLY if seat.lists_on_request else 0
        return _simulate(self._board, command.arguments, budgets.max_simulate_steps, most_listed)

    def _advance(self, move: str) -> list[Event]:
        board = self._board
        ply = _play(board, move)
        if board.turn == ply.side and not board.outcome():
            raise double_move(board, move)
        self._moves.append(move)
        self._sides_played.append(ply.side)
        self._counts = _TurnCounts()

        told: list[Event] = []
        for side, seat in self._seats.items():
            pushes = seat.mode.pushes_state
            state = events.State(board.fen(), self._pushed_moves(side)) if pushes else None
            if side == ply.side:
                material = _material(self._game, board)
                told.append(events.Moved(side, ply, material, board.occurrences() == 2, state))
            else:
                told.append(events.OpponentMoved(side, ply, state))
        if outcome := self._stop_rule(self._moves, board.outcome()):
            told += self._end(outcome)
        return told

    def _pushed_moves(self, side: str) -> tuple[str, ...] | None:
        seat = self._seats[side]
        is_pushed = seat.mode.pushes_state and seat.show_legal_moves
        return seat.legal_moves(self._board) if is_pushed else None

    def _lose(self, side: str, reason: Reason) -> list[Event]:
        return self._end(Outcome(self._game.opponent(side), reason))

    def _end(self, outcome: Outcome) -> list[Event]:
        self.outcome = outcome
        return [events.GameOver(side, outcome) for side in self._seats]


def _echo(word: str) -> str:
    """An agent's own word, short enough to quote back."""
    return word if len(word) <= _LONGEST_ECHO else f"{word[:_LONGEST_ECHO]}..."


def _play(board: Board, move: str) -> Ply:
    """Push a legal move, and say what it did."""
    side, effect = board.turn, board.effect(move)
    board.push(move)
    return Ply(side, move, effect.piece, board.is_check(), effect.captured, effect.promotion)


def _material(game: Game, board: Board) -> tuple[Material, ...]:
    values = game.piece_values
    counts = {side: dict.fromkeys(values, 0) for side in game.sides}
    for piece in board.pieces():
        if piece.kind in values:
            counts[piece.side][piece.kind] += 1
    return tuple(
        Material(side, held, float(sum(values[kind] * count for kind, count in held.items())))
        for side, held in counts.items()
    )


def _simulate(board: Board, line: Sequence[str], max_plies: int, most_listed: int) -> Simulated:
    """Try a line on the real board, so that its repetitions count, and take it back."""
    reader = board.turn
    plies: list[SimulatedPly] = []
    illegal = outcome = None
    for text in line[:max_plies]:
        move = board.find_move(text)
        if move is None:
            legal = board.legal_moves()
            listed = tuple(legal[:most_listed])
            illegal = IllegalPly(board.turn, _echo(text), listed, len(legal))
            break
        ply = _play(board, move)
        plies.append(SimulatedPly(ply, board.fen(), len(board.legal_moves())))
        if outcome := board.outcome():
            break
    for _ in plies:
        board.pop()
    return Simulated(reader, tuple(plies), illegal, outcome, cut_off=len(line) > max_plies)
