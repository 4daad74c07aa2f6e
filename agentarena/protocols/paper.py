"""The `paper` protocol: XiangqiBench's own messages, which its installed package writes.

The referee still runs the game. The package's harness follows it, only to supply the words, and
must agree with it after every step.
"""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from agentarena.core import events
from agentarena.core.cases import LeadIn
from agentarena.core.commands import Command, Verb
from agentarena.core.digest import digest
from agentarena.core.errors import DisagreementError, MissingDependencyError, UserError
from agentarena.core.game import Game, Outcome, Position
from agentarena.core.messages import Message
from agentarena.core.referee import SeatRules
from agentarena.core.results import Reason
from agentarena.core.text import one_line
from agentarena.protocols.base import Briefing
from agentarena.protocols.conversation import Conversation
from agentarena.protocols.repl import Repl
from agentarena.system.extras import require

PACKAGE, VERSION = "xiangqibench", "0.1.1"

_GAME, _TASK = "xiangqi", "endgame"
_SOURCES = ("harness/**/*.py", "harness/**/*.txt", "rules/*.py", "modes.py")
_SOURCES_DIGEST = "dc38e91ffee07163f274dea4bd150e1cce5a41534a4c8174c63f70928f010b6e"
# Its runner counts these, and not its harness, so the harness takes them on the referee's word.
_RULED_BY_THE_REFEREE = (Reason.FORFEIT_NO_COMMAND, Reason.FORFEIT_REPLIES)
_UNKNOWN_TO_THE_HARNESS = (Reason.TURN_CAP, Reason.CONTEXT_OVERFLOW)


def installed(module: str) -> Any:
    """Return a module of the pinned release, or raise `MissingDependencyError`."""
    if _digest_of_sources() != _SOURCES_DIGEST:
        raise MissingDependencyError(
            f"the installed {PACKAGE} is not release {VERSION} as published, so its messages may "
            "not be the paper's",
            f"run pip install --force-reinstall {PACKAGE}=={VERSION}",
        )
    return import_module(f"{PACKAGE}.{module}")


@cache
def _digest_of_sources() -> str:
    root = Path(require(PACKAGE, "paper").__path__[0])
    files = (path for pattern in _SOURCES for path in root.glob(pattern))
    return digest(sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in files))


class Paper(Repl):
    """Without the package it can still read replies, which is enough to replay a record."""

    name = "paper"
    template_folders = ()
    is_published = True
    is_slow = True

    def __init__(
        self,
        briefing: Briefing,
        game: Game,
        seat: SeatRules,
        overrides: Mapping[str, str],
        edition: int,
    ) -> None:
        if (game.name, briefing.task) != (_GAME, _TASK):
            raise UserError(f"protocol {self.name} is for {_GAME} endgames; use {Repl.name}")
        if overrides:
            raise UserError(f"protocol {self.name} has the paper's words, and takes no template")
        if seat != SeatRules(seat.mode, seat.budgets):
            raise UserError(f"protocol {self.name} has the paper's words, and takes no observation")
        self.edition, self._game, self._seat = edition, game, seat
        self.wording = _SOURCES_DIGEST

    def require_dependencies(self) -> None:
        installed("harness.harness")

    def read(self, reply: Message, position: Position) -> tuple[Message, Command | None]:
        """Read a reply as the paper does: with its thinking left in, and even a refusal."""
        command = self.parse(reply.content)
        from_reasoning = not command and bool(command := self.parse(reply.reasoning or ""))
        found = "marked" if command and command.verb == Verb.MOVE else None
        return replace(reply, command_from_reasoning=from_reasoning, move_found=found), command

    def start_conversation(self, lead_in: LeadIn | None) -> Conversation:
        try:
            self.require_dependencies()
        except MissingDependencyError:
            return Conversation(lambda told: None, None)
        return _HarnessConversation(self._game, self._seat)


class _HarnessConversation(Conversation):
    """A record keeps every reply. The model is sent the harness's account, which may differ."""

    def __init__(self, game: Game, seat: SeatRules) -> None:
        self._game, self._seat = game, seat
        self._messages, self._untold = [], []
        self._sent: list[Message] = []
        self._unanswered: Message | None = None
        self._harness: Any = None
        self._disagreement: DisagreementError | None = None

    def add_reply(self, reply: Message) -> None:
        self.messages().append(reply)
        self._unanswered = reply

    def context(self) -> list[Message]:
        self.messages()
        return self._sent

    def messages(self) -> list[Message]:
        """Raises `DisagreementError` once the harness and the referee have parted ways."""
        if self._untold and not self._disagreement:
            told, reply, self._untold, self._unanswered = self._untold, self._unanswered, [], None
            try:
                self._follow(told, reply)
            except DisagreementError as error:
                self._disagreement = error
            except Exception as error:
                self._disagreement = _disagreement(f"it fails with {one_line(repr(error))}")
        if self._disagreement:
            raise self._disagreement
        return self._messages

    def _follow(self, told: Sequence[events.Event], reply: Message | None) -> None:
        side = told[0].to
        ending = next((each.outcome for each in told if isinstance(each, events.GameOver)), None)
        if isinstance(told[0], events.Opened):
            self._open(told[0].fen)
        if reply:
            self._answer(side, reply, isinstance(told[0], events.NoCommand), ending)
        for event in told:
            if isinstance(event, events.Moved | events.OpponentMoved):
                self._board.push(event.ply.move)
            if isinstance(event, events.OpponentMoved):
                self._harness.build_messages(event.ply.side)
                self._harness.execute(event.ply.side, "move", {"from_to": event.ply.move})
        self._check_agreement(ending)
        if ending or self._board.turn != side:  # Asking for its messages would open a turn.
            chat = self._harness.get_record()["per_player_messages"][side]
        else:
            chat = self._harness.build_messages(side)
        for turn in chat[len(self._sent) :]:
            if turn["role"] == "assistant":  # At a forfeit it writes one of its own, never sent.
                assert reply
                self._sent.append(replace(reply, content=turn["content"]))
            else:
                self._sent.append(Message(turn["role"], turn["content"]))
                self._messages.append(self._sent[-1])

    def _open(self, fen: str) -> None:
        budgets = asdict(self._seat.budgets)
        del budgets["max_no_command_per_turn"]
        config = installed("modes").get_mode(self._seat.mode.name).harness_config(**budgets)
        adapter = installed("harness.adapter").XiangqiAdapter(fen)
        self._harness = installed("harness.harness").GameHarness(adapter, config)
        self._board = self._game.board(fen)

    def _answer(self, side: str, reply: Message, is_silent: bool, ending: Outcome | None) -> None:
        harness, parse = self._harness, installed("harness.protocol").parse_action
        read = parse(reply.content)
        shown = reply.content
        if read.action is None and (read := parse(reply.reasoning or "")).action is not None:
            shown = shown or reply.reasoning or ""
        if is_silent != (read.action is None):
            raise _disagreement("only one of them finds a command in the last reply")
        reason = ending.reason if ending else None
        if not is_silent:
            harness.execute(side, read.action, read.params, raw_text=shown)
        elif reason != Reason.FORFEIT_NO_COMMAND:
            harness.append_text_exchange(side, shown, harness.build_no_command_feedback())
        if reason in _RULED_BY_THE_REFEREE and not harness.is_over():
            harness.force_turn_resolution(side, reason.removeprefix("forfeit_"))

    def _check_agreement(self, ending: Outcome | None) -> None:
        ours, theirs = self._board.fen(), self._harness.game.get_fen()
        if ours.split()[:2] != theirs.split()[:2]:
            raise _disagreement(f"the referee has the position {ours}, and it has {theirs}")
        is_shared = ending and ending.reason not in _UNKNOWN_TO_THE_HARNESS
        verdict = (ending.winner, str(ending.reason)) if ending and is_shared else None
        result = self._harness.record.result
        its_verdict = (result["winner"], result["reason"]) if result else None
        if verdict != its_verdict or self._harness.is_over() != bool(verdict):
            raise _disagreement(f"the referee's verdict is {verdict}, and its is {its_verdict}")


def _disagreement(how: str) -> DisagreementError:
    return DisagreementError(f"{PACKAGE} disagrees with the referee: {how}")
