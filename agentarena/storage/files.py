"""Finds, reads and writes whole files."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentarena.core.errors import ArenaError, StorageError, UserError

PathArgument = str | os.PathLike[str]
Paths = PathArgument | Iterable[PathArgument]

TEMPORARY_SUFFIX = ".tmp"

_RECORD_SUFFIXES = (".json", ".json.gz")
_GZIP_MARK = b"\x1f\x8b"
_MAX_RECORD_BYTES = 1 << 30


class DamagedFileError(ArenaError):
    """A file is not a record that can be read. The message gives the cause, not the path."""


def record_files(paths: Paths) -> list[Path]:
    """The files named, and the records under the folders named, each once and in a fixed order."""
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    found: dict[str, Path] = {}
    for path in (Path(name).expanduser() for name in named):
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        for file in records_under(path) if path.is_dir() else [path]:
            found.setdefault(os.path.abspath(file), file)  # noqa: PTH100 (resolve() is slow)
    if not found:
        raise UserError(f"no records (.json or .json.gz) in {', '.join(map(str, named))}")
    return list(found.values())


def records_under(folder: Path) -> Iterator[Path]:
    return files_under(folder, _RECORD_SUFFIXES)


def files_under(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read: {error.strerror}")

    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        base = Path(parent)
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith("."):
                yield base / name


def read_record_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_RECORD_BYTES:
            raise DamagedFileError("it is over the 1 GB limit for a record")
        data = path.read_bytes()
        if data.startswith(_GZIP_MARK):
            with gzip.open(path) as unpacked:
                chunks, size = [], 0
                while chunk := unpacked.read(1 << 20):
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > _MAX_RECORD_BYTES:
                        raise DamagedFileError("it unpacks to over the 1 GB limit for a record")
            return b"".join(chunks)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedFileError(f"it cannot be read: {error}") from None
    return data


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Translates the disk's failures."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from None


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A reader sees all of the file or none of it. A `durable` one also survives a power cut."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    with writing(path):
        try:
            with temporary.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(path)
        except OSError:
            with suppress(OSError):
                temporary.unlink()
            raise
