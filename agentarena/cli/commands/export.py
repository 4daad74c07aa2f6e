"""`arena export`."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentarena.cli import options
from agentarena.cli.output import UNFINISHED, as_csv, as_json, tell, write_file
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.text import counted
from agentarena.system.paths import user_path

if TYPE_CHECKING:
    from agentarena.analysis.export.games_and_rows import Export
    from agentarena.records.summary import TrialSummary


class ExportFormat(StrEnum):
    PGN = "pgn"
    CSV = "csv"
    SFT = "sft"
    XIANGQIBENCH = "xiangqibench"


_UNITS = {ExportFormat.PGN: "game", ExportFormat.CSV: "row", ExportFormat.SFT: "conversation"}


def export(
    paths: options.RecordPaths,
    to: Annotated[
        ExportFormat,
        typer.Option(
            case_sensitive=False,
            help="Write games, a row for each trial, won trials, or the paper's records.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", help="Write this file, or this folder of records.")
    ],
    game: Annotated[str | None, typer.Option(help="Take only this game's records.")] = None,
    depth: Annotated[
        int | None, typer.Option(min=1, help="Use the judgements of this depth, not the deepest.")
    ] = None,
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="With --to sft, keep each reply's reasoning.")
    ] = False,
    test_cases: Annotated[
        bool, typer.Option("--test-cases", help="With --to sft, take the benchmark's cases too.")
    ] = False,
    no_search: options.NoSearch = False,
    search_seconds: options.SearchSeconds = 300,
    nodes: options.Nodes = None,
    case_nodes: options.CaseNodes = None,
) -> None:
    """Write records in a form that other tools read."""
    from agentarena.analysis.export.fine_tuning import WonTrials
    from agentarena.analysis.export.games_and_rows import Export
    from agentarena.analysis.moves.game_sources import is_file_of_games
    from agentarena.analysis.moves.recorded_games import JudgeChoice
    from agentarena.cli.display.leaderboard import load_records

    of_games = [path for path in paths if is_file_of_games(user_path(path))]
    if len(of_games) == len(paths):
        raise UserError(f"{paths[0]} is PGN, and export takes records; `arena analyze` reads PGN")
    for games in of_games:
        tell(f"{games} is left out: it is PGN, not a record")
    trials, output = load_records([p for p in paths if p not in of_games]).trials, user_path(output)
    if output.is_file() and any(output.samefile(trial.path) for trial in trials):
        raise UserError(f"{output} is one of the records, and was left as it is")
    if game and game.lower() not in (names := sorted({trial.game for trial in trials})):
        raise UserError(f"in these records, {unknown_name('game', game, names)}")
    trials = [trial for trial in trials if not game or trial.game == game.lower()]

    if to == ExportFormat.XIANGQIBENCH:
        _write_records(trials, output)
        return
    won = WonTrials(trials, with_reasoning=reasoning, with_test_cases=test_cases)
    exported = Export(trials, JudgeChoice(depth))
    pieces = {
        ExportFormat.PGN: exported.games(),
        ExportFormat.CSV: _csv_lines(
            exported, 0 if no_search else search_seconds, nodes, case_nodes
        ),
        ExportFormat.SFT: (f"{as_json(conversation, indent=None)}\n" for conversation in won),
    }[to]
    first = next(pieces, None)
    written = 0 if first is None else write_file(output, chain([first], pieces))
    for path, cause in (won.left_out | exported.left_out | exported.judgements.damaged).items():
        tell(f"{path} is left out: {cause}")
    if to == ExportFormat.SFT and won.held_out:
        tell(
            f"Left out {counted(won.held_out, 'won trial')} of the benchmark or of a test split. "
            "Play cases to train on with --split train, or take these too with --test-cases."
        )
    if not written:
        is_none_won = to == ExportFormat.SFT and not won.held_out
        why = "No trial was won" if is_none_won else "There is no trial to export"
        tell(f"{why}, so {output} was not written.")
        raise typer.Exit(UNFINISHED)
    tell(f"Wrote {counted(written, _UNITS[to])} to {output}.")


def _write_records(trials: "list[TrialSummary]", folder: Path) -> None:
    from agentarena.analysis.export.paper_format import PaperFormat
    from agentarena.records.files import records_under
    from agentarena.system.log import progress_logger

    exported, progress, written = PaperFormat(trials), progress_logger("records written"), 0
    if folder.is_file() or (folder.is_dir() and any(records_under(folder))):
        raise UserError(f"{folder} is a file or already holds records; give a new folder")
    for written, (path, text) in enumerate(exported, start=1):
        write_file(folder / path, text)
        progress(written, len(trials))
    by_cause = defaultdict(list)
    for source, cause in exported.left_out.items():
        by_cause[cause].append(source)
    for cause, (first, *rest) in by_cause.items():
        tell(f"{first} {f'and {len(rest):,} more are' if rest else 'is'} left out: {cause}")
    if not written:
        tell(f"There is no trial to export, so {folder} was not written.")
        raise typer.Exit(UNFINISHED)
    tell(f"Wrote {counted(written, 'record')} to {folder}.")
    if reworded := exported.reworded:
        tell(
            f"{reworded:,} of them were not played under protocol paper. They are marked "
            "non-standard, and hold the paper's messages in place of those that the model saw."
        )


def _csv_lines(
    exported: "Export", seconds: int, nodes: int | None, case_nodes: int | None
) -> Iterator[str]:
    from agentarena.running.jobs.diagnose import losses_within

    losses, unsearched = losses_within(seconds, exported.trials, nodes=nodes, case_nodes=case_nodes)
    if unsearched and seconds:
        tell(
            f"The search stopped after {seconds:,} s, so {counted(unsearched, 'failed trial')} "
            "will have no cause. Run this again to go on, or raise --search-seconds."
        )
    for index, row in enumerate(exported.rows(losses)):
        with_header = as_csv([row]) + "\n"
        yield with_header.partition("\n")[2] if index else with_header
