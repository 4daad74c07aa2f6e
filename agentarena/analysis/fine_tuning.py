"""Won trials as conversations to fine-tune on."""

from collections.abc import Iterator
from pathlib import Path

from agentarena.core.digest import digest
from agentarena.core.errors import ArenaError
from agentarena.storage.files import Paths
from agentarena.storage.reading import read_record
from agentarena.storage.record import Record
from agentarena.storage.replay import replay_record
from agentarena.storage.summary import Summaries, TrialSummary
from agentarena.tasks.trial import read_command

Conversation = dict[str, list[dict[str, str]]]


class WonTrials:
    """Yields each distinct conversation once. `left_out` then has the faulty files, and why."""

    def __init__(self, paths: Paths, *, with_reasoning: bool) -> None:
        loaded = Summaries.load(paths)
        self.left_out = dict(loaded.damaged)
        self._won = [trial for trial in loaded.trials if trial.passed]
        self._with_reasoning = with_reasoning

    def __iter__(self) -> Iterator[Conversation]:
        seen: set[str] = set()
        for won in self._won:
            try:
                conversation = self._conversation(won)
            except ArenaError as error:
                self.left_out[won.path] = str(error)
                continue
            if (key := digest(conversation)) not in seen:
                seen.add(key)
                yield conversation

    def _conversation(self, won: TrialSummary) -> Conversation:
        record = read_record(Path(won.path))
        trial, _ = replay_record(record)
        [(side, protocol)] = trial.protocols.items()
        # A `xiangqibench` trial is told in our wording, which is what the model will meet here.
        messages = record.messages if isinstance(record, Record) else trial.messages(side)
        chat = []
        for message in messages[:-1]:  # The last only says that the game is over.
            entry = {"role": message.role, "content": message.content}
            command, _ = read_command(protocol, message)
            if message.command_from_reasoning and command:
                entry["content"] = f"{message.content}\n{protocol.write(command)}".lstrip()
            if self._with_reasoning and message.reasoning:
                entry["reasoning_content"] = message.reasoning
            chat.append(entry)
        return {"messages": chat}
