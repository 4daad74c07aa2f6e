"""Writes the report as one HTML file."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from agentarena.analysis.scores.leaderboard import score_loaded
from agentarena.core.errors import DamagedFileError
from agentarena.core.plugins import game_names, load_game
from agentarena.records.files import read_record_bytes
from agentarena.report.boards import Artwork
from agentarena.report.figures import Limits, diagnosed
from agentarena.report.indexing import Indexer, ShortPaths
from agentarena.report.page import PackWriter, block, write_page
from agentarena.storage.summary import Summaries
from agentarena.system.log import progress_logger

_RECORDS_TRIED, _BYTES_TRIED = 20, 500_000


@dataclass(frozen=True)
class ReportOutcome:
    damaged_judgements: dict[str, str]
    not_replayed: dict[str, str]
    """Why each record does not replay, by path."""
    is_fully_searched: bool


def write_report(
    named: list[Path],
    records: Summaries,
    file: BinaryIO,
    limits: Limits,
    *,
    published: bool = False,
) -> ReportOutcome:
    """Write the report of `records`, which were found under the paths in `named`."""
    artwork, trials = Artwork(), [*records.trials, *records.forks]
    for game in sorted({trial.game for trial in trials}.intersection(game_names())):
        artwork.add(load_game(game))
    scores = score_loaded(records, limits.scored_trials, published=published)
    rows = diagnosed(scores.rows, limits)
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as opened:
        spool: Any = opened  # On Windows it is a wrapper, which is not typed as a file.
        packs, progress = PackWriter(spool), progress_logger("trials packed")
        indexer = Indexer(
            records, ShortPaths(named), packs, lambda done: progress(done, len(trials))
        )
        contents = indexer.contents(rows, scores, artwork.looks)
        packs.flush()
        write_page(file, contents, artwork, spool)
    is_fully_searched = all(row.is_fully_searched for row in rows)
    damaged = {path: why for path, why in scores.damaged.items() if path not in records.damaged}
    return ReportOutcome(damaged, indexer.not_replayed, is_fully_searched)


def likely_bytes(records: Summaries) -> float:
    """Return about how large a report would be, from packing the start of a few records."""
    paths = [trial.path for trial in (*records.trials, *records.forks)]
    sample, packed = paths[:: len(paths) // _RECORDS_TRIED + 1], 0.0
    for path in sample:
        with suppress(DamagedFileError):
            data = read_record_bytes(path)
            packed += len(block("", data[:_BYTES_TRIED])) * max(1, len(data) / _BYTES_TRIED)
    return packed * len(paths) / len(sample)
