"""Won trials as conversations to fine-tune on."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from agentarena.analysis.moves.recorded_games import messages_of, moving_replies
from agentarena.core.cases import TEST_SPLIT
from agentarena.core.digest import digest
from agentarena.core.errors import ArenaError
from agentarena.core.game import DRAW
from agentarena.core.messages import Chat, Message, as_chat, images_in
from agentarena.core.results import Reason
from agentarena.metrics.benchmarks import benchmark_of
from agentarena.protocols.base import Protocol
from agentarena.protocols.images import draw
from agentarena.records.reading import read_record
from agentarena.records.summary import TrialSummary
from agentarena.storage.replay import in_our_wording, replay_record

Conversation = dict[str, Chat]


class WonTrials:
    """Yields each distinct conversation once. `left_out` then has the faulty files, and why."""

    def __init__(
        self, trials: Sequence[TrialSummary], *, with_reasoning: bool, with_test_cases: bool
    ) -> None:
        self.left_out: dict[str, str] = {}
        won = [trial for trial in trials if _was_won_by_an_agent(trial)]
        self._won = [trial for trial in won if with_test_cases or not _is_of_a_test_case(trial)]
        self.held_out = len(won) - len(self._won)
        """How many won trials are left out because models are evaluated on their cases."""
        self._with_reasoning = with_reasoning

    def __iter__(self) -> Iterator[Conversation]:
        seen: set[str] = set()
        for won in self._won:
            try:
                conversations = self._conversations(won)
            except ArenaError as error:
                self.left_out[won.path] = str(error)
                continue
            for conversation in conversations:
                if (key := digest(conversation)) not in seen:
                    seen.add(key)
                    yield conversation

    def _conversations(self, won: TrialSummary) -> list[Conversation]:
        record, side = read_record(Path(won.path)), str(won.winner)
        trial, _ = replay_record(record)
        protocol, record = trial.protocols[side], in_our_wording(record, trial)
        messages = messages_of(record, side)
        chats: list[Sequence[Message]]
        if not protocol.keeps_history:
            # A refused reply has no correction after it to learn from, so it is dropped.
            moved = set(map(id, moving_replies(record, side)))
            chats = [pair for pair in pairwise(messages) if id(pair[1]) in moved]
        else:
            # The answer to the last reply only says that the game is over.
            calls = next((m.tool_calls for m in reversed(messages) if m.role == "assistant"), ())
            chats = [messages[: -max(1, len(calls))]]
        tools = {"tools": [tool.as_chat() for tool in protocol.tools]} if protocol.tools else {}
        return [
            {"messages": self._turns(protocol, chat), **tools}
            for chat in chats
            if chat[-1].role == "assistant"
        ]

    def _turns(self, protocol: Protocol, messages: Sequence[Message]) -> Chat:
        chat = as_chat(messages, draw(images_in(messages)))
        replies = (message for message in messages if message.role == "assistant")
        for turn, reply in zip((t for t in chat if t["role"] == "assistant"), replies, strict=True):
            if reply.command_from_reasoning and (command := protocol.parse(reply.reasoning or "")):
                turn["content"] = f"{reply.content}\n{protocol.write(command)}".lstrip()
            if self._with_reasoning and reply.reasoning:
                turn["reasoning_content"] = reply.reasoning
        return chat


def _is_of_a_test_case(trial: TrialSummary) -> bool:
    """Tell whether a case is of a test draw, or is the benchmark's in any form."""
    draw = trial.settings.puzzles or trial.settings.task_settings.get("positions", {})
    if draw.get("split") == TEST_SPLIT:
        return True
    benchmark, parent = benchmark_of(trial.game), trial.case.parent_case
    return bool(benchmark and benchmark.includes(parent or trial.case_id, None))


def _was_won_by_an_agent(trial: TrialSummary) -> bool:
    if trial.reason == Reason.MOVED:  # Any legal move passes, however bad.
        return False
    has_two_seats = bool(trial.match and trial.match.rival_totals)
    return trial.passed or (has_two_seats and trial.winner not in (None, DRAW))
