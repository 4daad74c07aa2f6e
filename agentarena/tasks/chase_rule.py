"""Whether a perpetual chase loses a whole game."""

from agentarena.core.errors import UserError
from agentarena.core.game import Game
from agentarena.core.plugins import load_game
from agentarena.core.settings import NEWEST_EDITION
from agentarena.protocols.editions import get_edition


def whole_game(name: str, edition: int | None, chase_loses: bool | None = None) -> Game:
    """Return a game with its chase rule, unless that is turned off or an agent cannot be told it.

    Raises `UserError` if `chase_loses` asks for a rule that the game or the edition lacks.
    """
    game, can_tell = load_game(name), get_edition(edition or NEWEST_EDITION).tells_of_chases
    if can_tell and chase_loses is not False:
        game = game.with_chase_rule()
    if chase_loses and not game.chase_loses:
        lacking = name if can_tell else f"edition {edition}"
        raise UserError(f"{lacking} has no rule on chases; leave out match.chase_loses")
    return game
