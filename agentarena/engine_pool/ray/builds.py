"""Finds a node's own copy of an engine, and tells whether it is the coordinator's build."""

import hashlib
import inspect
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from agentarena.core.engine import Engine, EngineOptions
from agentarena.core.errors import ArenaError, UserError
from agentarena.core.plugins import engine_class, load_game
from agentarena.engine_pool.pool import EnginePool
from agentarena.records.record import EngineIdentity

_SHOWN_DIGITS = 12


class RefusedError(ArenaError):
    """A node's copy of an engine is missing, broken or another build."""


@dataclass(frozen=True)
class EngineSpec:
    """The coordinator's engine, described so that a node can find and check its own copy."""

    number: int
    """Counts the run's engines from 0."""
    game: str
    options: EngineOptions
    identity: EngineIdentity
    timeout: float
    build: dict[str, str]

    def find(self) -> Engine:
        """Return this node's copy of the engine, ignoring paths that do not exist here."""
        kind, game, given = engine_class(self.identity.backend), load_game(self.game), self.options
        options = replace(given, engine_path=_if_here(given.engine_path), nnue=_if_here(given.nnue))
        try:
            return kind(game, options)
        except UserError as error:
            if options.engine_path or not given.engine_path:
                raise
            try:
                return kind(game, replace(options, engine_path=Path(given.engine_path).name))
            except UserError:
                raise UserError(f"it has no {given.engine_path}, and {error}") from None

    def verify(self, engine: Engine) -> None:
        """Raise `RefusedError` if an engine's code or settings are not the coordinator's."""
        found = describe_build(engine)
        differences = [
            f"{part} is {found.get(part, 'absent')}, not {self.build.get(part, 'absent')}"
            for part in self.build | found
            if found.get(part) != self.build.get(part)
        ]
        if differences:
            where = "".join(f" ({path})" for path in list(engine.files.values())[:1])
            raise RefusedError(f"its {engine.name}{where} differs: {'; '.join(differences)}")


def _if_here(path: str | None) -> str | None:
    """Return a path if it exists here, or is a bare name and so may be a program on `PATH`."""
    return path if path and (os.path.isfile(path) or Path(path).name == path) else None  # noqa: PTH113 (Path's can raise)


def describe_build(engine: Engine) -> dict[str, str]:
    """Return what an answer depends on beside the program, such as the code that reads it."""
    digests = {}
    for kind in (type(engine), type(engine.game), Engine, EnginePool):
        package, sha256 = _code_of(kind)
        digests[f"the code of {package}"] = sha256
    if engine.cache_salt:
        digests["its source's digest"] = hashlib.sha256(engine.cache_salt.encode()).hexdigest()
    return {part: sha256[:_SHOWN_DIGITS] for part, sha256 in digests.items()} | {
        f"the setting {key}": repr(value) for key, value in engine.settings.items()
    }


@cache
def _code_of(kind: type) -> tuple[str, str]:
    """Return the name and digest of the package that defines a class, or of its lone module."""
    package, file = kind.__module__, Path(inspect.getfile(kind))
    sources = [file]
    if (file.parent / "__init__.py").exists():
        sources = sorted(file.parent.rglob("*.py"))
        package = package if file.stem == "__init__" else package.rpartition(".")[0]
    return package, hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
