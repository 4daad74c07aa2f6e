"""A person at a terminal, who reads what a model would read."""

from collections.abc import Callable

from agentarena.core.commands import Command, Verb
from agentarena.protocols.base import Protocol


class TerminalAgent:
    name = "human"

    def __init__(
        self, protocol: Protocol, show: Callable[[str], None], ask: Callable[[], str]
    ) -> None:
        self._protocol = protocol
        self._show = show
        self._ask = ask
        self._shown = 0

    def catch_up(self, messages: list[dict[str, str]]) -> None:
        for message in messages[self._shown :]:
            if message["role"] != "assistant":
                self._show(message["content"])
        self._shown = len(messages)

    def complete(self, messages: list[dict[str, str]]) -> str:
        """Takes a bare command on one line. A pasted fence is passed over."""
        self.catch_up(messages)
        while True:
            try:
                words = self._ask().split()
            except EOFError:
                words = [Verb.RESIGN]
            if words and not words[0].startswith("```"):
                return self._protocol.write(Command(words[0], tuple(words[1:])))
