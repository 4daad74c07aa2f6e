"""A task for agentarena: last some plies of a game without losing."""

from pydantic import PositiveInt

from agentarena.config.sections import Section
from agentarena.core.cases import Case
from agentarena.core.game import Outcome
from agentarena.metrics import Metric, PassRates
from agentarena.tasks.base import CaseSet, Task


class SurvivalConfig(Section):
    plies: PositiveInt = 40


class Survival(Task):
    name = "survival"
    defaults = {"game": "chess", "protocol": "plain"}
    sections = {"survival": SurvivalConfig}
    scoring = PassRates(Metric("plies_lasted", "Plies lasted", lambda trial: trial.plies))
    outcome_at_cap = None

    @classmethod
    def own_settings_in(cls, config):
        return {"plies": config.section(SurvivalConfig).plies}

    def cases(self, game, config):
        """Return the position after each first move. The agent plays the side to move."""
        board, cases = game.board(game.start_fen), []
        for move in board.legal_moves():
            board.push(move)
            cases.append(Case(f"after-{move}", board.fen()))
            board.pop()
        return CaseSet(tuple(cases), tuple(cases)).narrowed(config.cases, "among the openings")

    def goal(self, game, mode):
        return (
            f"You are playing {game.name}. Do not lose within {self.own_settings['plies']} plies."
        )

    def stop_rule(self, game, case, budgets):
        survived = Outcome(game.board(case.fen).turn, "survived")

        def after_each_ply(moves, outcome):
            if outcome and outcome.winner in game.sides:
                return outcome
            return survived if outcome or len(moves) >= self.own_settings["plies"] else None

        return after_each_ply
