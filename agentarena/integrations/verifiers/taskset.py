"""A config's cases as `verifiers` tasks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import verifiers.v1 as vf

from agentarena.config.loading import load_config
from agentarena.config.schema import Config
from agentarena.core.errors import UserError
from agentarena.integrations.trainer_config import trainer_config
from agentarena.integrations.verifiers.console import set_up_console
from agentarena.running.env.environment import make_env


class ArenaTasksetConfig(vf.TasksetConfig):
    config: Path | None = None
    """An agentarena config file."""
    overrides: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """Dotted config keys and their values, such as {"task": "puzzle"}."""

    def arena_config(self) -> Config:
        set_up_console()
        if self.system_prompt:
            raise UserError("system_prompt would not show in the record; set model.template")
        return trainer_config(load_config(self.config, self.arena_overrides()))

    def arena_overrides(self) -> dict[str, Any]:
        """Return the keys that stand above the config file's. A subclass adds its own flags."""
        return self.overrides


class ArenaTask(vf.Task[vf.TaskData, vf.State, vf.TaskConfig]):
    """One case, whose id is that of the task's data."""


class ArenaTaskset(vf.Taskset[ArenaTask, ArenaTasksetConfig]):
    def load(self) -> Iterator[ArenaTask]:
        return arena_tasks(self.config)


def arena_tasks(config: ArenaTasksetConfig) -> Iterator[ArenaTask]:
    """Yield a task for each case, with the messages that open its episode."""
    with make_env(config.arena_config()) as arena:
        episodes = (arena.reset(case) for case in arena.cases)
        openings = {each.case.id: each.messages for each in episodes if not each.done}
    for case_id, (*system, user) in openings.items():
        rules = system[0]["content"] if system else None
        data = vf.TaskData(id=case_id, name=case_id, system_prompt=rules, prompt=user["content"])
        yield ArenaTask(data, config.task)
