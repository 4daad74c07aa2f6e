"""Works out which trials a config asks for, and which of them are still to play."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread
import filelock

from agentarena.config.schema import Config
from agentarena.core.cases import Case
from agentarena.core.digest import digest
from agentarena.core.errors import UserError
from agentarena.core.plugins import load_game
from agentarena.running.driver import Driver
from agentarena.running.engines.choosing import AUTO
from agentarena.running.engines.defender import Defender
from agentarena.running.engines.pool import EnginePool
from agentarena.running.folder import Contents, claimed
from agentarena.running.log import log
from agentarena.running.players import Entrant, configured_entrant
from agentarena.storage.files import write_atomically, writing
from agentarena.storage.layout import journal_path, record_path, trials_folder
from agentarena.storage.record import SuitePlace
from agentarena.tasks import case_set, get_task, given_case_set
from agentarena.tasks.base import CaseSet
from agentarena.tasks.terms import Terms


@dataclass(eq=False, slots=True)
class Job:
    """One trial that has no record yet."""

    driver: Driver
    folder: Path
    case: Case
    place: SuitePlace
    number: int
    failures: int = 0
    reason: str | None = None
    """Why it was last left unfinished."""

    @property
    def path(self) -> Path:
        return record_path(self.folder, self.case.id, self.number)


@dataclass
class Plan:
    cells: int = 0
    total: int = 0
    passes: int = 0
    jobs: list[Job] = field(default_factory=list)
    blocked: list[Job] = field(default_factory=list)
    """Trials whose record is damaged. Playing them again is the user's decision."""
    folders: list[Path] = field(default_factory=list)
    drivers: list[Driver] = field(default_factory=list)


def suite_places(cases: CaseSet) -> dict[str, SuitePlace]:
    size = len(cases.source if cases.split else cases.chosen)
    whole = digest([(case.id, case.fen) for case in cases.source])
    return {
        case.id: SuitePlace(cases.split, index, size, whole)
        for index, case in enumerate(cases.source)
    }


def choose_cases(config: Config, given: Iterable[object] | None, store: bool = False) -> CaseSet:
    """The cases passed in from Python, or else the config's."""
    if given is not None:
        return given_case_set(config, given)
    cases = case_set(config)
    if store and cases.to_store:
        path = cases.to_store[0]
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.with_name(".puzzles.lock")):
                # Another process may have drawn its own puzzles meanwhile. The first draw holds.
                cases = case_set(config) if path.exists() else cases
                if cases.to_store:
                    write_atomically(*cases.to_store)
    for notice in cases.notices:
        log.warning(notice)
    return cases


async def open_defender(config: Config, pool: EnginePool) -> Defender | None:
    if not get_task(config.task).has_defender:
        return None
    return await Defender.open(pool, load_game(config.game), config.defender)


async def make_plan(
    config: Config,
    pool: EnginePool,
    locks: ExitStack | None,
    entrant: Entrant | None,
    cases: Iterable[object] | None,
) -> Plan:
    """Every mistake that can be found before a paid call is found here.

    The folders stay claimed until `locks` closes. With None, nothing is written.
    """
    game = load_game(config.game)
    if not entrant and not config.entrants:
        raise UserError("no model is named; pass --model NAME, or set model.name in the config")
    to_play = await anyio.to_thread.run_sync(choose_cases, config, cases, locks is not None)
    entrants = (
        [entrant]
        if entrant
        else [await configured_entrant(model, config, game, pool) for model in config.entrants]
    )
    defender = await open_defender(config, pool)
    drivers = [
        Driver(config, each, Terms.from_config(config, mode, each.model), defender, to_play)
        for each in entrants
        for mode in config.modes
    ]
    _announce(config, defender, drivers, to_play.chosen)

    plan, by_id = Plan(drivers=drivers), {case.id: case for case in to_play.chosen}
    held = []
    for driver in drivers:
        folder = trials_folder(config.run.output_dir, driver.entrant.model.name, driver.settings)
        if locks:
            locks.enter_context(claimed(folder))
        contents = await anyio.to_thread.run_sync(Contents.read, folder, driver.settings, by_id)
        held.append((driver, folder, contents))
        plan.folders.append(folder)
    _list_jobs(plan, held, to_play, config.run.trials, tidy=locks is not None)
    return plan


def _list_jobs(
    plan: Plan,
    held: Sequence[tuple[Driver, Path, Contents]],
    cases: CaseSet,
    trials: int,
    *,
    tidy: bool,
) -> None:
    """Games under way come first. Then every case's first trial, so a cut run is a fair sample."""
    places, fresh = suite_places(cases), []
    plan.cells = len(held) * len(cases.chosen)
    plan.total = plan.cells * trials
    for number in range(1, trials + 1):
        for case in cases.chosen:
            key = (case.id, number)
            for driver, folder, contents in held:
                job = Job(driver, folder, case, places[case.id], number)
                if key in contents.passed:
                    plan.passes += contents.passed[key]
                    if tidy and key in contents.under_way:
                        journal_path(job.path).unlink(missing_ok=True)
                elif key in contents.under_way:
                    plan.jobs.append(job)
                elif contents.damaged and job.path in contents.damaged:
                    job.reason = (
                        f"{job.path} is damaged: {contents.damaged[job.path]}; "
                        "restore it, or delete it to play the trial again"
                    )
                    plan.blocked.append(job)
                else:
                    fresh.append(job)
    plan.jobs += fresh


def _announce(
    config: Config, defender: Defender | None, drivers: Sequence[Driver], cases: Sequence[Case]
) -> None:
    said = ""
    if defender:
        identity = defender.main.identity
        how = "auto chose " if config.defender.backend == AUTO else ""
        said = f"defender: {how}{identity.backend} ({identity.name}); "
    departures = dict.fromkeys(
        key
        for driver in drivers
        for case in cases
        for key in driver.terms.task.departures(driver.terms.game, driver.settings, case)
    )
    if departures:
        log.warning(f"{said}this run is non-standard, by its {', '.join(departures)}")
    else:
        log.info(f"{said}this run is standard")
