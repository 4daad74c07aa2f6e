"""Schedules a suite's trials, each on its own, and stores what they produce."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import anyio
import anyio.to_thread
import msgspec

from agentarena.agents.base import CallError, TransientCallError
from agentarena.config.schema import Config
from agentarena.core.errors import EngineError
from agentarena.core.messages import Message
from agentarena.core.text import one_line
from agentarena.running import machine
from agentarena.running.caller import Caller, GivenUpError
from agentarena.running.engines.pool import EnginePool
from agentarena.running.halt import Halt, HaltedError
from agentarena.running.log import log
from agentarena.running.plan import Job, Plan, make_plan
from agentarena.running.players import Entrant
from agentarena.running.progress import Progress, SuiteReport, Unscored
from agentarena.running.spending import CapReachedError, Spending
from agentarena.running.watch import ReplyWatch
from agentarena.storage.files import write_atomically
from agentarena.storage.journal import DamagedJournalError, Journal
from agentarena.storage.layout import journal_path
from agentarena.storage.summary import TrialSummary, summarize
from agentarena.tasks.trial import Input

OnTrial = Callable[[TrialSummary, Path], object]

_SPARE_FILES = 256
_ENGINE_FAILURES_IN_A_ROW = 10


class Suite:
    def __init__(
        self,
        config: Config,
        entrant: Entrant | None = None,
        cases: Iterable[object] | None = None,
        on_trial: OnTrial | None = None,
    ) -> None:
        self.halt = Halt()
        self.progress = Progress()
        self._config = config
        self._entrant = entrant
        self._cases = cases
        self._on_trial = on_trial
        self._callers: dict[str, Caller] = {}
        self._unfinished: dict[Job, None] = {}
        self._engine_failures = 0
        self._watch = ReplyWatch()
        self._report = SuiteReport()

    async def run(self) -> SuiteReport:
        """If the run was stopped early, `halt.cause` says why."""
        async with AsyncExitStack() as stack:
            pool = await stack.enter_async_context(EnginePool())
            locks = stack.enter_context(ExitStack())
            plan = await make_plan(self._config, pool, locks, self._entrant, self._cases)
            run, models = self._config.run, [driver.entrant.model for driver in plan.drivers]
            self._spending = await anyio.to_thread.run_sync(Spending, models, run.max_cost)
            await anyio.to_thread.run_sync(self._spending.count_folder, run.output_dir)
            for job in plan.jobs:
                entrant = job.driver.entrant
                if entrant.model.name not in self._callers:
                    player = entrant.make_player()
                    stack.push_async_callback(_close, player.aclose)
                    caller = Caller(player, entrant.model, run, self.halt)
                    self._callers[entrant.model.name] = caller
            await self._play_all(plan)
        return self._conclude(plan)

    async def _play_all(self, plan: Plan) -> None:
        progress, queue = self.progress, deque(plan.jobs)
        self._unfinished = dict.fromkeys([*plan.blocked, *plan.jobs])
        progress.total, progress.passes = plan.total, plan.passes
        progress.done, progress.unscored = plan.total - len(self._unfinished), len(plan.blocked)
        progress.started, progress.cap = time.monotonic(), self._spending.cap
        self._mind_the_cap()
        workers = min(self._config.run.workers, len(queue))
        machine.allow_open_files(2 * workers + _SPARE_FILES)
        async with anyio.create_task_group() as tasks:
            for _ in range(workers):
                tasks.start_soon(self._work, queue)

    async def _work(self, queue: deque[Job]) -> None:
        while queue and not self.halt.cause:
            job = queue.popleft()
            try:
                await self._play(job)
            except HaltedError:
                return
            except (CallError, EngineError, DamagedJournalError) as error:
                if self._should_try_again(job, error):
                    queue.append(job)
                else:
                    self.progress.unscored += 1
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                # Whatever went wrong, the other trials' replies in flight are still saved.
                self.halt.request(error)

    def _should_try_again(self, job: Job, error: Exception) -> bool:
        job.reason, job.failures = str(error), job.failures + 1
        if isinstance(error, GivenUpError):
            return False
        name = job.driver.entrant.model.name
        log.warning(f"{name}, {job.case.id}, trial {job.number}: {error}")
        self._report.api_failures += isinstance(error, CallError)
        if isinstance(error, EngineError):
            # Without a working defender, every further call would be paid for and left waiting.
            self._engine_failures += 1
            if self._engine_failures >= _ENGINE_FAILURES_IN_A_ROW:
                self.halt.request(error)
        may_pass = isinstance(error, TransientCallError)
        return may_pass and job.failures <= self._config.run.max_extra_attempts

    async def _play(self, job: Job) -> None:
        driver, path = job.driver, job.path
        caller = self._callers[driver.entrant.model.name]
        if caller.given_up:
            raise GivenUpError(str(caller.given_up))
        journal = Journal(journal_path(path))
        heading = journal.heading or driver.heading(job.case, job.number)
        trial = journal.resume(driver.terms.start(job.case))

        async def keep(given: Input) -> Input:
            if not isinstance(given, Message):
                self._engine_failures = 0
                journal.append(heading, given)
                return given
            history = trial.messages(trial.agent_to_reply or "")
            reply = given
            try:
                reply = self._spending.charge(heading.model, history, given)
            finally:  # Paid for, so it is kept even if it cannot be priced.
                journal.append(heading, reply)
            self.progress.count(reply)
            self._watch.see(heading.model, history, reply)
            self._mind_the_cap()
            if caller.player.is_paid:
                await anyio.to_thread.run_sync(journal.sync)
            return reply

        await driver.play(heading, trial, caller, self.halt, keep)
        record = driver.record(heading, trial, job.place)
        await anyio.to_thread.run_sync(write_atomically, path, msgspec.json.encode(record) + b"\n")
        journal.discard()
        self._finish(job, summarize(record, str(path)))

    def _mind_the_cap(self) -> None:
        self.progress.spent = self._spending.spent
        if reached := self._spending.over_cap():
            self.halt.request(reached)

    def _finish(self, job: Job, summary: TrialSummary) -> None:
        del self._unfinished[job]
        self._report.trials_played += 1
        self._report.passes += summary.passed
        self.progress.done += 1
        self.progress.played += 1
        self.progress.passes += summary.passed
        log.debug(f"{summary.model}, {summary.case_id}: {summary.status} ({summary.reason})")
        if self._on_trial:
            self._on_trial(summary, job.path)

    def _conclude(self, plan: Plan) -> SuiteReport:
        self._watch.conclude()
        if isinstance(self.halt.cause, CapReachedError):
            # Asked again, since the calls that were in flight have added to the total.
            self.halt.cause = self._spending.over_cap() if self._unfinished else None
        report, cause = self._report, self.halt.cause
        stopped = "interrupted" if isinstance(cause, KeyboardInterrupt) else one_line(str(cause))
        report.unscored = [
            Unscored(
                job.driver.entrant.model.name,
                job.driver.settings.setting,
                job.case.id,
                job.number,
                job.reason or stopped,
                failed=job.reason is not None,
            )
            for job in self._unfinished
        ]
        cells = {(left.model, left.setting, left.case_id): None for left in report.unscored}
        report.incomplete_cells = [case_id for _, _, case_id in cells]
        report.completed_cells = plan.cells - len(cells)
        report.folders = plan.folders
        return report


async def _close(close: Callable[[], Awaitable[None]]) -> None:
    with anyio.move_on_after(1, shield=True):
        await close()
