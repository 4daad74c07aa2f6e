"""The metrics of a match: points and ACPL, over all its games and against each opponent."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from agentarena.config.providers import provider_entry
from agentarena.core.centipawns import DECIDED_AT, LIMIT, acpl, acpl_undecided, losses
from agentarena.core.digest import digest
from agentarena.core.game import Game
from agentarena.core.plugins import game_names, load_game
from agentarena.core.results import Reason
from agentarena.core.text import counted
from agentarena.metrics.groups import Group, group_of, pools
from agentarena.metrics.intervals import Tally
from agentarena.metrics.metric import UNKNOWN, BaseMetric, Metric, PooledMetric
from agentarena.metrics.row import Breakdown, Column, Fields
from agentarena.metrics.scoring import figures_of
from agentarena.records.record import Totals
from agentarena.records.summary import TrialSummary
from agentarena.tasks.scoring.games import (
    FIRST_TRY_LEGAL,
    RECORD,
    GameScoring,
    points,
    record_fields,
)

FULL_SKILL = 20


def _acpl(game: TrialSummary, *, penalty: bool = True, undecided: bool = False) -> float | None:
    if not (game.judgement and (scores := game.judgement.scores)):
        return UNKNOWN
    is_first, resigned = game.judgement.first_to_move == game.facts.side, game.gave_up and penalty
    if undecided:
        return acpl_undecided(scores, moved_first=is_first, resigned=resigned)
    return acpl(losses(scores)[not is_first :: 2], resigned=resigned)


def _rationales(games: Sequence[TrialSummary]) -> Tally:
    replies = sum(game.totals.replies for game in games if game.totals)
    return sum(game.facts.conduct.rationales for game in games), replies


POINTS = Metric("points_rate", "Points", points, unit="%", about="A draw is half a win.")
WIN_RATE = Metric("win_rate", "Win", lambda game: game.passed, unit="%")
ACPL = Metric(
    "acpl",
    "ACPL",
    _acpl,
    lower_is_better=True,
    about=f"The centipawns that a move loses. Giving up is one more move, which loses {LIMIT:,}.",
)
MOVES_ACPL = Metric(
    "acpl_without_penalty",
    "No penalty",
    partial(_acpl, penalty=False),
    lower_is_better=True,
    about="ACPL without what giving up adds.",
)
UNDECIDED_ACPL = Metric(
    "acpl_undecided",
    "Undecided ACPL",
    partial(_acpl, undecided=True),
    lower_is_better=True,
    about=f"ACPL over the moves made while neither side led by {DECIDED_AT}.",
)
_RATIONALES = PooledMetric("rationale_rate", "Rationale", _rationales, unit="%")
_METRICS = POINTS, WIN_RATE, ACPL, MOVES_ACPL, UNDECIDED_ACPL, FIRST_TRY_LEGAL, _RATIONALES
_COLUMNS = [
    *(POINTS.column(), RECORD, ACPL.column(), UNDECIDED_ACPL.column()),
    *(each.column(with_interval=False) for each in (MOVES_ACPL, FIRST_TRY_LEGAL, _RATIONALES)),
    Column.of("Out of retries", "{resignations_by_retries}"),
]


def _counts(group: Group) -> dict[str, int]:
    given_up = [game.reason for game in group.trials if game.gave_up]
    return record_fields(group) | {
        "unjudged_games": sum(not (t.judgement and t.judgement.scores) for t in group.trials),
        "distinct_games": len({(game.facts.digest, game.facts.side) for game in group.trials}),
        "resignations": len(given_up),
        "resignations_by_retries": given_up.count(Reason.RESIGNATION_BY_RETRIES),
    }


_BY_OPPONENT = Breakdown(
    "by_opponent",
    "By opponent",
    "Opponent",
    lambda game: [game.facts.opponent],
    lambda part: Fields(figures_of(_METRICS, part) | _counts(part)),
    _COLUMNS,
)


class MatchScoring(GameScoring):
    has_a_row_per_judge = True
    breakdowns = (_BY_OPPONENT,)

    def __init__(self) -> None:
        super().__init__(*_METRICS)

    def groups(self, trials: Sequence[TrialSummary], n: int, split: str | None) -> Iterable[Group]:
        """Only a game's first playing counts, so that a shard run twice does not weigh double."""
        found = pools(() if split else trials, lambda game: digest(game.settings.match)[:8])
        return (group_of(*each).earliest(1) for each in found)

    def unit(self, trial: TrialSummary) -> Hashable:
        """Against an opponent that plays by chance, a game is new evidence even if it repeats."""
        stored = trial.settings.match["opponents"][trial.facts.opponent]
        player = stored.get("model", stored)
        is_weakened = int(player.get("options.Skill Level", FULL_SKILL)) < FULL_SKILL
        is_random = provider_entry(player.get("provider")).stands_in_for_engine
        return trial.case_id if is_weakened or is_random else super().unit(trial)

    def ranked_by(self, rows: Sequence[Fields]) -> Sequence[BaseMetric]:
        """Only the challenge's own match goes by ACPL, which a player lowers by losing early."""
        is_challenge = all(row.standard_rules for row in rows)
        return (ACPL, WIN_RATE) if is_challenge else (POINTS, UNDECIDED_ACPL)

    def fields(self, group: Group, n: int, figures: Fields) -> dict[str, Any]:
        games = group.trials
        rivals = Totals.sum(filter(None, (game.facts.rival_totals for game in games)))
        return _counts(group) | {
            "standard_rules": group.first.standard_rules and _is_standard(group),
            "partial": len(games) < group.expected_cases,
            "opponents": list(group.first.settings.match["opponents"]),
            "repeats_left_out": len(group.uncounted),
            "opponent_cost": rivals.known_cost,
        }

    def fields_beside(self, row: Fields, beside: Sequence[Fields]) -> dict[str, Any]:
        flattered = {other.model for other in beside if is_flattered(row, other)}
        return {"acpl_reversals": tuple(sorted(flattered))}

    def describe(self, row: Fields) -> list[str]:
        return [f"against {' and '.join(row.opponents)}"]

    def columns(self, rows: Sequence[Fields]) -> list[Column]:
        return _COLUMNS

    def notes(self, row: Fields) -> Iterator[str]:
        if row.unjudged_games:
            yield f"{counted(row.unjudged_games, 'game')} unjudged"
        yield from super().notes(row)
        if row.acpl_reversals and row.headline == ACPL.name:
            yield f"above {' and '.join(row.acpl_reversals)} by ACPL, but below by undecided ACPL"


def is_flattered(row: Fields, other: Fields) -> bool:
    """Tell whether a row beats another by ACPL, and not over undecided positions."""
    if None in (row.acpl, other.acpl, row.acpl_undecided, other.acpl_undecided):
        return False
    return bool(row.acpl < other.acpl and row.acpl_undecided > other.acpl_undecided)


def _is_standard(group: Group) -> bool:
    name, judge = group.first.game, None
    if used := next((game.judgement.judge for game in group.trials if game.judgement), None):
        judge = {"engine": used.backend, "nnue": used.sha256.get("network"), **used.options}
    played = [len(part.by_case) for part in group.split_by(_BY_OPPONENT.keys).values()]
    return name in game_names() and not score_departures(
        load_game(name), group.expected_cases, played, judge
    )


def score_departures(
    game: Game, planned: int, by_opponent: Sequence[int], judge: Mapping[str, Any] | None
) -> list[str]:
    """Return what makes the score of so many games non-standard, whatever each game is.

    `judge` is in a config's keys, or None while there is no judgement.
    """
    games = [keys["games"] for keys in game.standard_match.get("opponents", ())]
    standard = game.standard_match.get("judge", {})
    found = {
        "number of games": planned != sum(games)
        or max(by_opponent, default=0) > max(games, default=0),
        "match.judge": judge is not None
        and (not standard or judge.get("nnue") or not standard.items() <= judge.items()),
    }
    return [key for key, departs in found.items() if departs]
