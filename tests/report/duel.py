"""A task of whole games that the package does not know, with a metric and a breakdown."""

from agentarena.metrics import Metric, Scoring
from agentarena.metrics.row import Breakdown
from agentarena.metrics.scoring import figures_of
from agentarena.tasks.match import Match

LENGTH = Metric("length", "Length", lambda game: game.plies, about="The plies of a game.")


class DuelScoring(Scoring):
    breakdowns = (
        Breakdown(
            "by_side",
            "Length by side",
            "Side",
            lambda game: [game.facts.side],
            lambda part: figures_of([LENGTH], part),
            [LENGTH.column(with_interval=False)],
        ),
    )


class Duel(Match):
    name = "duel"
    scoring = DuelScoring(LENGTH)
