"""A tournament's rows, from the records of its games alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from agentarena.core.digest import digest
from agentarena.core.text import counted
from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import Estimate
from agentarena.metrics.metric import FittedMetric
from agentarena.metrics.row import Column, Fields
from agentarena.records.summary import TrialSummary
from agentarena.tasks.pairing import (
    Round,
    RoundFacts,
    TournamentSettings,
    stored_round,
    swiss_round,
)
from agentarena.tasks.scoring.games import RECORD, GameScoring, points
from agentarena.tasks.scoring.standings import GameResult, standings

_POINTS = {1.0: "1", 0.5: "½", 0.0: "0"}


@dataclass(frozen=True, kw_only=True)
class _Entrant(Group):
    """One entrant's games, with what depends on everybody else's too."""

    standing: dict[str, Any]
    elos: Callable[[float], Mapping[str, Estimate]]


def _elo(group: Group, level: float) -> Estimate:
    assert isinstance(group, _Entrant)
    return group.elos(level)[group.model]


ELO = FittedMetric("elo", "Elo", _elo, digits=0, about="The entrants' mean is 1500.")
_COLUMNS = [
    Column.of("Rank", "{rank}", "By points, then Buchholz, then Sonneborn-Berger."),
    Column.of("Points", "{points:g}"),
    Column.of("Buchholz", "{buchholz:g}", "The points of the opponents met."),
    Column.of("S-B", "{sonneborn_berger:g}", "Sonneborn-Berger."),
    RECORD,
    Column.of("Byes", "{byes}"),
    ELO.column(),
]


class TournamentScoring(GameScoring):
    pairs_cases = False

    def __init__(self) -> None:
        super().__init__(ELO)

    def groups(self, trials: Sequence[TrialSummary], n: int, split: str | None) -> Iterable[Group]:
        pools: dict[str, list[TrialSummary]] = defaultdict(list)
        for game in () if split else sorted(trials, key=lambda game: (game.case_id, game.path)):
            shared = replace(game.settings, model={}, wording="", own_templates=False)
            pools[digest(shared)[:12]].append(game)
        for key, games in pools.items():
            if len({game.case_id for game in games}) == len(games):
                yield from _entrants(games, key)
                continue
            # The same tournament was held more than once.
            for number, folder in enumerate(sorted({Path(g.path).parent for g in games}), start=1):
                held = [game for game in games if Path(game.path).parent == folder]
                yield from _entrants(held, f"{key}-{number}")

    def place(self, row: Fields) -> Any:
        return row.rank, row.seed

    def fields(self, group: Group, n: int, figures: Fields) -> dict[str, Any]:
        assert isinstance(group, _Entrant)
        counts = {"games": len(group.trials), "distinct_games": len(set(group.units.values()))}
        return group.standing | counts | {"settings_digest": group.case_set}

    def describe(self, row: Fields) -> list[str]:
        return [row.system, counted(row.rounds, "round")]

    def columns(self, rows: Sequence[Fields]) -> list[Column]:
        return _COLUMNS

    def further_tables(self, rows: Sequence[Fields]) -> dict[str, list[Column]]:
        def meetings(other: Fields, row: Fields) -> str:
            taken = " ".join(_POINTS[each] for each in row.against.get(other.model, ()))
            return "x" if row is other else taken or "."

        def against(other: Fields) -> Column:
            name, cell = other.model, partial(meetings, other)
            return Column(places[name], cell, name, lambda game: game.facts.opponent == name)

        places = {row.model: str(place) for place, row in enumerate(rows, start=1)}
        return {"Cross table": [Column("No.", lambda row: places[row.model]), *map(against, rows)]}


def _entrants(games: Sequence[TrialSummary], key: str) -> Iterator[Group]:
    from agentarena.tasks.scoring.elo import ratings  # It loads numpy.

    stored = [stored_round(game.settings, game.case) for game in games]
    rules, rounds = stored[0][0], {facts.round: facts for _, facts in stored}
    results = [GameResult(game.model, game.facts.opponent, points(game)) for game in games]
    byes = [each.bye for each in rounds.values() if each.bye is not None]
    table = standings(rules.seeding, results, byes, rules.bye_points)
    # A game that the same players repeat counts in the standings, but is no further evidence.
    distinct = {(r, game.facts.digest): r for r, game in zip(results, games, strict=True)}
    elos = cache(partial(ratings, rules.seeding, list(distinct.values())))
    shared = {
        "standard_rules": all(game.standard_rules for game in games),
        "partial": _is_partial(rules, rounds, len(games), {e.model: e.points for e in table}),
        "system": rules.system,
        "rounds": max(rounds),
    }
    for line in table:
        own = [game for game in games if line.model in (game.model, game.facts.opponent)]
        by_case = {g.case_id: [g if g.model == line.model else g.for_opponent()] for g in own}
        first, standing = (
            (own or games)[0],
            shared | asdict(line) | {"seed": rules.seeding.index(line.model) + 1},
        )
        yield _Entrant(line.model, first, key, by_case, len(own), standing=standing, elos=elos)


def _is_partial(
    rules: TournamentSettings, rounds: Mapping[int, RoundFacts], games: int, table: dict[str, float]
) -> bool:
    per_pairing, last = rules.games_per_pairing, max(rounds)
    if games < last * len(rounds[last].pairs) * per_pairing:
        return True
    if last >= max(each.rounds for each in rounds.values()):
        return False
    if rules.system != "swiss":
        return True
    played = [Round(rounds[number].pairs, rounds[number].bye) for number in sorted(rounds)]
    return swiss_round(rules.seeding, played, table, per_pairing) is not None
