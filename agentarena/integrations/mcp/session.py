"""One client's sitting at a whole suite."""

from contextlib import nullcontext
from pathlib import Path

from agentarena.agents.mcp.sitting import Sitting
from agentarena.config.model_schema import ModelConfig, Price
from agentarena.config.providers import MCP_PROVIDER
from agentarena.config.schema import Config
from agentarena.core.errors import UserError
from agentarena.integrations.mcp.private_folder import PrivateFolder
from agentarena.records.reading import read_record
from agentarena.records.summary import TrialSummary
from agentarena.running.entrants import Entrant
from agentarena.running.lineup import checked_setup
from agentarena.running.suite.plan import Plan, Planner
from agentarena.running.suite.progress import SuiteReport
from agentarena.running.suite.stages import Suite
from agentarena.tasks.setup import has_named_opponents, require_single_model_task


def client_config(config: Config) -> Config:
    """One game at a time, and of the model only what still applies: its name and its wording."""
    require_single_model_task(config, "an MCP client")
    if len(config.entrants) != 1:
        problem = "the config lists several models" if config.entrants else "no model is named"
        raise UserError(f"{problem}; pass --model NAME, the label for the client's records")
    (named,) = config.entrants
    named.check_keys(MCP_PROVIDER)
    config = config.for_model(named)
    # The client pays for itself, so a cap counts only a model that it plays against.
    free = Price(input=0, output=0)
    model = ModelConfig(name=named.name, template=named.template, price=free)
    model = model.model_copy(update={"provider": MCP_PROVIDER})  # No config may name it.
    checked_setup(config, config.modes[0], model)
    # A game that fails is set aside, and does not come back in the middle of the sitting.
    run = config.run.model_copy(update={"workers": 1, "max_extra_attempts": 0})
    return config.model_copy(update={"model": model, "models": [], "run": run})


class _Suite(Suite):
    private: PrivateFolder | None = None

    async def _open(self, planner: Planner, config: Config) -> Plan:
        """Hide the unfinished cases once every check has passed, and before the first prompt."""
        plan = await super()._open(planner, config)
        if self.private:
            batch = plan.batch(next(plan.batches()), tidy=False)
            finished = (job.case.id for job, _ in batch.finished)
            self.private.begin(finished, (job.case.id for job in (*batch.jobs, *batch.blocked)))
        return plan


class Session(Sitting):
    def __init__(self, config: Config) -> None:
        self.config, private = client_config(config), None
        if not has_named_opponents(config):  # A match has no solution to hide.
            private = PrivateFolder(config.run.output_dir, self.config.model.name)
            self.config.run.output_dir = private.path
        entrant = Entrant(self.config.model, {"provider": MCP_PROVIDER}, lambda: self)
        self.suite = _Suite(self.config, entrant, on_trial=self._note_ending)
        self.suite.private = private
        self.report = SuiteReport()
        super().__init__(self.suite.halt)

    async def run(self) -> None:
        """Returns when the suite has ended. If it was stopped, `suite.halt.cause` says why."""
        try:
            with self.suite.private.opened() if self.suite.private else nullcontext():
                self.report = await self.suite.run()
        except Exception as error:
            self.suite.halt.request(error)
        self.has_ended = True

    async def planned(self) -> bool:
        """Waits until the suite is checked and its folder is claimed. False if that failed."""
        await self._until(lambda: self.suite.progress.started is not None)
        return self.suite.progress.started is not None

    def progress(self) -> str:
        progress = self.suite.progress
        counts = f"Games finished: {progress.done} of {progress.total}. Won: {progress.passes}."
        if progress.unscored:
            counts += (
                f" Set aside after a failure that the server's log names: {progress.unscored}."
            )
        if self._is_past_the_last:
            return f"{counts} No game is left to play."
        if self._has_stopped:
            return f"{counts} The run has stopped, and the server's log says why."
        return counts if self.shown else f"{counts} Call start_game to go on."

    @property
    def _has_stopped(self) -> bool:
        """Judging goes on past the cap, and may take hours."""
        return self.has_ended or self.suite.is_only_judging

    @property
    def _is_past_the_last(self) -> bool:
        return self._game > self.suite.progress.total

    @property
    def _game(self) -> int:
        """The number of the current game. With one worker, all earlier ones have ended."""
        return self.suite.progress.done + self.suite.progress.unscored + 1

    def _note_ending(self, trial: TrialSummary, path: Path) -> None:
        self.note_ending(self._game - 1, read_record(path).messages[-1].content)
        if self.suite.private:
            self.suite.private.note_finished(trial.case_id)
