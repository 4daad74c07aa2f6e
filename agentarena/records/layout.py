"""Where a trial's files go: `MODEL/TASK-GAME-SETTING/CASE.TRIAL.json`."""

import re
from pathlib import Path

from agentarena.core.digest import digest

JOURNAL_SUFFIX = ".journal"
SET_ASIDE = ".set-aside"
"""Beside a model's folders. It is hidden, so that nothing scores it unless it is named."""
RECORD_SUFFIXES = (".json", ".json.gz")
JOURNAL_SUFFIXES = (JOURNAL_SUFFIX, f"{JOURNAL_SUFFIX}.gz")

_TRIAL_FILE = re.compile(
    r"(.+\.[0-9]+)\.(?:json|journal)(?:\.(?:gz|bz2|xz|zst|lz4|br|z|zip))?", re.I
)
_SAFE = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,51}[a-z0-9])?")
# Windows' devices, and the names of what lies beside a model's folder.
_TAKEN = re.compile(
    r"(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\..*)?|tournament-.+-.+-.+|.*\.puzzles"
)


def file_name(name: str) -> str:
    """Return a file name that stays in its folder, and is distinct on every file system.

    It has at most 53 characters, which leaves room for the output folder in Windows' 260.
    """
    if _SAFE.fullmatch(name) and not _TAKEN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40].strip("_-")
    return f"{readable}+{digest(name)[:12]}"


def trials_folder(output_dir: Path, model: str | None, task: str, game: str, setting: str) -> Path:
    """Return the folder of a model's trials, or with None of trials that belong to no one model."""
    parent = output_dir if model is None else output_dir / file_name(model)
    return parent / f"{task}-{game}-{setting}"


def record_path(folder: Path, case_id: str, trial: int) -> Path:
    return folder / f"{file_name(case_id)}.{trial}.json"


def journal_path(record: Path) -> Path:
    return record.with_suffix(JOURNAL_SUFFIX)


def record_of(file: Path) -> Path | None:
    """Return the plain record's path, if a file is named as a record or journal, packed or not."""
    found = _TRIAL_FILE.fullmatch(file.name)
    return file.with_name(f"{found[1]}.json") if found else None
