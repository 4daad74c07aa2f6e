"""The person at the terminal: what is shown after each input, and the reading of a reply."""

import io
import os
import sys
from contextlib import suppress

from rich.console import Console

from agentarena.cli.output import show
from agentarena.cli.play.board import Display
from agentarena.cli.play.screen import Screen, case_name, command_help, introduction
from agentarena.cli.play.typed_commands import HELP, RULES, MistypedError, read_line
from agentarena.core.cases import Case
from agentarena.core.commands import Command, Verb
from agentarena.core.messages import Message
from agentarena.core.text import one_line
from agentarena.tasks.setup import TrialSetup
from agentarena.tasks.trial import Trial


class Person:
    def __init__(self, setup: TrialSetup, case: Case, *, raw: bool, ascii_only: bool) -> None:
        self._setup, self._case, self._raw = setup, case, raw
        self._side = setup.side(case)
        self._shown = 0
        console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
        # The Linux console speaks UTF-8, but its font has few glyphs.
        ascii_only |= os.environ.get("TERM") == "linux"
        self._display = Display(
            has_colour=bool(console.color_system),
            encoding="ascii" if ascii_only else console.encoding,
        )
        self._screen = Screen(console, self._display, setup, self._side)
        _set_up_keyboard()

    def watch(self, trial: Trial) -> None:
        """Show what has happened since the last call."""
        if not self._raw:
            if not self._shown:
                self._screen.say(introduction(self._setup, self._case, self._display))
            for event in trial.events[self._shown :]:
                if event.to == self._side:
                    self._screen.show(event)
            self._shown = len(trial.events)
        elif trial.agent_to_reply == self._side or trial.is_over:
            messages = trial.messages(self._side)
            for message in messages[self._shown :]:
                if message.role != "assistant":
                    show(f"{message.content}\n")
            self._shown = len(messages)

    def reply(self, trial: Trial) -> Message:
        self._screen.draw_latest()
        return Message("assistant", self._setup.protocol.write(self._command(trial)))

    def conclude(self, trial: Trial) -> None:
        result = self._setup.verdict(self._case, trial)
        show(f"Result: {result.status}, in {case_name(self._case, self._display)}")

    def _command(self, trial: Trial) -> Command:
        game, protocol = self._setup.game, self._setup.protocol
        while (line := _ask()) is not None:
            try:
                command = read_line(line, game, trial.referee.position, protocol)
            except MistypedError as error:
                self._screen.say(f"Not counted: {error}", "yellow")
                continue
            if command and command.verb == HELP:
                self._screen.say(command_help(self._setup, self._display))
            elif command and command.verb == RULES:
                self._screen.say(game.rules)
            elif command:
                return command
        return Command(Verb.RESIGN)


def _set_up_keyboard() -> None:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=None if sys.stdin.isatty() else "utf-8", errors="replace")
        if sys.stdin.isatty() and sys.stdout.isatty():
            with suppress(ImportError):
                import readline  # noqa: F401 (it gives `input` line editing and history)


def _ask() -> str | None:
    """Return the next line that is typed, or None at the end of the input."""
    if sys.stdin is None:
        return None
    try:
        line = input("> ")
    except EOFError:
        print()
        return None
    except KeyboardInterrupt:
        print()
        raise
    if not sys.stdin.isatty():
        print(one_line(line))
    return line
