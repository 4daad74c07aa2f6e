"""An engine's evaluations of a recorded game: a file beside the record for each judge."""

import codecs
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from agentarena.core.digest import digest
from agentarena.core.errors import DamagedFileError, UserError
from agentarena.core.scoresheets import Score
from agentarena.storage.builds import Builds, are_alike
from agentarena.storage.files import read_record_bytes, write_atomically
from agentarena.storage.layout import JOURNAL_SUFFIX
from agentarena.storage.reading import decode_stored
from agentarena.storage.record import FORMAT, EngineIdentity

SUFFIX, MARKS_SUFFIX = ".judgement", ".marks"

_NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class ByAJudge(Struct, frozen=True):
    """How each of a judge's files begins."""

    format: int
    game: str
    """The `game_digest` of what was judged."""
    judge: EngineIdentity


_Judged = TypeVar("_Judged", bound=ByAJudge)


class Judgement(ByAJudge, frozen=True):
    first_to_move: str
    scores: list[Score]
    """The score of the first position and of the one after each move, for its side to move."""
    best_moves: list[str | None]
    digest: str
    """The digest of `game`, `judge`, `first_to_move`, `scores` and `best_moves`.

    The judge's `behaviour` is left out, here and in the file's name.
    """

    @classmethod
    def of(
        cls,
        game: str,
        judge: EngineIdentity,
        first_to_move: str,
        scores: list[Score],
        best_moves: list[str | None],
    ) -> "Judgement":
        found = first_to_move, scores, best_moves
        return cls(FORMAT, game, judge, *found, digest([game, _by_hash(judge), *found]))


def game_digest(fen: str, moves: Sequence[str]) -> str:
    return digest([fen, moves])


def judge_key(judge: EngineIdentity) -> str:
    """Return the key of a judge as `Judgements` gives it, which is one for all like builds."""
    return digest(judge)[:12]


def _by_hash(judge: EngineIdentity) -> EngineIdentity:
    return msgspec.structs.replace(judge, behaviour=None)


def judgement_path(record: Path, judge: EngineIdentity) -> Path:
    return path_beside(record, judge, SUFFIX)


def path_beside(record: Path, judge: EngineIdentity, suffix: str) -> Path:
    return record.with_name(f"{_stem(record)}.{judge_key(_by_hash(judge))}{suffix}")


def write_judgement(record: Path, judgement: Judgement) -> None:
    path = judgement_path(record, judgement.judge)
    write_atomically(path, msgspec.json.encode(judgement) + b"\n")


def read_judgement(path: Path, game: str) -> Judgement:
    """Return the judgement of the game with this digest, or raise `DamagedFileError`."""
    data = read_record_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        stored = decode_stored(data, Judgement)
    except _NOT_JSON as error:
        raise DamagedFileError(f"it is not a valid judgement: {error}") from None
    if stored.game != game:
        raise DamagedFileError("it judges another game than the record beside it")
    if stored != Judgement.of(*msgspec.structs.astuple(stored)[1:-1]):
        raise DamagedFileError("it does not match its digest")
    return stored


class Judgements:
    """Finds the judgements of many records, listing each folder once."""

    def __init__(
        self, copies_of: Mapping[str, Sequence[str]] | None = None, records: Iterable[str] = ()
    ) -> None:
        """Take the copies of each record, since a judgement may lie beside any of them.

        Among the judges of `records`, builds that behave alike count as one.
        """
        self.damaged: dict[str, str] = {}
        self._copies_of = copies_of or {}
        self._folders: dict[tuple[Path, str], dict[str, list[str]]] = {}
        self._builds = Builds()
        self._alike: dict[str, EngineIdentity] = {}
        judges = {judge_key(judge): judge for each in records for judge in self._judges(Path(each))}
        # Release 1's come first, so that their keys stand for the builds that join them.
        in_order = [judges[k] for k in sorted(judges, key=lambda k: (bool(judges[k].behaviour), k))]
        for judge in in_order:
            self._builds.learn_judge(judge)
        for judge in in_order:
            self.first_alike(judge)

    def first_alike(self, judge: EngineIdentity) -> EngineIdentity:
        """Return the judge that stands for all whose builds behave as this one's does."""
        if (key := judge_key(judge)) not in self._alike:
            self._alike[key] = self._builds.first_alike_judge(judge)
        return self._alike[key]

    def of(self, record: Path, game: str) -> Iterable[Judgement]:
        """Return one judgement for each judge of the game with this digest."""
        return self.beside(record, SUFFIX, lambda path: read_judgement(path, game))

    def beside(
        self, record: Path, suffix: str, read: Callable[[Path], _Judged]
    ) -> Iterable[_Judged]:
        """Return what `read` makes of each judge's file of one kind, unless that is damaged."""
        found: dict[str, _Judged] = {}
        for path in self._files(record, suffix):
            try:
                judged = read(path)
            except DamagedFileError as error:
                self.damaged[str(path)] = str(error)
            else:
                judge = self.first_alike(judged.judge)
                found.setdefault(judge_key(judge), msgspec.structs.replace(judged, judge=judge))
        return found.values()

    def by(
        self, judge: EngineIdentity, record: Path, suffix: str, read: Callable[[Path], _Judged]
    ) -> _Judged | None:
        """Return what `read` makes of a sound file by a judge or a like build, if there is one."""
        # The judge's own may have been written since the folder was listed.
        for path in (path_beside(record, judge, suffix), *self._files(record, suffix)):
            with suppress(DamagedFileError):
                if are_alike((found := read(path)).judge, judge):
                    return found
        return None

    def _judges(self, record: Path) -> Iterator[EngineIdentity]:
        for path in (*self._files(record, SUFFIX), *self._files(record, MARKS_SUFFIX)):
            # A damaged file is reported when it is read in full.
            with suppress(DamagedFileError, *_NOT_JSON):
                data = read_record_bytes(path).removeprefix(codecs.BOM_UTF8)
                yield decode_stored(data, ByAJudge).judge

    def _files(self, record: Path, suffix: str) -> Iterator[Path]:
        for copy in (record, *map(Path, self._copies_of.get(str(record), ()))):
            yield from map(copy.with_name, self._listing(copy.parent, suffix).get(_stem(copy), ()))

    def _listing(self, folder: Path, suffix: str) -> dict[str, list[str]]:
        if (folder, suffix) not in self._folders:
            by_stem = self._folders[folder, suffix] = defaultdict(list)
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 (only the names are wanted)
            except OSError as error:
                raise UserError(f"{folder}: cannot be read: {error.strerror}") from None
            for name in names:
                if (unpacked := name.removesuffix(".gz")).endswith(suffix):
                    by_stem[unpacked.rsplit(".", 2)[0]].append(name)
        return self._folders[folder, suffix]


def _stem(record: Path) -> str:
    return record.name.removesuffix(".gz").removesuffix(".json").removesuffix(JOURNAL_SUFFIX)
