"""Finds the engine that a config asks for, `auto` included."""

from pathlib import Path
from weakref import WeakKeyDictionary

from agentarena.core.engine import Engine, EngineNotFoundError, EngineOptions, refuse_unused_keys
from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.plugins import engine_class, engine_names

AUTO = "auto"
SOLVER = "solver"

_found_with: WeakKeyDictionary[Engine, EngineOptions] = WeakKeyDictionary()


def engines_for(game: Game) -> list[type[Engine]]:
    """Return the engines that `auto` considers, best first."""
    ranked = [kind for kind in map(engine_class, engine_names()) if kind.preference is not None]
    ranked.sort(key=lambda kind: kind.preference or 0, reverse=True)
    return [kind for kind in ranked if kind.plays(game)]


def find_engine(
    game: Game, backend: str, options: EngineOptions, solver_options: EngineOptions
) -> Engine:
    """Return the engine. Raises `UserError`, also for a key that the one found would not use."""
    *better, last = candidates(game, backend, options.engine_path)

    def locate(kind: type[Engine]) -> Engine:
        own = solver_options if kind.name == SOLVER else options
        engine = kind(game, own)
        chosen = ", the best that is installed," if backend == AUTO else ""
        unused = [key for key in own.given if key not in kind.keys]
        refuse_unused_keys(f"the engine {kind.name}{chosen}", unused)
        _found_with[engine] = own
        return engine

    for kind in better:
        try:
            return locate(kind)
        except EngineNotFoundError:
            continue
    return locate(last)


def options_of(engine: Engine) -> EngineOptions:
    """Return what `find_engine` made it from, so that another machine can make its own."""
    return _found_with[engine]


def candidates(game: Game, backend: str, engine_path: str | None) -> list[type[Engine]]:
    if backend != AUTO:
        kind = engine_class(backend)
        if not kind.plays(game):
            raise UserError(f"{backend} does not play {game.name}")
        return [kind]
    ranked = engines_for(game)
    if not engine_path:
        return ranked
    # The program is checked against its profile when it is greeted, so a wrong guess is an error.
    programs = [kind for kind in ranked if kind.name != SOLVER]
    file_name = Path(engine_path).name.lower()
    named = [kind for kind in programs if kind.name.partition("-")[0] in file_name]
    is_for_another_game = not named and any(
        name in file_name and not engine_class(name).plays(game) for name in engine_names()
    )
    if is_for_another_game or not programs:
        raise UserError(
            f"engine_path names {engine_path}, which does not look like an engine for "
            f"{game.name}; name the game that it plays, or the backend that it is"
        )
    return (named or programs)[:1]
