"""UCI engines for agentarena: one client, and a small profile for each program."""

from agentarena_uci.client import UciEngine
from agentarena_uci.profiles import AnyUci, FairyStockfish, Pikafish, Stockfish

__all__ = ["AnyUci", "FairyStockfish", "Pikafish", "Stockfish", "UciEngine"]
