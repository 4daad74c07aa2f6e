"""Running suites and single trials from Python."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from agentarena.agents.python import Agent, AgentFactory
from agentarena.config.loading import load_config, require_config
from agentarena.config.schema import Config
from agentarena.core.cases import MAIN_SPLIT, Case
from agentarena.engine_pool.pool import EnginePool
from agentarena.records.summary import TrialSummary
from agentarena.running.calls.cap import CapReachedError
from agentarena.running.calls.retries import Caller
from agentarena.running.entrants import Entrant, given_entrant
from agentarena.running.lineup import line_up
from agentarena.running.suite.progress import SuiteReport
from agentarena.running.suite.scheduler import OnTrial
from agentarena.running.suite.stages import Suite
from agentarena.storage.summary import summarize
from agentarena.system.stopping import Halt, run_blocking
from agentarena.tasks.schedule import suite_places
from agentarena.tasks.setup import case_set

CaseLike = Case | Mapping[str, Any] | str


def load_cases(
    split: str = MAIN_SPLIT,
    *,
    path: str | os.PathLike[str] | None = None,
    ids: Iterable[str] | None = None,
    limit: int | None = None,
    game: str = "xiangqi",
) -> list[Case]:
    """The endgames of a built-in split or of a file, in their listed order."""
    wanted = {"split": split, "path": path, "ids": ids and list(ids), "limit": limit}
    config = load_config({"game": game, "cases": wanted})
    return list(case_set(config).chosen)


def run_suite(
    config: Config,
    *,
    cases: Iterable[CaseLike] | None = None,
    agent: Agent | None = None,
    agent_factory: AgentFactory | None = None,
    on_trial: OnTrial | None = None,
    redo: bool = False,
) -> SuiteReport:
    """Run or resume a suite. It also works where an event loop is already running.

    Trials left by a failed call or by the spending cap are listed in the report. Whatever else
    stops the run, Ctrl-C included, is raised once the calls in flight are saved.
    """
    suite = Suite(config, _entrant(config, agent, agent_factory), cases, on_trial, redo=redo)
    return _unless_stopped(suite, run_blocking(suite.run, suite.halt))


async def arun_suite(
    config: Config,
    *,
    cases: Iterable[CaseLike] | None = None,
    agent: Agent | None = None,
    agent_factory: AgentFactory | None = None,
    on_trial: OnTrial | None = None,
    redo: bool = False,
) -> SuiteReport:
    """`run_suite` on the caller's event loop. Cancelling it drops the calls in flight."""
    suite = Suite(config, _entrant(config, agent, agent_factory), cases, on_trial, redo=redo)
    return _unless_stopped(suite, await suite.run())


def _entrant(config: Config, agent: Agent | None, factory: AgentFactory | None) -> Entrant | None:
    config = require_config(config)
    return None if agent is None and factory is None else given_entrant(config, agent, factory)


def _unless_stopped(suite: Suite, report: SuiteReport) -> SuiteReport:
    if suite.halt.cause and not isinstance(suite.halt.cause, CapReachedError):
        raise suite.halt.cause
    return report


def play_trial(
    case: CaseLike,
    mode: str,
    agent: Agent,
    defender: str | Mapping[str, Any] = "auto",
    *,
    game: str = "xiangqi",
    budgets: Mapping[str, int] | None = None,
) -> tuple[TrialSummary, dict[str, Any]]:
    """Play one trial, and return its summary and its record. Nothing is written to disk.

    `case` may be a built-in case's id, and `defender` a backend or the config's section.
    """
    config = load_config(
        {
            "game": game,
            "mode": mode,
            "defender": dict(defender) if isinstance(defender, Mapping) else defender,
            "budgets": dict(budgets or {}),
            "run": {"trials": 1},
        }
    )
    entrant, cases = given_entrant(config, agent, None), case_set(config, [case])
    [played] = cases.chosen

    async def play() -> tuple[TrialSummary, dict[str, Any]]:
        async with EnginePool() as pool:
            [runner], halt = await line_up(config, pool, [entrant], cases), Halt()
            header, trial = runner.header(played, 1), runner.start(played)
            caller = Caller(entrant.make_provider(), entrant.model, config.run, halt)
            while not trial.is_over:
                trial.take(await runner.next_input(header, trial, {runner.name: caller}, halt))
        record = runner.record(header, trial, suite_places(cases)[played.id])
        return summarize(record, ""), msgspec.json.decode(msgspec.json.encode(record))

    return run_blocking(play)
