"""`vf-eval chess-puzzles`. It is a package apart, so that agentarena does not claim the name."""

from collections.abc import Iterator
from typing import Any

import verifiers.v1 as vf

from agentarena.integrations.verifiers.env import ArenaEnv
from agentarena.integrations.verifiers.harness import ArenaHarness
from agentarena.integrations.verifiers.taskset import ArenaTask, ArenaTasksetConfig, arena_tasks

__all__ = ["ArenaEnv", "ArenaHarness", "ChessPuzzles"]


class ChessPuzzlesConfig(ArenaTasksetConfig):
    """Each setting is the key of that name under `puzzles`, and unset keeps that key's value."""

    num_puzzles: int | None = None
    """How many puzzles to draw; by default 100."""
    seed: int | None = None
    """Decides the draw; by default 0."""
    min_rating: int | None = None
    """The lowest rating; by default 400. The built-in puzzles have none, so it needs `path`."""
    max_rating: int | None = None
    """The highest rating; by default 600. It needs `path` too."""
    themes: list[str] | None = None
    """The themes that a puzzle must all have; by default mateIn2."""
    show_legal_moves: bool | None = None
    """Whether the prompt lists the legal moves, as it does by default."""
    path: str | None = None
    """A file, a URL, or `lichess` for its database; by default the built-in, unrated puzzles."""

    def arena_overrides(self) -> dict[str, Any]:
        own = ChessPuzzlesConfig.model_fields.keys() - ArenaTasksetConfig.model_fields.keys()
        given = self.model_dump(include=own, exclude_none=True)
        keys = {f"puzzles.{key}": value for key, value in given.items()}
        return self.overrides | {"task": "puzzle", "game": "chess"} | keys


class ChessPuzzles(vf.Taskset[ArenaTask, ChessPuzzlesConfig]):
    def load(self) -> Iterator[ArenaTask]:
        return arena_tasks(self.config)
