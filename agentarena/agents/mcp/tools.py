"""The tools that a client sees: the commands, and two more that lead it through a suite."""

from agentarena.protocols import tool_definitions
from agentarena.protocols.tool_definitions import Call


class StartGame(Call):
    """Start the next game, and get its rules and starting position. While a game is under way,
    repeat what you have been told in it. It costs nothing, and never restarts or skips a game."""

    tool = "start_game"


class ShowProgress(Call):
    """How many games are finished, won and left. It costs nothing."""

    tool = "progress"


CALLS: dict[str, type[Call]] = {
    StartGame.tool: StartGame,
    **tool_definitions.CALLS,
    ShowProgress.tool: ShowProgress,
}
