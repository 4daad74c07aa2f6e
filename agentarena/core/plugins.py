"""Finds games, engines and tasks by their entry points."""

import os
import sys
from functools import cache, lru_cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from agentarena.core.engine import Engine
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game
from agentarena.core.settings import Settings

_GAMES = "agentarena.games"
_ENGINES = "agentarena.engines"
_TASKS = "agentarena.tasks"


@cache
def load_game(name: str) -> Game:
    game: Game = _load(_GAMES, "game", name)()
    return game


def stored_game(settings: Settings) -> Game:
    """Return a trial's game, under the rules by which the trial was played."""
    game = load_game(settings.game)
    return game.with_competition_rules() if settings.match.get("competition_rules") else game


def engine_class(name: str) -> type[Engine]:
    engine: type[Engine] = _load(_ENGINES, "engine", name)
    return engine


@cache
def load_task(name: str) -> Any:
    """Return a subclass of `Task`, which the core does not import."""
    return _load(_TASKS, "task", name)


def game_names() -> list[str]:
    return sorted(_registered(_GAMES).names)


def engine_names() -> list[str]:
    return sorted(_registered(_ENGINES).names)


def task_names(*, only_built_in: bool = False) -> list[str]:
    prefix = "agentarena." if only_built_in else ""
    return sorted({each.name for each in _registered(_TASKS) if each.value.startswith(prefix)})


def plugin_packages() -> set[str]:
    """Return the top-level packages that hold the games, engines and tasks."""
    groups = map(_registered, (_GAMES, _ENGINES, _TASKS))
    return {each.module.partition(".")[0] for group in groups for each in group}


def _registered(group: str) -> EntryPoints:
    """Return a group's entry points, scanning again only if a package may have been installed."""
    folders = filter(os.path.isdir, sys.path)
    stamps = ((folder, Path(folder).stat().st_mtime_ns) for folder in folders)
    found: EntryPoints = _scan(*stamps).select(group=group)
    return found


@lru_cache(maxsize=8)
def _scan(*stamps: object) -> Any:
    return entry_points()  # It reads every installed package's metadata.


def _load(group: str, kind: str, name: str) -> Any:
    found, base = _registered(group), kind.capitalize()
    if name not in found.names:
        raise UserError(unknown_name(kind, name, sorted(found.names)))
    plugin = f"the {kind} {name!r} ({found[name].value})"
    try:
        loaded = found[name].load()
    except Exception as error:  # Another package's module may raise anything.
        raise UserError(f"{plugin} cannot be loaded: {error}") from None
    # Records store the class's name, and replaying looks it up among the entry points.
    bases = [each.__name__ for each in getattr(loaded, "__mro__", ())]
    if getattr(loaded, "name", None) != name or base not in bases:
        raise UserError(f"{plugin} must be a subclass of {base} whose name is {name!r}")
    if missing := sorted(getattr(loaded, "__abstractmethods__", ())):
        raise UserError(f"{plugin} does not define {', '.join(missing)}")
    return loaded
