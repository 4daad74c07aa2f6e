"""Finds games and engines by their entry points."""

import os
import sys
from functools import cache, lru_cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from agentarena.core.engine import Engine
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game

_GAMES = "agentarena.games"
_ENGINES = "agentarena.engines"


@cache
def load_game(name: str) -> Game:
    game: Game = _load(_GAMES, "game", name, Game)()
    return game


def engine_class(name: str) -> type[Engine]:
    engine: type[Engine] = _load(_ENGINES, "engine", name, Engine)
    return engine


def game_names() -> list[str]:
    return sorted(_registered(_GAMES).names)


def engine_names() -> list[str]:
    return sorted(_registered(_ENGINES).names)


def _registered(group: str) -> EntryPoints:
    """Return a group's entry points, scanning again only if a package may have been installed."""
    folders = filter(os.path.isdir, sys.path)
    return _scan(group, *((folder, Path(folder).stat().st_mtime_ns) for folder in folders))


@lru_cache(maxsize=8)
def _scan(group: str, *stamps: object) -> EntryPoints:
    return entry_points(group=group)  # It reads every installed package's metadata.


def _load(group: str, kind: str, name: str, base: type) -> Any:
    found = _registered(group)
    if name not in found.names:
        raise UserError(unknown_name(kind, name, sorted(found.names)))
    plugin = f"the {kind} {name!r} ({found[name].value})"
    try:
        loaded = found[name].load()
    except (ImportError, AttributeError) as error:
        raise UserError(f"{plugin} cannot be loaded: {error}") from None
    # Records store the class's name, and replaying looks it up among the entry points.
    if getattr(loaded, "name", None) != name or base not in getattr(loaded, "__mro__", ()):
        raise UserError(f"{plugin} must be a subclass of {base.__name__} whose name is {name!r}")
    return loaded
