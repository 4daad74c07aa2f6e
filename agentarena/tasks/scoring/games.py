"""What the rows of whole games share."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from agentarena.core.game import points_of
from agentarena.core.text import counted
from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import Tally
from agentarena.metrics.metric import PooledMetric
from agentarena.metrics.row import Column, Fields
from agentarena.metrics.scoring import Scoring
from agentarena.records.summary import TrialSummary

RECORD = Column.of("W-D-L", "{wins}-{draws}-{losses}", "Wins, draws and losses.")


def points(game: TrialSummary) -> float:
    return points_of(game.facts.side, game.winner)


def record_fields(group: Group) -> Fields:
    results = Counter(map(points, group.trials))
    return Fields(games=results.total(), wins=results[1], draws=results[0.5], losses=results[0])


def _first_tries(games: Sequence[TrialSummary]) -> Tally:
    conduct = [game.facts.conduct for game in games]
    return sum(each.legal_at_first_try for each in conduct), sum(each.turns for each in conduct)


FIRST_TRY_LEGAL = PooledMetric(
    "first_try_legal_rate",
    "Legal 1st try",
    _first_tries,
    unit="%",
    about="Turns whose first try was a legal move.",
)


class GameScoring(Scoring):
    noun = "game"

    def unit(self, trial: TrialSummary) -> Hashable:
        """Players without randomness repeat their games, and a repeat shows nothing new."""
        return trial.facts.digest, trial.facts.side, trial.facts.opponent

    def notes(self, row: Fields) -> Iterator[str]:
        if row.get("distinct_games", row.games) < row.games:
            yield f"{row.distinct_games} of {row.games} games distinct"
        if repeats := row.get("repeats_left_out"):
            yield f"{counted(repeats, 'repeated game')} not counted"
