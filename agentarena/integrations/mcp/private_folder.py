"""Keeps a client's unfinished cases out of the output folder, where it could read their solutions.

The suite plays in a private copy of the client's folder. A file is removed from either place only
once the other has the same bytes, so a kill at any moment loses nothing.
"""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentarena.records.files import files_under, make_folder, write_atomically, writing
from agentarena.records.layout import JOURNAL_SUFFIXES, file_name
from agentarena.running.suite.claims import claimed
from agentarena.running.suite.folder import case_name_of
from agentarena.system.paths import state_folder

_LINK = ".private-folder"
_DRAWS = ("*.puzzles", "*.positions", "*.puzzles.gz", "*.positions.gz")


class PrivateFolder:
    def __init__(self, output_dir: Path, model: str) -> None:
        self._public = output_dir / file_name(model)
        # The name is kept with the results, so that they can be moved, or deleted to start anew.
        with writing(link := self._public / _LINK):
            make_folder(self._public)
            if not link.exists():
                write_atomically(link, uuid.uuid4().hex.encode())
            self.path = state_folder() / "mcp" / file_name(link.read_text("ascii", "replace"))
        self._private = self.path / self._public.name
        self._trials_left: Counter[str] = Counter()
        """Each case's trials with no record yet, by the name that its files start with."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Claim the client's folder, and keep a private copy of all that is in it."""
        with claimed(self._public):
            with writing(self.path):
                self.path.mkdir(0o700, parents=True, exist_ok=True)
            for draw in self._draws():
                _copy(draw, self.path / draw.name)
            for _, name in _trial_files(self._public):
                _copy(self._public / name, self._private / name)
            try:
                yield
            finally:
                self._publish()  # A judge may have added to a finished case's files.
                for _, name in _trial_files(self._private):
                    _remove_if_copied(self._private / name, self._public / name)

    def begin(self, finished: Iterable[str], unfinished: Iterable[str]) -> None:
        """Hide the unfinished cases, given a case's id for each trial with and without a record."""
        self._trials_left = Counter(dict.fromkeys(map(file_name, finished), 0))
        self._trials_left.update(map(file_name, unfinished))
        for case, name in _trial_files(self._public):
            if self._trials_left[case]:
                _remove_if_copied(self._public / name, self._private / name)
        # Another model's run needs its draw, and its records show the same solutions anyway.
        if not any(each.is_dir() for each in self._public.parent.iterdir() if each != self._public):
            for draw in self._draws():
                _remove_if_copied(draw, self.path / draw.name)
        self._publish()

    def note_finished(self, case_id: str) -> None:
        self._trials_left[file_name(case_id)] -= 1
        self._publish(file_name(case_id))

    def _publish(self, only: str | None = None) -> None:
        for case, name in _trial_files(self._private):
            is_due = only in (None, case) and self._trials_left.get(case) == 0
            if is_due and not name.name.endswith(JOURNAL_SUFFIXES):
                _copy(self._private / name, self._public / name)

    def _draws(self) -> list[Path]:
        return [path for pattern in _DRAWS for path in self._public.parent.glob(pattern)]


def _trial_files(folder: Path) -> list[tuple[str, Path]]:
    """Return the case of each trial's file under a folder, and the file's relative path."""
    files = files_under(folder, ("",)) if folder.is_dir() else ()
    return [(case, path.relative_to(folder)) for path in files if (case := case_name_of(path))]


def _copy(source: Path, target: Path) -> None:
    with writing(target):
        if not target.exists():
            make_folder(target.parent)
            write_atomically(target, source.read_bytes())


def _remove_if_copied(file: Path, copy: Path) -> None:
    with writing(file), suppress(FileNotFoundError):
        if file.read_bytes() == copy.read_bytes():
            file.unlink()
