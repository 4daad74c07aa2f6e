"""Chess for agentarena, on python-chess."""

from agentarena_chess.game import Chess

__all__ = ["Chess"]
