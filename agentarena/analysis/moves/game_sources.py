"""The games under some paths, in order: records, and files of games."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from agentarena.analysis.moves.recorded_games import recorded_game
from agentarena.core.errors import ArenaError, UserError
from agentarena.core.game import Game, Position
from agentarena.core.plugins import game_names, load_game, stored_game
from agentarena.core.scoresheets import Scoresheet, UnreadableGame
from agentarena.records.files import files_under, records_under
from agentarena.records.summary import TrialSummary
from agentarena.sources.game_files import files_of, is_pgn, read_game_text
from agentarena.storage.summary import Summaries
from agentarena.system.paths import user_path

_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"\w+"\s*:')


@dataclass(frozen=True)
class SourcedGame:
    label: str
    game: Game
    sheet: Scoresheet
    trial: TrialSummary | None = None
    """The trial, if the game comes from a record."""


@dataclass
class GameSources:
    """The games, to be read once. The other fields then say what gave none, and why."""

    paths: Sequence[Path]
    game_name: str | None = None
    """The game that PGN files hold. With None, each file's first games decide."""
    damaged: dict[str, str] = field(default_factory=dict)
    without_verdict: int = 0
    unreadable: list[str] = field(default_factory=list)
    """The faults of games and whole files of games, each with its place."""
    without_moves: list[str] = field(default_factory=list)
    """The places of games that were never played."""

    def __iter__(self) -> Iterator[SourcedGame]:
        files = dict.fromkeys(file for path in self.paths for file in _files(user_path(path)))
        for are_records, group in groupby(files, _is_record):
            if are_records:
                yield from self._recorded(list(group))
            else:
                for path in group:
                    yield from self._written(path)

    def _recorded(self, files: list[Path]) -> Iterator[SourcedGame]:
        loaded = Summaries.load(files)
        self.damaged |= loaded.damaged
        self.without_verdict += loaded.without_verdict
        for trial in loaded.trials:
            try:
                game = stored_game(trial.settings)
                yield SourcedGame(trial.path, game, recorded_game(trial), trial)
            except ArenaError as error:
                self.damaged[trial.path] = str(error)

    def _written(self, path: Path) -> Iterator[SourcedGame]:
        named = load_game(self.game_name) if self.game_name else None
        try:
            text = read_game_text(path)
            game = named or _game_of(text)
            for each in files_of(game).read_each(text, str(path)):
                place = f"{path}:{each.line}"
                if isinstance(each, UnreadableGame):
                    self.unreadable.append(f"{place}: {each.cause}")
                elif each.moves or each.resigned or each.start_score:
                    yield SourcedGame(place, _rules_of(each, game), each)
                else:
                    self.without_moves.append(place)
        except UserError as error:
            self.unreadable.append(str(error))


def _rules_of(sheet: Scoresheet, game: Game) -> Game:
    """Return the competition rules, unless the result belies them. A file does not name its own."""
    rules = game.with_competition_rules()
    ending = Position(sheet.fen, sheet.moves).board(rules).outcome()
    return game if ending and sheet.winner not in (None, ending.winner) else rules


def _files(path: Path) -> list[Path]:
    """Return the records under a path, or else its PGN files, which may be exports of them."""
    if not os.path.exists(path):  # noqa: PTH110 (Path's may raise)
        raise UserError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    if found := list(records_under(path)) or list(files_under(path, (".pgn",))):
        return found
    raise UserError(f"no records (.json or .json.gz) and no .pgn files in {path}")


def _is_record(path: Path) -> bool:
    """Say whether a file is named as a record is, or begins as one does."""
    if path.name.lower().endswith((".json", ".json.gz")):
        return True
    with suppress(OSError):
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                return bool(_JSON_OBJECT.match(file.read(200)))
    return False


def is_file_of_games(path: Path) -> bool:
    """Say whether a path is a PGN file, which commands that need records cannot use."""
    with suppress(UserError):
        return os.path.isfile(path) and not _is_record(path) and is_pgn(read_game_text(path))  # noqa: PTH113 (Path's may raise)
    return False


def _game_of(text: str) -> Game:
    games = [game for game in map(load_game, game_names()) if game.game_files()]
    return max(games, key=lambda game: files_of(game).fit(text))
