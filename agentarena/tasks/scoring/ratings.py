"""The rating task's rows: one for each model and ladder."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from agentarena.core.results import Reason
from agentarena.core.text import counted
from agentarena.metrics.groups import Group, group_of, pools
from agentarena.metrics.intervals import Estimate
from agentarena.metrics.metric import FittedMetric
from agentarena.metrics.row import NOTHING, Breakdown, Column, Fields
from agentarena.records.summary import TrialSummary
from agentarena.tasks.rating_search import Search, stored_rating, stored_target
from agentarena.tasks.scoring.games import (
    FIRST_TRY_LEGAL,
    RECORD,
    GameScoring,
    points,
    record_fields,
)


def _search(group: Group) -> Search:
    rules = stored_rating(group.first.settings)
    return Search(rules.rungs, [(rules.rung(g.facts.opponent), points(g)) for g in group.trials])


def _fit(group: Group, level: float) -> Estimate:
    if not group.trials:
        return Estimate()
    search = _search(group)
    rating, low, high = map(round, search.results.estimate(level))
    rungs = stored_rating(group.first.settings).rungs
    if search.off_ladder == "below":
        return Estimate(None, (None, max(high, rungs[0].rating)), len(group.trials))
    if search.off_ladder == "above":
        return Estimate(None, (min(low, rungs[-1].rating), None), len(group.trials))
    return Estimate(rating, (low, high), len(group.trials))


def _against_rung(part: Group) -> Fields:
    rung = stored_rating(part.first.settings).rung(part.trials[0].facts.opponent)
    return Fields(record_fields(part), rating=rung.rating)


RATING = FittedMetric(
    "rating", "Rating", _fit, are_rows_independent=True, digits=0, about="Random play is 0."
)
_LADDER_ERROR = Column(
    "Ladder's error",
    lambda row: NOTHING if row.ladder_error is None else f"±{row.ladder_error}",
    "The 95% margin of the nearest rung's own rating.",
)


class RatingScoring(GameScoring):
    pairs_cases = False
    breakdowns = (
        Breakdown(
            "by_opponent",
            "By rung",
            "Rung",
            lambda game: [game.facts.opponent],
            _against_rung,
            [Column.of("Its rating", "{rating}"), RECORD],
            lambda name, figures: figures.rating,
        ),
    )

    def __init__(self) -> None:
        super().__init__(RATING, FIRST_TRY_LEGAL)

    def groups(self, trials: Sequence[TrialSummary], n: int, split: str | None) -> Iterable[Group]:
        for each in pools(() if split else trials, lambda t: stored_rating(t.settings).scale):
            group = group_of(*each).earliest(1)
            by_place = {game.suite.index: game.case_id for game in group.trials}
            # Short games, such as forfeits, finish first, so only an unbroken run is fair.
            unbroken = next(place for place in count() if place not in by_place) // 2 * 2
            yield group.only({by_place[place] for place in range(unbroken)})

    def place(self, row: Fields) -> float:
        return {"above": -1, "below": 1}.get(row.off_ladder, 0) if row.games else 2

    def fields(self, group: Group, n: int, figures: Fields) -> dict[str, Any]:
        games, played = group.trials, [*group.trials, *group.uncounted]
        last = max(played, key=lambda game: (game.suite.index, game.started_at))
        rules, margin = stored_rating(last.settings), stored_target(last.case).margin
        search, waiting = _search(group), len({game.case_id for game in played}) - len(games)
        is_settled = search.is_settled(margin) and not len(games) % (2 * rules.pairs_at_once)
        nearest = min(rules.rungs, key=lambda rung: abs(rung.rating - (figures.rating or 0)))
        return record_fields(group) | {
            "partial": bool(waiting) or not (is_settled or len(games) >= last.suite.size),
            "scale": rules.scale,
            "off_ladder": search.off_ladder,
            "ladder_error": None if figures.rating is None else nearest.error,
            "target_margin": margin,
            "games_waiting": waiting,
            "repeats_left_out": len(group.uncounted) - waiting,
            "forfeits": sum(game.gave_up for game in games),
            "draws_by_ply_cap": sum(game.reason == Reason.PLY_CAP for game in games),
        }

    def describe(self, row: Fields) -> list[str]:
        return [f"on the scale {row.scale}"]

    def columns(self, rows: Sequence[Fields]) -> list[Column]:
        legal = FIRST_TRY_LEGAL.column(with_interval=False)
        return [RATING.column(), _LADDER_ERROR, Column.of("Games", "{games}"), RECORD, legal]

    def notes(self, row: Fields) -> Iterator[str]:
        if row.off_ladder:
            yield f"{row.off_ladder} the ladder's {'foot' if row.off_ladder == 'below' else 'top'}"
        if row.forfeits:
            yield f"{row.forfeits} of {counted(row.games, 'game')} forfeited"
        if row.games_waiting:
            yield f"{counted(row.games_waiting, 'game')} waiting for earlier ones"
        yield from super().notes(row)
