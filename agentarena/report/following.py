"""Keeps a report up to date with folders that a run may be writing to. It holds no transcript."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import Struct

from agentarena.analysis.scores.leaderboard import score_loaded
from agentarena.analysis.scores.rows import Row
from agentarena.analysis.scores.unfinished import UnfinishedTrial, unfinished_trials
from agentarena.analysis.status import Status, statuses
from agentarena.core.errors import UserError
from agentarena.core.plugins import game_names, load_game
from agentarena.records.files import files_under
from agentarena.records.layout import JOURNAL_SUFFIXES, RECORD_SUFFIXES
from agentarena.records.summary import TrialSummary
from agentarena.report.boards import Artwork
from agentarena.report.figures import Limits, RowFigures, diagnosed
from agentarena.report.indexing import Indexer, ShortPaths, trial_key
from agentarena.report.replays import Replay, unfinished_replay
from agentarena.storage.calls import COSTS_FILES
from agentarena.storage.journal import Journal, Stop
from agentarena.storage.summary import Summaries, read_summary
from agentarena.system.paths import user_path

_TRIAL_FILES = RECORD_SUFFIXES + JOURNAL_SUFFIXES
_WATCHED = (*_TRIAL_FILES, *COSTS_FILES, ".judgement", ".marks", ".judgement.gz", ".marks.gz")
# A run on the same machine must not be slowed, so reading takes a small share of the time.
_REST_FOR_EACH_SECOND = 4

_Stamps = dict[str, tuple[int, int]]
"""Each file's size and the time of its last change."""


class UnderWay(Struct, frozen=True):
    """One model's part in a trial that has no record yet."""

    key: str
    model: str
    task: str
    game: str
    setting: str
    case_id: str
    trial: int
    replies: int
    cost: float | None
    stop: Stop
    error: str | None
    last_activity: float


class LiveProgress(Struct, frozen=True):
    revision: int
    """A number that rises whenever the contents change."""
    models: list[Status]
    unfinished: list[UnderWay]
    is_diagnosing: bool


@dataclass(frozen=True)
class _Snapshot:
    stamps: _Stamps
    scored: list[Row]
    indexer: Indexer
    contents: bytes
    progress: LiveProgress
    journals: dict[str, UnfinishedTrial]


class Follower:
    """Reads folders again as they change. Its methods may be called from any thread."""

    def __init__(self, named: Sequence[Path], limits: Limits, *, published: bool) -> None:
        self._named = [user_path(path) for path in named]
        if absent := [path for path in self._named if not os.path.exists(path)]:  # noqa: PTH110
            raise UserError(f"{absent[0]}: no such file or folder")
        self._inside = [path.resolve() for path in self._named]
        self._limits, self._published = limits, published
        self.artwork = Artwork()
        for game in game_names():
            self.artwork.add(load_game(game))
        self._lock = threading.Lock()
        self._summaries: dict[str, tuple[tuple[int, int], TrialSummary | None]] = {}
        self._diagnoses: dict[tuple[object, ...], RowFigures] = {}
        self._diagnosed: set[str] | None = None
        self._latest: _Snapshot | None = None
        self._is_stale, self._rests_until = True, 0.0

    def contents(self) -> bytes:
        return self._snapshot().contents

    def progress(self) -> LiveProgress:
        return self._snapshot().progress

    def replay(self, key: str) -> Replay:
        """Return a trial's replay. Raises `KeyError` if it is absent, `ArenaError` if damaged."""
        snapshot = self._snapshot()
        if begun := snapshot.journals.get(key):
            if (journal := Journal(begun.path)).header:
                return unfinished_replay(journal, begun.model)
            self._is_stale = True  # It has just finished.
        return self._snapshot().indexer.replay(key)

    def diagnose(self) -> None:
        """Diagnose the trials, unless that is done. It searches for a limited time."""
        rows = self._snapshot().scored
        if (paths := _paths_in(rows)) != self._diagnosed:
            found = diagnosed(rows, self._limits)
            self._diagnoses = {each.scored.identity: each for each in found}
            is_done = not self._limits.search_seconds or all(r.is_fully_searched for r in found)
            self._diagnosed, self._is_stale = paths if is_done else None, True

    def _snapshot(self) -> _Snapshot:
        with self._lock:
            began = time.monotonic()
            if self._latest is None or self._is_stale or began > self._rests_until:
                was_stale, self._is_stale = self._is_stale, False
                stamps = self._stamps()
                if self._latest is None or was_stale or stamps != self._latest.stamps:
                    self._latest = self._read(stamps)
                now = time.monotonic()
                self._rests_until = now + _REST_FOR_EACH_SECOND * (now - began)
            return self._latest

    def _stamps(self) -> _Stamps:
        """Return the files to show. A link that leads out of the named folders is left out."""
        stamps, seen = {}, set()
        for named in self._named:
            for path in files_under(named, _WATCHED) if named.is_dir() else [named]:
                with suppress(OSError):  # A journal is deleted once its trial has finished.
                    real = path.resolve()
                    if real not in seen and any(map(real.is_relative_to, self._inside)):
                        status = real.stat()
                        stamps[str(path)] = status.st_size, status.st_mtime_ns
                        seen.add(real)
        return stamps

    def _read(self, stamps: _Stamps) -> _Snapshot:
        def summary_of(path: str) -> TrialSummary | None:
            if self._summaries.get(path, (None,))[0] != stamps[path]:
                self._summaries[path] = stamps[path], read_summary(path)
            return self._summaries[path][1]

        named = set(map(str, self._named))
        files = (path for path in stamps if path.lower().endswith(_TRIAL_FILES) or path in named)
        records = Summaries.of_files(files, summary_of)
        scores = score_loaded(records, self._limits.scored_trials, published=self._published)
        scored = scores.rows
        # A row keeps its last diagnosis until the next is ready.
        rows = [
            replace(self._diagnoses.get(row.identity, RowFigures(row)), scored=row)
            for row in scored
        ]
        indexer = Indexer(records, ShortPaths(self._named))
        contents = msgspec.json.encode(indexer.contents(rows, scores, self.artwork.looks))
        last = self._latest
        revision = last.progress.revision + (contents != last.contents) if last else 0
        begun = {
            trial_key(each.header.id, each.model, each.header.case.id, each.header.trial): each
            for each in unfinished_trials(records, {})
        }
        models = [replace(row, stuck_trials=[]) for row in statuses(records, begun.values())]
        lines = [_line(key, each, stamps) for key, each in begun.items()]
        progress = LiveProgress(revision, models, lines, _paths_in(scored) != self._diagnosed)
        return _Snapshot(stamps, scored, indexer, contents, progress, begun)


def _paths_in(rows: Sequence[Row]) -> set[str]:
    return {trial.path for row in rows for trial in (*row.group.trials, *row.group.uncounted)}


def _line(key: str, begun: UnfinishedTrial, stamps: _Stamps) -> UnderWay:
    header, settings = begun.header, begun.header.settings
    return UnderWay(
        key=key,
        model=begun.model,
        task=settings.task,
        game=settings.game,
        setting=settings.setting,
        case_id=header.case.id,
        trial=header.trial,
        replies=begun.replies,
        cost=begun.cost,
        stop=begun.stop,
        error=begun.error,
        last_activity=stamps[str(begun.path)][1] / 1e9,
    )
