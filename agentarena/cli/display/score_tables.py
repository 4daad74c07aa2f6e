"""The tables of a leaderboard, as text that any format can lay out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.grouping import mode_name
from agentarena.analysis.scores.pass_rates import Row
from agentarena.analysis.scores.published import PublishedScores
from agentarena.analysis.scores.rows import BaseRow
from agentarena.analysis.scores.statistics import Interval
from agentarena.analysis.scores.unfinished import WithoutARow
from agentarena.cli.display.tables import Table
from agentarena.core.text import counted, dollars

if TYPE_CHECKING:
    from agentarena.analysis.scores.ladder_ratings import RatingRow
    from agentarena.analysis.scores.match import Figures, MatchRow
    from agentarena.analysis.scores.position import PositionRow
    from agentarena.analysis.scores.puzzle import SolveRate
    from agentarena.analysis.scores.tournament import TournamentRow

_SPENT = ["Tokens in/out", "Cost"]
_POINTS = {1.0: "1", 0.5: "½", 0.0: "0"}


class PassRateTables:
    """How the rows of a task are tabulated. A task with other rows overrides what differs."""

    headline_name = "pass@1 (%)"
    headline_is_percent = True

    def headline(self, row: Any) -> tuple[float | None, Interval]:
        """Return the figure by which rows are ranked, and its interval, as they are shown."""
        low, high = row.pass_at_k_95ci["1"]
        return 100 * row.pass_at_k["1"], (None, None) if low is None else (100 * low, 100 * high)

    def block(self, row: Any) -> tuple[str, str]:
        """Return what a title adds for this row, and a key that tells equal titles apart."""
        return "", ""

    def tables(self, title: str, rows: list[Any]) -> Iterator[Table]:
        """Yield a table with a line for each row, and then any others."""
        shown_k = range(2, min(rows[0].trials_per_case, max(row.most_trials for row in rows)) + 1)
        header = ["Model", "pass@1 % (95% CI)"]
        header += [f"pass{sign}{k}" for sign in "@^" for k in shown_k]
        lines = [
            [
                row.label,
                with_interval(row.pass_at_k["1"], row.pass_at_k_95ci["1"], scale=100),
                *(
                    percent(rates[str(k)]) if k <= row.most_trials else "-"
                    for rates in (row.pass_at_k, row.pass_hat_k)
                    for k in shown_k
                ),
                f"{row.solved}/{row.n_cases}",
                percent(row.invalid_rate),
                *_spent(row),
            ]
            for row in rows
        ]
        yield Table(title, [*header, "Solved", "Invalid %", *_SPENT], lines)
        if from_mate := [row for row in rows if row.by_mate_plies]:
            yield _horizon_table(from_mate)

    def notes(self, row: Any) -> Iterator[str]:
        if row.incomplete_cases:
            cases = counted(len(row.incomplete_cases), "case")
            yield f"{cases} under {counted(row.trials_per_case, 'trial')}"
        if row.most_trials > row.trials_per_case:
            yield f"first {row.trials_per_case} of {row.most_trials} trials"
        if row.mirrored:
            yield "mirrored"

    def trials(self, row: Any) -> int:
        """Return how many trials a row's cost is of."""
        return int(row.n_trials)

    def count(self, rows: list[Any]) -> int:
        """Return how many trials all of a task's rows were made of."""
        return sum(row.n_trials for row in rows)


class PuzzleTables(PassRateTables):
    def tables(self, title: str, rows: list[Row]) -> Iterator[Table]:
        yield from super().tables(title, rows)
        names = [row.label for row in rows]
        parts = [name for name in Row.__struct_fields__ if name.endswith("reward")]
        rewards = [[name, *(_reward(getattr(row, name)) for row in rows)] for name in parts]
        sources = ["source", *(str(row.puzzle_source) for row in rows)]
        yield Table("Mean rewards", ["", *names], [*rewards, sources])
        if rated := [row for row in rows if row.puzzle_rating is not None]:
            lines = [[r.label, _rating(r.puzzle_rating, r.puzzle_rating_95ci)] for r in rated]
            warning = ["extrapolated: the draw is too narrow"]
            narrow = [warning if row.puzzle_rating_is_extrapolated else [] for row in rated]
            header = ["Model", "Puzzle rating (95% CI)"]
            yield Table("Puzzle rating, which is not playing strength", header, lines, narrow)
        for title, field in (("rating", "by_rating"), ("theme", "by_theme")):
            columns: list[dict[str, SolveRate]] = [getattr(row, field) for row in rows]
            lines = [
                [key, *(_solve_rate(column.get(key)) for column in columns)]
                for key in dict.fromkeys(key for column in columns for key in column)
            ]
            if lines:
                yield Table(f"Solved % by {title} (puzzles)", [title.capitalize(), *names], lines)


class MatchTables(PassRateTables):
    headline_name = "ACPL (lower is better)"
    headline_is_percent = False

    def headline(self, row: MatchRow) -> tuple[float | None, Interval]:
        return row.acpl, row.acpl_95ci

    def block(self, row: MatchRow | PositionRow) -> tuple[str, str]:
        if not (judge := row.judge):
            return "", ""
        return (
            f", judged by {judge.name} at depth {judge.depth}, hash {judge.hash_mb} MB",
            judge.key,
        )

    def tables(self, title: str, rows: list[MatchRow]) -> Iterator[Table]:
        header = ["ACPL (95% CI)", "No penalty", "Undecided", "Win % (95% CI)", "W-D-L"]
        header += ["Legal 1st try %", "Out of retries", "Rationale %"]
        lines = [[row.label, *_figures(row), *_spent(row)] for row in rows]
        yield Table(title, ["Model", *header, *_SPENT], lines)
        if any(len(row.by_opponent) > 1 for row in rows):
            lines = [
                [row.label, opponent, *_figures(figures)]
                for row in rows
                for opponent, figures in row.by_opponent.items()
            ]
            yield Table("By opponent", ["Model", "Opponent", *header], lines)

    def notes(self, row: MatchRow) -> Iterator[str]:
        if row.unjudged_games:
            yield f"{counted(row.unjudged_games, 'game')} unjudged"
        if row.distinct_games < row.games:
            yield f"{row.distinct_games} of {row.games} games distinct"
        if row.acpl_reversals:
            yield f"above {' and '.join(row.acpl_reversals)} by ACPL, but below by undecided ACPL"

    def trials(self, row: MatchRow) -> int:
        return row.games

    def count(self, rows: list[MatchRow]) -> int:
        """Return how many games were played. A match has a row for each judge."""
        return sum({(row.model, row.settings_digest): row.games for row in rows}.values())


class PositionTables(PassRateTables):
    headline_name = MatchTables.headline_name
    headline_is_percent = False

    def headline(self, row: PositionRow) -> tuple[float | None, Interval]:
        return row.acpl, row.acpl_95ci

    def block(self, row: PositionRow) -> tuple[str, str]:
        """Return the draw and the judge, since only rows that share both are ranked together."""
        judged, key = MatchTables().block(row)
        split = f", {row.split} split" if row.split else ""
        seed = "" if row.position_seed is None else f", seed {row.position_seed}"
        return f", from {row.position_source}{split}{seed}{judged}", key

    def tables(self, title: str, rows: list[PositionRow]) -> Iterator[Table]:
        header = ["Legal % (95% CI)", "Best move % (95% CI)", "Top k % (95% CI)"]
        header += ["ACPL (95% CI)", "No penalty", "Positions"]
        lines = [
            [
                row.label,
                with_interval(row.legal_rate, row.legal_rate_95ci, scale=100),
                with_interval(row.best_move_rate, row.best_move_rate_95ci, scale=100),
                with_interval(row.top_k_rate, row.top_k_rate_95ci, scale=100),
                with_interval(row.acpl, row.acpl_95ci),
                with_interval(row.acpl_without_penalty),
                f"{row.positions:,}",
                *_spent(row),
            ]
            for row in rows
        ]
        yield Table(title, ["Model", *header, *_SPENT], lines)

    def notes(self, row: PositionRow) -> Iterator[str]:
        if row.most_trials > row.trials_per_case:
            yield f"first {row.trials_per_case} of {row.most_trials} trials"
        if row.unjudged_trials:
            yield f"{counted(row.unjudged_trials, 'trial')} unjudged"

    def count(self, rows: list[PositionRow]) -> int:
        """Return how many trials were played. There is a row for each judge."""
        return sum({(row.model, row.settings_digest): row.n_trials for row in rows}.values())


class TournamentTables(PassRateTables):
    headline_name = "Elo"
    headline_is_percent = False

    def headline(self, row: TournamentRow) -> tuple[float | None, Interval]:
        return row.elo, row.elo_95ci

    def block(self, row: TournamentRow) -> tuple[str, str]:
        return f", {row.system}, {counted(row.rounds, 'round')}", row.settings_digest

    def tables(self, title: str, rows: list[TournamentRow]) -> Iterator[Table]:
        header = ["Model", "Rank", "Points", "Buchholz", "S-B", "W-D-L", "Byes", "Elo (95% CI)"]
        lines = [
            [
                row.label,
                *(f"{n:g}" for n in (row.rank, row.points, row.buchholz, row.sonneborn_berger)),
                f"{row.wins}-{row.draws}-{row.losses}",
                str(row.byes),
                "{:.0f} ({:.0f}-{:.0f})".format(row.elo, *row.elo_95ci),
                *_spent(row),
            ]
            for row in rows
        ]
        yield Table(title, [*header, *_SPENT], lines)
        numbers = [str(number) for number in range(1, len(rows) + 1)]
        lines = [
            [f"{number}. {row.label}", *(_meetings(row, other) for other in rows)]
            for number, row in zip(numbers, rows, strict=True)
        ]
        yield Table("Cross table", ["Model", *numbers], lines)

    def notes(self, row: TournamentRow) -> Iterator[str]:
        return iter(())

    def trials(self, row: TournamentRow) -> int:
        return row.games

    def count(self, rows: list[TournamentRow]) -> int:
        return sum(row.games for row in rows) // 2


class RatingTables(PassRateTables):
    headline_name = "Rating (random play is 0)"
    headline_is_percent = False

    def headline(self, row: RatingRow) -> tuple[float | None, Interval]:
        return row.rating, row.rating_95ci

    def block(self, row: RatingRow) -> tuple[str, str]:
        return f", on the scale {row.scale}", row.scale.rpartition("/")[2]

    def tables(self, title: str, rows: list[RatingRow]) -> Iterator[Table]:
        header = ["Model", "Rating (95% CI)", "Ladder's error", "Games", "W-D-L", "Legal 1st try %"]
        lines = [
            [
                row.label,
                _rating(row.rating, row.rating_95ci),
                "-" if row.ladder_error is None else f"±{row.ladder_error}",
                str(row.games),
                f"{row.wins}-{row.draws}-{row.losses}",
                percent(row.first_try_legal_rate),
                *_spent(row),
            ]
            for row in rows
        ]
        yield Table(title, [*header, *_SPENT], lines)

    def notes(self, row: RatingRow) -> Iterator[str]:
        if row.off_ladder:
            yield f"{row.off_ladder} the ladder's {'foot' if row.off_ladder == 'below' else 'top'}"
        if row.forfeits:
            yield f"{row.forfeits} of {counted(row.games, 'game')} forfeited"
        if row.games_waiting:
            yield f"{counted(row.games_waiting, 'game')} waiting for earlier ones"

    def trials(self, row: RatingRow) -> int:
        return row.games + row.games_waiting

    def count(self, rows: list[RatingRow]) -> int:
        return sum(row.games for row in rows)


TABLES: dict[str, PassRateTables] = {
    "puzzle": PuzzleTables(),
    "position": PositionTables(),
    "match": MatchTables(),
    "tournament": TournamentTables(),
    "rating": RatingTables(),
}


def tables(rows: Sequence[BaseRow], published: PublishedScores | None = None) -> Iterator[Table]:
    titles = Counter(title for title, _ in set(map(_block, rows)))
    for (name, key), group in groupby(rows, _block):
        # Two builds of a judge, or two tournaments, may otherwise look the same.
        title, block = name if titles[name] == 1 else f"{name} ({key})", list(group)
        first, *others = tables_of(block[0].task).tables(title, block)
        defenders = Defenders.of(block)
        notes = [[*notes_of(row, block), *defenders.notes(row)] for row in block]
        first = replace(first, notes=notes, footnotes=defenders.sentences)
        is_beside = published and published.stands_beside(block[0])
        yield _with_published(first, block, published) if published and is_beside else first
        yield from others
        if parts := list(dict.fromkeys(name for row in block for name in row.rewards)):
            lines = [[row.label, *(_reward(row.rewards.get(n)) for n in parts)] for row in block]
            yield Table("Mean rewards, by the weights under rewards", ["Model", *parts], lines)


def _with_published(table: Table, rows: Sequence[BaseRow], published: PublishedScores) -> Table:
    def figure(heading: str) -> str:
        return heading.partition(" ")[0].replace("@", "_at_").replace("^", "_hat_")

    mode = mode_name(rows[0].setting)
    lines = [
        [row.model, *(percent(row.modes[mode].get(figure(name))) for name in table.header[1:])]
        for row in published.rows
    ]
    return replace(
        table,
        lines=table.lines + lines,
        sections={len(table.lines): published.heading},
        footnotes=table.footnotes + published.caveats_for(rows),
    )


def count_trials(rows: Sequence[BaseRow]) -> int:
    return sum(
        tables_of(task).count(list(own)) for task, own in groupby(rows, lambda row: row.task)
    )


def tables_of(task: str) -> PassRateTables:
    return TABLES.get(task) or PassRateTables()


def _block(row: BaseRow) -> tuple[str, str]:
    more, key = tables_of(row.task).block(row)
    return f"{row.game} {row.task}, {row.setting}{more}", key


def _horizon_table(rows: Sequence[Row]) -> Table:
    distances = sorted({plies for row in rows for plies in row.by_mate_plies}, key=int)
    lines = []
    for row in rows:
        rates = map(row.by_mate_plies.get, distances)
        cells = (f"{percent(at.pass_rate)} ({at.cases:,})" if at else "-" for at in rates)
        lines.append([row.label, _horizon(row), *cells])
    header = ["Model", "Horizon in plies (95% CI)", *(counted(int(n), "ply") for n in distances)]
    return Table("The horizon, and the pass rate in % by distance to mate (cases)", header, lines)


def _horizon(row: Row) -> str:
    distances = list(map(int, row.by_mate_plies))
    below, above = f"under {min(distances)}", f"{max(distances)} or more"
    figure = below if row.horizon_below else above if row.horizon is None else f"{row.horizon:.1f}"
    low, high = row.horizon_95ci
    if low is None and high is None:
        return figure
    ends = below if low is None else f"{low:.1f}", above if high is None else f"{high:.1f}"
    is_all_outside = (low, high) in ((None, min(distances)), (max(distances), None))
    return figure if is_all_outside else "{} ({} to {})".format(figure, *ends)


def _figures(of: MatchRow | Figures) -> list[str]:
    return [
        with_interval(of.acpl, of.acpl_95ci),
        with_interval(of.acpl_without_penalty),
        with_interval(of.acpl_undecided),
        with_interval(of.win_rate, of.win_rate_95ci, scale=100),
        f"{of.wins}-{of.draws}-{of.losses}",
        percent(of.first_try_legal_rate),
        str(of.resignations_by_retries),
        percent(of.rationale_rate),
    ]


def _rating(rating: int | None, interval: Interval) -> str:
    return "-" if rating is None else "{} ({} to {})".format(rating, *interval)


def _meetings(row: TournamentRow, other: TournamentRow) -> str:
    points = " ".join(_POINTS[each] for each in row.against.get(other.model, ()))
    return "x" if row is other else points or "."


def _reward(mean: float | None) -> str:
    return "-" if mean is None else f"{mean:.3f}"


def _solve_rate(rate: SolveRate | None) -> str:
    return f"{percent(rate.rate)} ({rate.puzzles})" if rate else "-"


def percent(fraction: float | None, interval: Interval = (None, None), sign: str = "") -> str:
    """Return a rate with its interval, either end of which may be negative."""
    low, high = (with_interval(end, (None, None), 100, sign) for end in interval)
    around = "" if None in (fraction, *interval) else f" ({low} to {high})"
    return with_interval(fraction, (None, None), 100, sign) + around


def with_interval(
    value: float | None, interval: Interval = (None, None), scale: int = 1, sign: str = ""
) -> str:
    if value is None:
        return "-"
    low, high = interval
    around = "" if low is None or high is None else f" ({scale * low:.1f}-{scale * high:.1f})"
    return f"{scale * value:{sign}.1f}{around}"


def _spent(row: BaseRow) -> list[str]:
    return [tokens(row), cost(row.cost)]


def tokens(row: BaseRow) -> str:
    return "unknown" if row.input_tokens is None else f"{row.input_tokens:,}/{row.output_tokens:,}"


def cost(amount: float | None) -> str:
    return "unknown" if amount is None else dollars(amount)


def unfinished_note(row: BaseRow | WithoutARow) -> str:
    reasons = "; ".join(f"{n} {why.replace('_', ' ')}" for why, n in row.unfinished_reasons.items())
    cost = f", {dollars(row.unfinished_cost)}" if row.unfinished_cost else ""
    return f"{counted(row.unfinished_trials, 'unfinished trial')} ({reasons}{cost})"


def notes_of(row: BaseRow, beside: Sequence[BaseRow]) -> Iterator[str]:
    """Yield what a reader must know before comparing a row with those beside it."""
    if not row.standard:
        yield "non-standard"
    if row.partial:
        yield "partial"
    if row.unfinished_trials:
        yield unfinished_note(row)
    if row.failed_calls_cost:
        yield f"{dollars(row.failed_calls_cost)} more in failed calls"
    if trainable := getattr(row, "trainable_cases", None):
        yield f"{counted(trainable, 'case')} could have been trained on"
    yield from tables_of(row.task).notes(row)
    for rate, what in ((row.truncated_rate, "truncated"), (row.refused_rate, "refused")):
        if rate:
            yield f"{percent(rate)}% of replies {what}"
    if row.guessed_rate:
        yield f"{percent(row.guessed_rate)}% of moves guessed from prose"
    if row.mixed_serving:
        yield f"mixed serving ({'; '.join(row.served_by)})"
    editions = {each.edition for each in beside if each.edition}
    if row.edition and len(editions) > 1:
        yield f"edition {row.edition}"
