"""Whether a whole game has the further rules of competition, such as xiangqi's on chases."""

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.plugins import load_game
from agentarena.core.settings import NEWEST_EDITION
from agentarena.protocols.editions import get_edition


def whole_game(name: str, edition: int | None, competition_rules: bool | None = None) -> Game:
    """Return a game with its competition rules, unless they are off or the edition lacks them.

    Raises `UserError` if `competition_rules` asks for rules that the game or the edition lacks.
    """
    game, can_tell = load_game(name), get_edition(edition or NEWEST_EDITION).tells_competition_rules
    if can_tell and competition_rules is not False:
        game = game.with_competition_rules()
    if competition_rules and not game.competition_rules:
        lacking = name if can_tell else f"edition {edition}"
        raise UserError(f"{lacking} has no such rules; leave out match.competition_rules")
    return game
