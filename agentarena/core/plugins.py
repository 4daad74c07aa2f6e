"""Finds games and engines by their entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from agentarena.core.engine import Engine
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game

_GAMES = "agentarena.games"
_ENGINES = "agentarena.engines"


@cache
def load_game(name: str) -> Game:
    game: Game = _entry_point(_GAMES, "game", name).load()()
    return game


def engine_class(name: str) -> type[Engine]:
    engine: type[Engine] = _entry_point(_ENGINES, "engine", name).load()
    return engine


def game_names() -> list[str]:
    return sorted(entry_points(group=_GAMES).names)


def engine_names() -> list[str]:
    return sorted(entry_points(group=_ENGINES).names)


def _entry_point(group: str, kind: str, name: str) -> EntryPoint:
    found = entry_points(group=group)
    if name not in found.names:
        raise UserError(unknown_name(kind, name, sorted(found.names)))
    return found[name]
