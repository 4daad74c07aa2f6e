"""Trials in the `xiangqibench` record format, which that package writes by playing them again."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from agentarena.core.commands import Command
from agentarena.core.errors import ArenaError, DisagreementError, UserError
from agentarena.core.messages import Message
from agentarena.core.results import Reason
from agentarena.protocols.base import Protocol, protocol_class
from agentarena.protocols.paper import PACKAGE, installed
from agentarena.protocols.repl import FENCE
from agentarena.records.layout import file_name
from agentarena.records.reading import read_record
from agentarena.records.record import Record
from agentarena.records.summary import TrialSummary
from agentarena.records.xiangqibench import GAME, TASK
from agentarena.tasks.setup import TrialSetup

_A_MOMENT = 0.001


class PaperFormat:
    """Yields each file's path and text. `left_out` then has the other records, and why."""

    def __init__(self, trials: Sequence[TrialSummary]) -> None:
        """Raises `UserError` without the `paper` extra."""
        self._cases = {case.id: case for case in installed("cases").load_cases()}
        self.left_out = {t.path: why for t in trials if (why := _why_not_exported(t))}
        self.reworded = 0
        """How many were played in other words than those that they are written with."""
        self._trials = [trial for trial in trials if trial.path not in self.left_out]

    def __iter__(self) -> Iterator[tuple[Path, str]]:
        names = _names_of_rows(self._trials)
        last_start: dict[Path, float] = defaultdict(float)
        written: Counter[Path] = Counter()
        for trial in sorted(self._trials, key=lambda t: (t.trial, t.started_at, t.path)):
            try:
                theirs = self._played_again(trial, names[_row_of(trial)])
            except ArenaError as error:
                self.left_out[trial.path] = str(error)
                continue
            about = theirs["endgame"]
            cell = Path(file_name(about["model"]), about["setting"], file_name(trial.case_id))
            # That package takes a case's trials in the order in which they started.
            last_start[cell] = max(trial.started_at, last_start[cell] + _A_MOMENT)
            about["started_at"] = last_start[cell]
            written[cell] += 1
            self.reworded += not about["agentarena"]["model_saw_these_messages"]
            yield cell / f"{written[cell]}.json", json.dumps(theirs, ensure_ascii=False) + "\n"

    def _played_again(self, trial: TrialSummary, name: str) -> dict[str, Any]:
        record = read_record(trial.path)
        playback = _Playback(name, record)
        try:
            _, theirs = installed("runner").play_trial(
                self._case(record),
                installed("modes").get_mode(record.mode),
                playback,
                playback,
                budgets=asdict(record.settings.budgets),
                api_attempts=1,
                standard=trial.is_paper_exact,
            )
        except Exception as error:
            raise DisagreementError(f"{PACKAGE} cannot play it again: {error!r}") from None
        about, result = theirs["endgame"], record.result
        ending = about["winner"], about["termination_reason"] or Reason.TURN_CAP
        if theirs["moves"] != record.moves or ending != (result.winner, result.reason):
            raise DisagreementError(f"{PACKAGE} reaches other moves or another verdict")
        theirs["game_id"], about["finished_at"] = record.id, record.finished_at
        for turn in theirs["trajectory"]:  # These would be the times of the export.
            turn["timestamp"], turn["duration_ms"] = "", 0
        theirs["config"] |= asdict(record.settings.budgets)  # It leaves one of them out.
        about["agentarena"] = {
            "protocol": record.settings.protocol,
            "trial": record.trial,
            "departures": record.departures,
            "model_saw_these_messages": playback.protocol.is_published,
            "commands_copied_from_reasoning": playback.commands_copied,
        }
        return dict(theirs)

    def _case(self, record: Record) -> Any:
        own, known = record.case, self._cases.get(record.case.id)
        if known and known.fen == own.fen:
            return known
        fields = {"id": own.id, "fen": own.fen, "name": own.title, "challenger": record.side}
        fields |= {"source": own.source or "", "category": own.category or ""}
        known = {"win_in_plies": own.mate_plies, "first_winning_move": own.first_move}
        return installed("cases").EndgameCase.from_dict({**fields, **known, "raw_index": 0})


class _Playback:
    """Stands in for that package's agent and for its defender, giving what the record holds."""

    def __init__(self, name: str, record: Record) -> None:
        self.name, self._record = name, record
        self.protocol: Protocol = TrialSetup(record.settings, record.templates).protocol
        self.backend = str(record.settings.defender.get("backend"))
        self.commands_copied = 0
        self._replies = (message for message in record.messages if message.role == "assistant")
        self._moves = iter(record.opponent.moves)

    def complete(self, messages: object) -> Any:
        reply = next(self._replies)
        usage = reply.usage and {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
        }
        return installed("llm").Completion(*self._text_of(reply), usage or {}, reply.finish_reason)

    def _text_of(self, reply: Message) -> tuple[str, str | None]:
        if reply.refused and not self.protocol.is_published:
            return "", None  # Nothing in it was read.
        command: Command | None = self.protocol.parse(reply.reasoning or "")
        if not (reply.command_from_reasoning and reply.content and command):
            return reply.content, reply.reasoning
        # That format replays a reply from its text alone.
        self.commands_copied += 1
        block = self.protocol.write(command)
        if self.protocol.parse(f"{reply.content}\n{block}") != command:
            block = f"{FENCE} \n{block}"  # The text left a block open.
        return f"{reply.content}\n{block}", reply.reasoning

    def choose(self, fen: str) -> Any:
        given = next(self._moves)
        return installed("defender").DefenderChoice(given.move, given.backend, 0)

    def info(self) -> dict[str, Any]:
        engine, settings = self._record.opponent.engine, self._record.settings.defender
        shown = {key: value for key, value in settings.items() if not isinstance(value, dict)}
        if engine:
            shown |= {"engine_id": engine.name, "nnue_sha256": engine.sha256.get("network")}
        return shown


def _why_not_exported(trial: TrialSummary) -> str | None:
    settings = trial.settings
    if trial.is_converted:
        return "it is in that format already"
    try:
        protocol = protocol_class(settings.protocol)
    except UserError as error:
        return str(error)
    if (trial.game, trial.task) != (GAME, TASK) or not protocol.has_commands:
        return f"that format holds only {GAME} endgames that were played by commands"
    if protocol.has_native_tools or settings.observation.keys() & {"board", "fen"}:
        return "that format holds only commands in text, and boards in text with their FEN"
    if trial.reason == Reason.CONTEXT_OVERFLOW:
        return "that format has no loss by an overflowing context"
    return None


def _row_of(trial: TrialSummary) -> tuple[str, str, str, bool]:
    return trial.model, trial.settings.mode, trial.settings_digest, trial.standard


def _names_of_rows(trials: Sequence[TrialSummary]) -> dict[tuple[str, str, str, bool], str]:
    """Return a model's name for each row. That package pools all of one name in one mode."""
    rows = {_row_of(trial): trial for trial in trials}
    namesakes = Counter(row[:2] for row in rows)
    names = {}
    for row, trial in rows.items():
        apart = f"{trial.setting}, {trial.settings_digest[:8]}"
        if not trial.standard:
            apart += ", non-standard"
        names[row] = f"{trial.model} ({apart})" if namesakes[row[:2]] > 1 else trial.model
    return names
