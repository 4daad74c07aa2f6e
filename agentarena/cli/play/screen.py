"""Shows a game to a person, with the help that stands in for a model's prompt.

It is told only the events that a model is told. A board is drawn only from an event's FEN, and
other notations are given only beside one, since `Nbd2` or `R+=8` says where a second piece is.
"""

from collections.abc import Sequence

from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from agentarena.cli.output import as_table
from agentarena.cli.play.board import Display, draw_board
from agentarena.cli.play.typed_commands import can_say
from agentarena.core import events
from agentarena.core.cases import Case
from agentarena.core.commands import Verb
from agentarena.core.game import DRAW, Board, Outcome
from agentarena.core.text import counted, one_line, printable
from agentarena.tasks.setup import TrialSetup

_TOOL_PROBLEMS = {
    "disabled": "is not available in this mode",
    "used_up": "has no uses left this turn",
    "empty": "needs at least one move",
}


class Screen:
    def __init__(self, console: Console, display: Display, setup: TrialSetup, side: str) -> None:
        self._console, self._display = console, display
        self._game, self._seat, self._side = setup.game, setup.seat, side
        self._opening = self._fen = ""
        self._last_move = ""
        self._undrawn: events.State | None = None

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    def show(self, event: events.Event) -> None:
        match event:
            case events.Opened(fen=fen):
                self._opening = self._fen = fen
                is_ours = self._game.board(fen).turn == self._side
                self._draw(fen, event.legal_moves if is_ours else None)
            case events.Moved(ply=ply, state=state):
                self._played("You", ply, state)
                totals = ", ".join(f"{held.side} {held.total:g}" for held in event.material)
                self.say(f"Material: {totals}", "dim")
                if event.repeated:
                    self.say("This position has now occurred twice.", "yellow")
            case events.OpponentMoved(ply=ply, state=state):
                self._played(ply.side.capitalize(), ply, state)
            case events.MoveRefused() | events.UnknownCommand():
                limit = counted(self._seat.budgets.max_invalid_actions_per_turn, "invalid attempt")
                self.say("That is no legal move here, or it fits more than one.", "red")
                self.say(f"The game is forfeited at {limit} in one turn.", "red")
            case events.Simulated():
                self._simulated(event)
            case events.BoardShown(fen=fen):
                self._draw(fen)
            case events.LegalMovesShown(legal_moves=moves):
                board = self._pushed_board(self._fen)
                # A mark of check or mate would give the answer away.
                names = (" ".join(n.rstrip("+#") for n in self._names(board, m)) for m in moves)
                self._console.print(Columns([Text(name) for name in names], padding=(0, 3)))
            case events.HistoryShown(history=history):
                self._history(history)
            case events.ToolRefused(tool=tool, problem=problem):
                self.say(f"{tool} {_TOOL_PROBLEMS[problem]}.", "yellow")
            case events.ThoughtNoted():
                self.say("Noted.")
            case events.DrawDeclined():
                self.say("There are no draws by agreement.")
            case events.GameOver(outcome=outcome):
                self.draw_latest(with_moves=False)
                style = "bold green" if outcome.winner == self._side else "bold red"
                self.say(f"The game is over: {_result(outcome)}.", style)

    def draw_latest(self, *, with_moves: bool = True) -> None:
        """Put off until the person is to move, so that a move and its reply share one board."""
        if state := self._undrawn:
            self._draw(state.fen, state.legal_moves if with_moves else None)
        self._undrawn = None

    def _draw(self, fen: str, legal_moves: Sequence[str] | None = None) -> None:
        turned = self._side != self._game.sides[0]
        board = self._game.board(fen)
        drawing = draw_board(board, self._display, turned=turned, last_move=self._last_move)
        self._console.print(Text.assemble("\n", drawing, "\n\n", (fen, "dim")), soft_wrap=True)
        if legal_moves:
            self.say(f"Legal moves: {' '.join(legal_moves)}", "dim")

    def _played(self, who: str, ply: events.Ply, state: events.State | None) -> None:
        self.say(f"{who} played {self._describe(self._pushed_board(self._fen), ply)}")
        self._last_move, self._undrawn = ply.move, state
        if state:
            self._fen = state.fen

    def _simulated(self, event: events.Simulated) -> None:
        board = self._pushed_board(self._fen)
        for number, step in enumerate(event.plies, 1):
            self.say(f"{number:>3}. {step.ply.side} {self._describe(board, step.ply)}")
            board = self._game.board(step.fen)
        if board and event.plies:
            turned, move = self._side != self._game.sides[0], event.plies[-1].ply.move
            drawing = draw_board(board, self._display, turned=turned, last_move=move)
            self._console.print(Text.assemble("\n", drawing, "\n"), soft_wrap=True)
        if stop := event.illegal:
            self.say(f"{one_line(stop.move)} is no legal move for {stop.side}.", "yellow")
            listed = f"{len(stop.legal_moves)} of {stop.legal_count}"
            self.say(f"Legal moves there ({listed}): {' '.join(stop.legal_moves)}", "dim")
        elif event.outcome:
            self.say(f"That would end the game: {_result(event.outcome)}.")
        elif event.cut_off:
            self.say(f"Only the first {counted(len(event.plies), 'ply')} could be tried.")
        self.say("That was a simulation; the game has not changed.", "italic")

    def _history(self, history: Sequence[tuple[str, str]]) -> None:
        board = self._pushed_board(self._opening)
        for number, (side, move) in enumerate(history, 1):
            self.say(f"{number:>3}. {side:<6} {'  '.join(self._names(board, move))}")
            if board:
                board.push(move)
        if not history:
            self.say("Nothing has been played so far.")

    def _pushed_board(self, fen: str) -> Board | None:
        return self._game.board(fen) if self._seat.mode.pushes_state else None

    def _names(self, board: Board | None, move: str) -> list[str]:
        return [move, *filter(self._display.can_show, board.spell(move).values() if board else ())]

    def _describe(self, board: Board | None, ply: events.Ply) -> str:
        facts = (
            ply.piece,
            ply.captured and f"takes {ply.captured}",
            ply.promotion and f"promotes to {ply.promotion}",
            "check" if ply.check else None,
        )
        return f"{'  '.join(self._names(board, ply.move))}  ({', '.join(filter(None, facts))})"


def _result(outcome: Outcome) -> str:
    winner = {None: "no winner", DRAW: "a draw"}.get(outcome.winner, f"{outcome.winner} wins")
    return f"{winner} ({outcome.reason.replace('_', ' ')})"


def case_name(case: Case, display: Display) -> str:
    title = one_line(case.title or "", 80)
    return one_line(case.id) + (f" ({title})" if title and display.can_show(title) else "")


def introduction(setup: TrialSetup, case: Case, display: Display) -> str:
    mode, task = setup.seat.mode, setup.task
    goal = [f"You play {setup.side(case)}.", *task.goal(setup.game, mode).splitlines()]
    if not mode.pushes_state:
        goal.append(f"The board is not shown again{' unless you ask' if mode.has_tools else ''}.")
    # A title may describe the position, or the way to win it.
    named = f": {case_name(case, display)}" if mode.pushes_state else ""
    return (
        f"{setup.game.name.capitalize()} {task.name}, {mode.name}{named}\n"
        f"{' '.join(goal)}\n"
        f"Type a move, such as {_example(setup, display)}, or help."
    )


def command_help(setup: TrialSetup, display: Display) -> str:
    budgets, has_tools = setup.seat.budgets, setup.seat.mode.has_tools
    commands = [
        (Verb.MOVE, "MOVE", f"Play it: {_example(setup, display)}"),
        (
            has_tools and Verb.SIMULATE,
            "simulate MOVE...",
            f"Try up to {counted(budgets.max_simulate_steps, 'ply')}, yours first "
            f"({budgets.max_simulate_per_turn} a turn)",
        ),
        (
            has_tools and Verb.VIEW_BOARD,
            "board",
            f"Show the board ({budgets.max_view_board_per_turn} a turn)",
        ),
        (has_tools and Verb.LEGAL_MOVES, "moves", "List your legal moves"),
        (Verb.HISTORY, "history", "List the moves played so far"),
        (Verb.RESIGN, "resign, quit", "Give up"),
    ]
    rows = [row for verb, *row in commands if verb and can_say(setup.protocol, verb)]
    table = as_table(rows[0], [*rows[1:], ["rules, help", "These cost nothing"]])
    limits = (
        f"You forfeit at {counted(budgets.max_invalid_actions_per_turn, 'invalid attempt')} in a "
        f"turn. After {counted(budgets.max_actions_per_turn, 'command')} in a turn, you must move."
    )
    if setup.task.outcome_at_cap:
        limits += f" The game stops at {counted(budgets.max_turns, 'ply')}."
    if display.has_colour:
        limits += "\nFor letters in place of symbols, start again with --ascii."
    return f"{table}\n\n{limits}"


def _example(setup: TrialSetup, display: Display) -> str:
    game = setup.game
    move = game.example_line[0]
    spellings = filter(display.can_show, game.board(game.start_fen).spell(move).values())
    return " or ".join([move, *spellings])
