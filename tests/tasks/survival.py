"""A task that the package does not know: last some plies of a game without being mated."""

from pydantic import PositiveInt

from agentarena.config.sections import Section
from agentarena.core.cases import Case
from agentarena.core.game import Outcome
from agentarena.metrics import Metric, PassRates
from agentarena.tasks.base import CaseSet, Task
from agentarena.tasks.schedule import PlannedTrial, Schedule, suite_places


class SurvivalConfig(Section):
    plies: PositiveInt = 4
    until_a_failure: bool = False


class Survival(Task):
    name = "survival"
    defaults = {"game": "chess", "protocol": "plain"}  # noqa: RUF012
    sections = {"survival": SurvivalConfig}  # noqa: RUF012
    scoring = PassRates(Metric("mean_plies", "Plies", lambda trial: trial.plies))
    outcome_at_cap = None

    @classmethod
    def own_settings_in(cls, config):
        return {"plies": config.section(SurvivalConfig).plies}

    def cases(self, game, config):
        cases = (Case("start", game.start_fen),)
        return CaseSet(cases, cases)

    def schedule(self, settings, config, cases, models):
        if config.survival.until_a_failure:
            return UntilAFailure(cases, models[0], config.modes[0], config.run.trials)
        return super().schedule(settings, config, cases, models)

    def goal(self, game, mode):
        return f"Last {self.own_settings['plies']} plies."

    def stop_rule(self, game, case, budgets):
        def lasted(moves, outcome):
            is_through = len(moves) >= self.own_settings["plies"]
            return outcome or (Outcome(game.sides[0], "survived") if is_through else None)

        return lasted

    def rewards(self, play):
        return {"reward": len(play.moves) / self.own_settings["plies"]}


class UntilAFailure(Schedule):
    def __init__(self, cases, model, mode, most):
        self._cases, self._seat = cases, (model, mode)
        self.size = self.trials_each = most

    def batches(self, stored):
        [case] = self._cases.chosen
        for number in range(1, self.size + 1):
            yield [PlannedTrial(*self._seat, case, number, suite_places(self._cases)[case.id])]
            if stored(*self._seat)[case.id, number].result.status == "fail":
                return
