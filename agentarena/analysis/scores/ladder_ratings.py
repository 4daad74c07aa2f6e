"""The rating task's rows: one for each model and ladder."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal

from msgspec import Struct

from agentarena.analysis.scores.rows import (
    BaseRow,
    ScoredRow,
    Scoring,
    count_endings,
    first_try_legal_rate,
    identity_fields,
    reply_fields,
)
from agentarena.analysis.scores.statistics import Interval
from agentarena.core.results import GIVING_UP, Reason
from agentarena.records.summary import TrialSummary
from agentarena.tasks.ladder import Rung
from agentarena.tasks.match import points_of
from agentarena.tasks.rating import stored_rating, stored_target
from agentarena.tasks.rating_search import Search


class AgainstRung(Struct, frozen=True):
    rating: int
    wins: int
    draws: int
    losses: int


class RatingRow(BaseRow, frozen=True):
    scale: str
    """Ratings can be compared only where this is the same."""
    rating: int | None
    """Null if the model is off the ladder, or has not finished its first pair."""
    rating_95ci: Interval
    """The interval, with the rungs' ratings taken as exact."""
    off_ladder: Literal["below", "above"] | None
    ladder_error: int | None
    """The 95% margin of the nearest rung, which moves neighbours on one scale alike."""
    target_margin: float
    games: int
    wins: int
    draws: int
    losses: int
    games_waiting: int
    """Games that finished before an earlier game or their pair, and so do not count yet."""
    repeats_left_out: int
    forfeits: int
    """Losses that were not on the board, resignations included."""
    draws_by_ply_cap: int
    first_try_legal_rate: float | None
    by_opponent: dict[str, AgainstRung]
    endings: dict[str, int]


def rating_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    pools: dict[tuple[object, ...], list[TrialSummary]] = defaultdict(list)
    for trial in () if scoring.split else trials:
        pools[trial.game, trial.model, trial.settings_digest].append(trial)
    for pool in pools.values():
        pool.sort(key=lambda game: (game.suite.index, game.started_at, game.id))
        row = _row(pool)
        standing = row.rating or {"above": 1e9, "below": -1e9}.get(row.off_ladder or "", 0)
        order = row.scale, not row.games, -standing, row.model
        left_out = {game.path for game in pool} - {game.path for game in _counted(pool)}
        yield ScoredRow(row, [[game] for game in pool], order, uncounted=frozenset(left_out))


def _earliest(pool: Sequence[TrialSummary]) -> dict[int, TrialSummary]:
    """Return the earliest playing of each game, by its place in the plan."""
    return {game.suite.index: game for game in reversed(pool)}


def _counted(pool: Sequence[TrialSummary]) -> list[TrialSummary]:
    by_place = _earliest(pool)
    # Short games finish first, and a forfeit is the shortest, so only an unbroken run is fair.
    unbroken = next(place for place in count() if place not in by_place) // 2 * 2
    return [by_place[place] for place in range(unbroken)]


def _row(pool: Sequence[TrialSummary]) -> RatingRow:
    first, last = pool[0], pool[-1]
    rules, margin = stored_rating(first.settings), stored_target(last.case).margin
    games, by_place = _counted(pool), _earliest(pool)
    facts = [game.match for game in games if game.match]
    results = [
        (rules.rung(each.opponent), points_of(each.side, game.winner))
        for game, each in zip(games, facts, strict=True)
    ]
    search = Search(rules.rungs, results)
    rating, low, high = map(round, search.estimate)
    is_rated = bool(games) and not search.off_ladder
    is_out_of_games = len(games) >= last.suite.size
    is_settled = search.is_settled(margin) and not len(games) % (2 * rules.pairs_at_once)
    wins, draws, losses = _tally(results)
    nearest = min(rules.rungs, key=lambda rung: abs(rung.rating - rating))
    met = {rung for rung, _ in results}
    return RatingRow(
        **identity_fields(first),
        standard=all(game.standard for game in pool),
        partial=len(by_place) > len(games) or not (is_settled or is_out_of_games),
        scale=rules.scale,
        rating=rating if is_rated else None,
        rating_95ci=(low, high) if is_rated else (None, None),
        off_ladder=search.off_ladder,
        ladder_error=nearest.error if is_rated else None,
        target_margin=margin,
        games=len(games),
        wins=wins,
        draws=draws,
        losses=losses,
        games_waiting=len(by_place) - len(games),
        repeats_left_out=len(pool) - len(by_place),
        forfeits=sum(game.reason in GIVING_UP and not game.passed for game in games),
        draws_by_ply_cap=sum(game.reason == Reason.PLY_CAP for game in games),
        first_try_legal_rate=first_try_legal_rate(facts),
        by_opponent={
            rung.name: AgainstRung(rung.rating, *_tally([r for r in results if r[0] == rung]))
            for rung in rules.rungs
            if rung in met
        },
        endings=count_endings(games),
        **reply_fields([game.totals for game in by_place.values()]),
    )


def _tally(results: Sequence[tuple[Rung, float]]) -> tuple[int, int, int]:
    counts = Counter(points for _, points in results)
    return counts[1], counts[0.5], counts[0]
