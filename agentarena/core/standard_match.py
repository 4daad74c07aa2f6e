"""Reads a game's `standard_match`."""

from collections.abc import Mapping
from typing import Any

from agentarena.core.game import Game


def standard_games(game: Game) -> list[int]:
    """How many each opponent plays."""
    return [keys["games"] for keys in game.standard_match.get("opponents", ())]


def is_standard_judge(game: Game, engine: str, settings: Mapping[str, Any]) -> bool:
    standard = game.standard_match.get("judge", {})
    judge = {"engine": engine, **settings}
    return bool(standard) and all(judge.get(key) == value for key, value in standard.items())
