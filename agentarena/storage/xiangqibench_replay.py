"""Feeds the replies in a `xiangqibench` record to our referee.

Its wording is not ours, so its messages are compared only by the positions that they show.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentarena.core.commands import Command
from agentarena.core.events import Event, Simulated
from agentarena.core.game import DRAW, Board, Outcome
from agentarena.core.messages import Message
from agentarena.core.results import OpponentMove, Reason
from agentarena.protocols.base import Protocol
from agentarena.protocols.editions import get_edition
from agentarena.records.xiangqibench import (
    GAME,
    PROTOCOL,
    TASK,
    ConvertedRecord,
    ReferenceRecord,
    Response,
)
from agentarena.storage.mismatch import MismatchError, compare
from agentarena.tasks.setup import TrialSetup, built_in_setup
from agentarena.tasks.trial import Trial

_REPROMPT = "No command detected."
_NOT_THE_AGENT = "[environment:"
_SILENT_TO_THE_END = "[environment: no_command]"
_SHOWN_BOARD = re.compile(r"FEN: ((?:\w{1,9}/){9}\w{1,9})")


@dataclass
class _Exchange:
    """A reply, and the messages that answered it."""

    text: str
    feedback: list[str] = field(default_factory=list)
    shown: list[Message] = field(default_factory=list)
    """The feedback, with any system prompt and the notes that the format writes as replies."""

    @property
    def was_reprompted(self) -> bool:
        return bool(self.feedback) and self.feedback[0].startswith(_REPROMPT)


def replay_converted(converted: ConvertedRecord) -> tuple[Trial, list[str], list[Message]]:
    """Return the trial played again, any notes, and the messages with a reply for each event.

    The format leaves out empty replies and keeps the reasoning apart. Both are put back.
    """
    record, case = converted.original, converted.case
    if record.endgame.case is None:
        raise MismatchError("it does not hold its case")
    opening, *exchanges = _exchanges(record)
    setup, messages = _setup(record, exchanges), list(opening.shown)
    trial, board = setup.start(case), setup.game.board(case.fen)
    _check_boards(opening, {_placement(board.fen())}, "the opening message")
    responses = _responses(record)
    played = 0
    for number, exchange in enumerate(exchanges, start=1):
        if not trial.agent_to_reply:
            raise MismatchError(f"in replay the game is over before reply {number}")
        told = len(trial.events)
        had_command = exchange.text and not exchange.was_reprompted
        response = next(responses, Response()) if had_command else Response()
        trial.take(_reply(exchange, setup.protocol, response))
        messages += Message("assistant", exchange.text, response.thinking), *exchange.shown
        moves = trial.referee.position.moves
        compare("moves", record.moves[: len(moves)], list(moves))
        if not trial.is_over and not trial.agent_to_reply and len(record.moves) > len(moves):
            trial.take(OpponentMove(record.moves[len(moves)], "record"))
        moves = trial.referee.position.moves
        seen = set(_boards_seen(board, moves[played:], trial.events[told:]))
        _check_boards(exchange, seen, f"the answer to reply {number}")
        played = len(moves)
    return trial, _check_ending(record, trial, board), messages


def _exchanges(record: ReferenceRecord) -> list[_Exchange]:
    """Return the opening, then each reply, the empty ones that left no message included."""
    exchanges = [_Exchange("")]
    for message in record.per_player_messages.get(record.endgame.challenger, []):
        text = message.content or ""
        if message.role == "user":
            if text.startswith(_REPROMPT) and exchanges[-1].feedback:
                exchanges.append(_Exchange(""))
            exchanges[-1].feedback.append(text)
        elif message.role == "assistant":
            if text.startswith(_SILENT_TO_THE_END):
                exchanges.append(_Exchange(""))
            elif not text.startswith(_NOT_THE_AGENT):
                exchanges.append(_Exchange(text))
                continue
        if text:
            exchanges[-1].shown.append(
                Message("system" if message.role == "system" else "user", text)
            )
    return exchanges


def _setup(record: ReferenceRecord, exchanges: Sequence[_Exchange]) -> TrialSetup:
    budgets = record.config
    if record.endgame.termination_reason == Reason.FORFEIT_NO_COMMAND:
        reprompts = 0
        for exchange in reversed(exchanges[:-1]):
            if not exchange.was_reprompted:
                break
            reprompts += 1
        budgets = replace(budgets, max_no_command_per_turn=reprompts + 1)
    mode = record.endgame.setting_or_default
    return built_in_setup(TASK, GAME, PROTOCOL, mode, budgets)


def _responses(record: ReferenceRecord) -> Iterator[Response]:
    """Yield the stored response of each reply that had a command."""
    for turn in record.trajectory:
        if turn.player == record.endgame.challenger:
            yield from (interaction.llm_response for interaction in turn.interactions)


def _reply(exchange: _Exchange, protocol: Protocol, response: Response) -> Message:
    call = response.tool_call
    command = protocol.parse(exchange.text)
    answer, _ = get_edition(protocol.edition).split_thinking(exchange.text)
    if command and protocol.parse(answer) not in (None, command):
        # `xiangqibench` reads thinking in a reply's text too, and took its command from there.
        return Message("assistant", protocol.write(command), exchange.text)
    if call is None or command:
        return Message("assistant", exchange.text)
    # The command was in the reasoning. That comes first, where it was kept, since a stored call
    # may be the forfeit that replaced the command, or a word that cannot be written back.
    if protocol.parse(response.thinking or ""):
        return Message("assistant", exchange.text, response.thinking)
    words = [
        str(word)
        for value in call.arguments.values()
        for word in (value if isinstance(value, list) else [value])
    ]
    return Message("assistant", exchange.text, protocol.write(Command(call.name, tuple(words))))


def _placement(fen: str) -> str:
    return fen.partition(" ")[0]


def _boards_seen(board: Board, moves: Sequence[str], events: Sequence[Event]) -> Iterator[str]:
    """Bring `board` up to date, and yield each position that could have been shown meanwhile."""
    yield _placement(board.fen())
    for move in moves:
        board.push(move)
        yield _placement(board.fen())
    for event in events:
        if isinstance(event, Simulated):
            yield from (_placement(step.fen) for step in event.plies)


def _check_boards(exchange: _Exchange, possible: set[str], where: str) -> None:
    for text in exchange.feedback:
        for shown in _SHOWN_BOARD.findall(text):
            if shown not in possible:
                raise MismatchError(f"{where} shows {shown}, a position that replay does not reach")


def _check_ending(record: ReferenceRecord, trial: Trial, board: Board) -> list[str]:
    endgame, outcome = record.endgame, trial.referee.outcome
    is_early = endgame.xiangqibench_version is None
    moves, stored_moves, notes = list(trial.referee.position.moves), record.moves, []
    reason = endgame.ending
    if is_early and reason.startswith("forfeit") and moves and stored_moves == [*moves, moves[-1]]:
        stored_moves = moves
        notes.append("it repeats its last move after the forfeit, as early records do")
    compare("moves", stored_moves, moves)
    if endgame.final_fen:
        compare("endgame.final_fen", _placement(endgame.final_fen), _placement(board.fen()))
    if endgame.passed is None and outcome is None:
        return [*notes, "it was cut short, so it has no verdict and is not scored"]
    if outcome is None:
        raise MismatchError("its replies and moves run out before the game ends")

    stored = Outcome(endgame.winner, reason)
    if (
        is_early
        and outcome.reason == Reason.CHECKMATE
        and stored == Outcome(outcome.winner, Reason.STALEMATE)
    ):
        notes.append("it calls a checkmate a stalemate, as early records may")
    elif is_early and outcome.reason == Reason.PERPETUAL_CHECK and stored.winner == DRAW:
        notes.append("it calls a perpetual check a draw, as early records may")
    else:
        compare("endgame", stored, outcome)
    labels = {None: Reason.TURN_CAP, DRAW: DRAW, endgame.challenger: "challenger_win"}
    compare("endgame.outcome", endgame.outcome, labels.get(endgame.winner, "challenger_loss"))
    return notes
