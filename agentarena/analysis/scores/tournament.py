"""A tournament's standings, from the records of its games alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from agentarena.analysis.scores.ratings import ratings
from agentarena.analysis.scores.rows import (
    BaseRow,
    ScoredRow,
    Scoring,
    identity_fields,
    reply_fields,
)
from agentarena.analysis.scores.standings import GameResult, standings
from agentarena.core.digest import digest
from agentarena.records.record import Totals
from agentarena.records.summary import GameFacts, TrialSummary
from agentarena.tasks.match import points_of
from agentarena.tasks.pairing import Round, swiss_round
from agentarena.tasks.tournament import RoundFacts, TournamentSettings, stored_round


class TournamentRow(BaseRow, frozen=True):
    system: str
    rounds: int
    rank: int
    points: float
    buchholz: float
    sonneborn_berger: float
    games: int
    wins: int
    draws: int
    losses: int
    byes: int
    elo: float
    elo_95ci: tuple[float, float]
    against: dict[str, list[float]]
    """The entrant's line of the cross table: its points in each game, by opponent."""


_Game = tuple[TrialSummary, GameFacts, tuple[TournamentSettings, RoundFacts]]


def tournament_rows(trials: Sequence[TrialSummary], scoring: Scoring) -> Iterator[ScoredRow]:
    pools: dict[str, list[_Game]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: (trial.case_id, trial.path)):
        if trial.match and not scoring.split:
            shared = msgspec.structs.replace(
                trial.settings, model={}, wording="", own_templates=False
            )
            pools[digest(shared)].append(
                (trial, trial.match, stored_round(trial.settings, trial.case))
            )
    for key, games in sorted(pools.items()):
        if len({trial.case_id for trial, _, _ in games}) == len(games):
            yield from _rows(games, key[:12])
            continue
        # The same tournament was held more than once.
        by_folder: dict[Path, list[_Game]] = defaultdict(list)
        for game in games:
            by_folder[Path(game[0].path).parent].append(game)
        for holding, folder in enumerate(sorted(by_folder), start=1):
            yield from _rows(by_folder[folder], f"{key[:12]}-{holding}")


def _rows(games: Sequence[_Game], key: str) -> Iterator[ScoredRow]:
    first, settings = games[0][0], games[0][2][0]
    entrants = settings.seeding
    rounds: dict[int, RoundFacts] = {}
    results: list[GameResult] = []
    totals: dict[str, list[Totals | None]] = defaultdict(list)
    for trial, facts, (_, its_round) in games:
        rounds[its_round.round] = its_round
        earned = points_of(facts.side, trial.winner)
        results.append(GameResult(its_round.round, trial.model, facts.opponent, earned))
        totals[trial.model].append(trial.totals)
        totals[facts.opponent].append(facts.rival_totals)
    byes = [each.bye for each in rounds.values() if each.bye is not None]
    table = standings(entrants, results, byes, settings.bye_points)
    rated = ratings(entrants, results)
    points = {line.model: line.points for line in table}
    is_partial = _is_partial(settings, rounds, len(results), points)
    shared = identity_fields(first)
    shared["settings_digest"] = key
    for line in table:
        row = TournamentRow(
            **shared | msgspec.structs.asdict(line),
            standard=all(trial.standard for trial, _, _ in games),
            partial=is_partial,
            system=settings.system,
            rounds=max(rounds),
            games=line.wins + line.draws + line.losses,
            elo=rated[line.model].elo,
            elo_95ci=rated[line.model].interval,
            **reply_fields(totals[line.model]),
        )
        own = [[trial] for trial, facts, _ in games if line.model in (trial.model, facts.opponent)]
        yield ScoredRow(row, own, (key, row.rank), shared_trial=None if own else first)


def _is_partial(
    settings: TournamentSettings,
    rounds: Mapping[int, RoundFacts],
    games: int,
    points: dict[str, float],
) -> bool:
    per_pairing, last = settings.games_per_pairing, max(rounds)
    if games < last * len(rounds[last].pairs) * per_pairing:
        return True
    if last >= max(each.rounds for each in rounds.values()):
        return False
    if settings.system != "swiss":
        return True
    played = [Round(rounds[number].pairs, rounds[number].bye) for number in sorted(rounds)]
    return swiss_round(settings.seeding, played, points, per_pairing) is not None
