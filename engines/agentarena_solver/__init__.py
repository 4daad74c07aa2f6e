"""The built-in solver: an engine for any game, with nothing to install."""

from agentarena_solver.engine import Solver

__all__ = ["Solver"]
