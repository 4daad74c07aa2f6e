"""A match's rows: one for each model and judge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentarena.analysis.scores.rows import (
    BaseRow,
    ScoredRow,
    Scoring,
    count_endings,
    first_try_legal_rate,
    identity_fields,
    reply_fields,
)
from agentarena.analysis.scores.statistics import Interval, mean_with_interval, wilson_interval
from agentarena.core.centipawns import acpl, acpl_undecided, losses
from agentarena.core.game import DRAW
from agentarena.core.plugins import game_names, load_game
from agentarena.core.results import GIVING_UP, Reason
from agentarena.records.judgement import Judgement, judge_key
from agentarena.records.record import EngineIdentity, Totals
from agentarena.records.summary import GameFacts, TrialSummary
from agentarena.storage.judgements import Judgements
from agentarena.tasks.base import Acpls
from agentarena.tasks.match import score_departures


class JudgeName(Struct, frozen=True):
    key: str
    """The key in the names of the judge's files."""
    engine: str
    name: str
    depth: int | None
    hash_mb: int | None


class Figures(Struct, frozen=True):
    """The figures of some games. The ACPLs are null while any of them is unjudged."""

    games: int
    wins: int
    draws: int
    losses: int
    win_rate: float
    win_rate_95ci: Interval
    acpl: float | None
    acpl_95ci: Interval
    acpl_without_penalty: float | None
    acpl_without_penalty_95ci: Interval
    acpl_undecided: float | None
    acpl_undecided_95ci: Interval
    unjudged_games: int
    distinct_games: int
    """Players without randomness repeat their games, and then the intervals are too narrow."""
    first_try_legal_rate: float | None
    resignations: int
    """Games given up, by retries and by forfeit too."""
    resignations_by_retries: int
    rationale_rate: float | None


class MatchRow(BaseRow, frozen=True):
    judge: JudgeName | None
    # As in `Figures`.
    games: int
    wins: int
    draws: int
    losses: int
    win_rate: float
    win_rate_95ci: Interval
    acpl: float | None
    acpl_95ci: Interval
    acpl_without_penalty: float | None
    acpl_without_penalty_95ci: Interval
    acpl_undecided: float | None
    acpl_undecided_95ci: Interval
    unjudged_games: int
    distinct_games: int
    first_try_legal_rate: float | None
    resignations: int
    resignations_by_retries: int
    rationale_rate: float | None
    repeats_left_out: int
    """Later playings of a game that the row already has."""
    opponent_cost: float | None
    """What its opponents' replies cost. Null if that is not known."""
    by_opponent: dict[str, Figures]
    endings: dict[str, int]
    acpl_reversals: tuple[str, ...] = ()
    """The models that it beats by `acpl` but not by `acpl_undecided`, under the same rules."""


class _Game(Struct, frozen=True):
    trial: TrialSummary
    facts: GameFacts

    @property
    def resigned(self) -> bool:
        return self.trial.reason in GIVING_UP and not self.trial.passed


_GameAcpl = tuple[float | None, float | None, float | None]
_ACPLS = ("acpl", "acpl_without_penalty", "acpl_undecided")
"""The field for each of a `_GameAcpl`'s figures."""


def match_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    rows = list(_rows(() if scoring.split else trials, scoring.judgements))
    for row, games in rows:
        rivals = (other for other, _ in rows if _conditions(other) == _conditions(row))
        flattered = (
            other.model for other in rivals if _acpls(row).is_flattered_beside(_acpls(other))
        )
        row = replace(row, acpl_reversals=tuple(sorted(set(flattered))))
        judge = (-(row.judge.depth or 0), row.judge.key) if row.judge else (1, "")
        order = judge, row.acpl is None, row.acpl or 0, -row.win_rate, row.model
        repeats = {game.trial.path for game in games} - {g.trial.path for g in _once_each(games)}
        yield ScoredRow(row, [[game.trial] for game in games], order, uncounted=frozenset(repeats))


def _conditions(row: MatchRow) -> tuple[object, ...]:
    """Return what two rows must share for their order to mean anything."""
    return row.game, row.setting, row.judge, row.by_opponent.keys()


def _acpls(row: MatchRow) -> Acpls:
    return Acpls(row.acpl, row.acpl_undecided)


def acpls_by_judge(games: Sequence[TrialSummary], judgements: Judgements) -> dict[str, Acpls]:
    """Return both ACPLs of one model's games, by the key of each judge."""
    return {row.judge.key: _acpls(row) for row, _ in _rows(games, judgements) if row.judge}


def _rows(
    trials: Iterable[TrialSummary], judgements: Judgements
) -> Iterator[tuple[MatchRow, list[_Game]]]:
    pools: dict[tuple[object, ...], list[_Game]] = defaultdict(list)
    for trial in trials:
        if trial.match:
            pools[trial.game, trial.model, trial.settings_digest].append(_Game(trial, trial.match))
    for pool in pools.values():
        pool.sort(key=lambda game: (game.trial.case_id, game.trial.started_at, game.trial.id))
        games = _once_each(pool)
        repeats = len(pool) - len(games)
        judges: dict[str, EngineIdentity] = {}
        judged: dict[str, dict[str, _GameAcpl]] = defaultdict(dict)
        for game in games:
            for judgement in judgements.with_scores(Path(game.trial.path), game.facts.digest):
                judges[key := judge_key(judgement.judge)] = judgement.judge
                judged[key][game.trial.path] = _game_acpl(game, judgement)
        for key, judge in judges.items():
            yield _row(games, repeats, judge, judged[key]), pool
        if not judges:
            yield _row(games, repeats, None, {}), pool


def _once_each(pool: Sequence[_Game]) -> list[_Game]:
    """Return each game's first playing, so that a shard run twice does not weigh double."""
    return [next(same) for _, same in groupby(pool, lambda game: game.trial.case_id)]


def _game_acpl(game: _Game, judgement: Judgement) -> _GameAcpl:
    moved_first = judgement.first_to_move == game.facts.side
    own = losses(judgement.scores)[not moved_first :: 2]
    undecided = acpl_undecided(judgement.scores, moved_first=moved_first, resigned=game.resigned)
    return acpl(own, resigned=game.resigned), acpl(own, resigned=False), undecided


def _row(
    games: Sequence[_Game],
    repeats: int,
    judge: EngineIdentity | None,
    judged: Mapping[str, _GameAcpl],
) -> MatchRow:
    first, by_opponent = games[0].trial, defaultdict(list)
    for game in games:
        by_opponent[game.facts.opponent].append(game)
    planned = max(game.trial.suite.size for game in games)
    played = [len(each) for each in by_opponent.values()]
    rivals = Totals.sum(game.facts.rival_totals for game in games if game.facts.rival_totals)
    return MatchRow(
        **identity_fields(first),
        standard=all(game.trial.standard for game in games)
        and _is_standard(first.game, judge, planned, played),
        partial=len(games) < planned,
        repeats_left_out=repeats,
        opponent_cost=None if rivals.without_cost else rivals.cost,
        judge=judge_name(judge) if judge else None,
        **_figures(games, judged),
        by_opponent={
            name: Figures(**_figures(by_opponent[name], judged)) for name in sorted(by_opponent)
        },
        endings=count_endings(game.trial for game in games),
        **reply_fields([game.trial.totals for game in games]),
    )


def _is_standard(name: str, judge: EngineIdentity | None, planned: int, played: list[int]) -> bool:
    described = None
    if judge:
        described = {"engine": judge.backend, "nnue": judge.sha256.get("network"), **judge.options}
    return name in game_names() and not score_departures(
        load_game(name), planned, played, described
    )


def judge_name(judge: EngineIdentity) -> JudgeName:
    depth, hash_mb = (int(judge.options.get(key, 0)) or None for key in ("depth", "hash_mb"))
    return JudgeName(judge_key(judge), judge.backend, judge.name, depth, hash_mb)


def _figures(games: Sequence[_Game], judged: Mapping[str, _GameAcpl]) -> dict[str, Any]:
    wins = sum(game.trial.passed for game in games)
    draws = sum(game.trial.winner == DRAW for game in games)
    acpls = [judged[game.trial.path] for game in games if game.trial.path in judged]
    replies = sum(game.trial.totals.replies for game in games if game.trial.totals)
    rationales = sum(game.facts.conduct.rationales for game in games)
    figures = {
        "games": len(games),
        "wins": wins,
        "draws": draws,
        "losses": len(games) - wins - draws,
        "win_rate": wins / len(games),
        "win_rate_95ci": wilson_interval(wins, len(games)),
        "unjudged_games": len(games) - len(acpls),
        "distinct_games": len({(game.facts.digest, game.facts.side) for game in games}),
        "first_try_legal_rate": first_try_legal_rate([game.facts for game in games]),
        "resignations": sum(game.resigned for game in games),
        "resignations_by_retries": sum(
            game.resigned and game.trial.reason == Reason.RESIGNATION_BY_RETRIES for game in games
        ),
        "rationale_rate": rationales / replies if replies else None,
    }
    for place, name in enumerate(_ACPLS):
        values = [value for each in acpls if (value := each[place]) is not None]
        is_known = values and len(acpls) == len(games)
        mean, interval = mean_with_interval(values) if is_known else (None, (None, None))
        figures |= {name: mean, f"{name}_95ci": interval}
    return figures
