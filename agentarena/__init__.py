"""Measure whether LLM agents can win games, not just name good moves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentarena.agents.python import Agent
    from agentarena.agents.scaffold import Completion
    from agentarena.analysis.scores.leaderboard import score
    from agentarena.config.loading import load_config
    from agentarena.config.schema import Config
    from agentarena.core.cases import Case
    from agentarena.core.errors import ArenaError, InfrastructureError, UserError
    from agentarena.running.api import arun_suite, load_cases, play_trial, run_suite
    from agentarena.running.env.environment import make_env
    from agentarena.running.jobs.table import table
    from agentarena.storage.replay import replay

    __version__: str

__all__ = [
    "Agent",
    "ArenaError",
    "Case",
    "Completion",
    "Config",
    "InfrastructureError",
    "UserError",
    "__version__",
    "arun_suite",
    "load_cases",
    "load_config",
    "make_env",
    "play_trial",
    "replay",
    "run_suite",
    "score",
    "table",
]

# Imported on first use: `arena --help`, games and engines should not pay for the whole package.
_HOMES = {
    "agents.python": ("Agent",),
    "agents.scaffold": ("Completion",),
    "analysis.scores.leaderboard": ("score",),
    "config.loading": ("load_config",),
    "config.schema": ("Config",),
    "core.cases": ("Case",),
    "core.errors": ("ArenaError", "InfrastructureError", "UserError"),
    "running.api": ("arun_suite", "load_cases", "play_trial", "run_suite"),
    "running.env.environment": ("make_env",),
    "running.jobs.table": ("table",),
    "storage.replay": ("replay",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
