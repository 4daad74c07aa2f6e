"""A trial joins a referee to its protocols. A task says which trials there are, and who passed."""

from agentarena.config.schema import Config
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.plugins import load_game
from agentarena.tasks.base import CaseSet, Task
from agentarena.tasks.endgame import Endgame

_TASKS: dict[str, Task] = {Endgame.name: Endgame()}


def get_task(name: str) -> Task:
    if name not in _TASKS:
        raise UserError(unknown_name("task", name, _TASKS))
    return _TASKS[name]


def case_set(config: Config) -> CaseSet:
    return get_task(config.task).cases(load_game(config.game), config)
