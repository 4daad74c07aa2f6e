"""The files of judgements: one beside the record for each judge."""

import codecs
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agentarena.core.digest import digest
from agentarena.core.errors import DamagedFileError, UserError
from agentarena.records.files import read_record_bytes, write_atomically
from agentarena.records.judgement import Judgement, JudgementHead, judge_key
from agentarena.records.layout import JOURNAL_SUFFIX
from agentarena.records.reading import NOT_JSON, decode_stored
from agentarena.records.record import EngineIdentity
from agentarena.records.summary import TrialSummary
from agentarena.storage.builds import Builds, are_alike

SUFFIX = ".judgement"
_MARKS_SUFFIX = ".marks"
"""Release 2 wrote a judgement's marks to a file of their own."""


def write_judgement(record: Path, judgement: Judgement) -> None:
    stored = replace(judgement, digest=_digest(judgement, _without_behaviour(judgement.judge)))
    write_atomically(path := _path(record, judgement.judge), msgspec.json.encode(stored) + b"\n")
    if judgement.k:  # A damaged file that this replaces would be reported for ever.
        with suppress(OSError):
            path.with_suffix(_MARKS_SUFFIX).unlink()


def read_judgement(path: Path, game: str) -> Judgement:
    """Return the judgement of the game with this digest, or raise `DamagedFileError`."""
    try:
        stored = decode_stored(_bytes_of(path), Judgement)
    except NOT_JSON as error:
        raise DamagedFileError(f"it is not a valid judgement: {error}") from None
    if stored.game != game:
        raise DamagedFileError("it judges another game than the record beside it")
    # The digest of release 2's marks covers the behaviour too.
    judges = _without_behaviour(stored.judge), stored.judge
    if not any(stored.digest == _digest(stored, judge) for judge in judges):
        raise DamagedFileError("it does not match its digest")
    return stored


def _digest(judgement: Judgement, judge: EngineIdentity) -> str:
    covered: list[object] = [judgement.game, judge]
    if judgement.scores:
        covered += judgement.first_to_move, judgement.scores, judgement.best_moves
    if judgement.k:
        covered += judgement.k, judgement.marks
    return digest(covered)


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
        self._folders: dict[Path, dict[str, list[str]]] = {}
        self._builds = Builds()
        self._alike: dict[str, EngineIdentity] = {}
        judges = {judge_key(judge): judge for each in records for judge in self._judges(Path(each))}
        for key in sorted(judges):  # So that the order of the records changes no key.
            self.first_alike(judges[key])

    def first_alike(self, judge: EngineIdentity) -> EngineIdentity:
        """Return the judge that stands for all whose builds behave as this one's does."""
        if (key := judge_key(judge)) not in self._alike:
            self._alike[key] = self._builds.first_alike_judge(judge)
        return self._alike[key]

    def with_scores(self, record: Path, game: str) -> list[Judgement]:
        """Return a judgement for each judge that has scored the game with this digest."""
        return [each for each in self._one_per_judge(record, game) if each.scores]

    def of(self, trial: TrialSummary) -> Iterator[Judgement]:
        """Yield what each judge has that counts: a game's scores, and the marks for its rewards."""
        game, weights = (
            trial.match.digest if trial.match else trial.game_digest,
            trial.settings.rewards,
        )
        for each in self._one_per_judge(Path(trial.path), game) if game else ():
            if weights and each.k == weights.k:
                yield each
            elif trial.match and each.scores:
                yield replace(each, k=None, marks=[])

    def by(self, judge: EngineIdentity, record: Path, game: str) -> Judgement | None:
        """Return all that a judge, or a like build, has stored of a game."""
        # The judge's own file may have been written since the folder was listed.
        paths = dict.fromkeys([_path(record, judge), *self._files(record)])
        alike = [each for each in self._read(paths, game) if are_alike(each.judge, judge)]
        return reduce(Judgement.filled_from, alike) if alike else None

    def _one_per_judge(self, record: Path, game: str) -> Iterable[Judgement]:
        found: dict[str, Judgement] = {}
        for each in self._read(self._files(record), game):
            key = judge_key(judge := self.first_alike(each.judge))
            found[key] = found.get(key, replace(each, judge=judge)).filled_from(each)
        return found.values()

    def _read(self, paths: Iterable[Path], game: str) -> Iterator[Judgement]:
        for path in paths:
            try:
                yield read_judgement(path, game)
            except DamagedFileError as error:
                self.damaged[str(path)] = str(error)

    def _judges(self, record: Path) -> Iterator[EngineIdentity]:
        for path in self._files(record):
            # A damaged file is reported when it is read in full.
            with suppress(DamagedFileError, *NOT_JSON):
                yield decode_stored(_bytes_of(path), JudgementHead).judge

    def _files(self, record: Path) -> Iterator[Path]:
        for copy in (record, *map(Path, self._copies_of.get(str(record), ()))):
            yield from map(copy.with_name, self._listing(copy.parent).get(_stem(copy), ()))

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._folders:
            by_stem = self._folders[folder] = defaultdict(list)
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 (only the names are wanted)
            except OSError as error:
                raise UserError(f"{folder}: cannot be read: {error.strerror}") from None
            for name in names:
                if (unpacked := name.removesuffix(".gz")).endswith((SUFFIX, _MARKS_SUFFIX)):
                    by_stem[unpacked.rsplit(".", 2)[0]].append(name)
        return self._folders[folder]


def _without_behaviour(judge: EngineIdentity) -> EngineIdentity:
    return replace(judge, behaviour=None)


def _path(record: Path, judge: EngineIdentity) -> Path:
    return record.with_name(f"{_stem(record)}.{judge_key(_without_behaviour(judge))}{SUFFIX}")


def _bytes_of(path: Path) -> bytes:
    return read_record_bytes(path).removeprefix(codecs.BOM_UTF8)


def _stem(record: Path) -> str:
    return record.name.removesuffix(".gz").removesuffix(".json").removesuffix(JOURNAL_SUFFIX)
