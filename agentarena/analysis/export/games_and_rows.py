"""Turns records into games, or into flat rows with the same columns for every task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from agentarena.analysis.diagnosis.losses import Loss
from agentarena.analysis.export.grouping_columns import GroupingColumns
from agentarena.analysis.moves.recorded_games import (
    JudgeChoice,
    recorded_game,
    started,
    with_stored_scores,
)
from agentarena.analysis.moves.review import Review, review
from agentarena.core.errors import ArenaError, UserError
from agentarena.core.messages import Usage
from agentarena.core.plugins import load_game
from agentarena.core.scoresheets import Scoresheet
from agentarena.records.record import Totals
from agentarena.records.summary import TrialSummary
from agentarena.sources.game_files import files_of
from agentarena.storage.judgements import Judgements
from agentarena.tasks.scoring.puzzles import REWARD_WEIGHTS

_T = TypeVar("_T")

_COPIED_FIELDS = (
    *("path", "task", "game", "model", "setting", "standard", "case_id", "case_fen", "trial"),
    *("status", "winner", "reason", "plies"),
)


@dataclass
class Export:
    """Exports one record at a time. `left_out` then has the records that gave nothing, and why."""

    trials: Sequence[TrialSummary]
    choice: JudgeChoice
    judgements: Judgements = field(default_factory=Judgements)
    left_out: dict[str, str] = field(default_factory=dict)
    _judged: int = 0

    def games(self) -> Iterator[str]:
        names = sorted({trial.game for trial in self.trials})
        if len(names) > 1:
            raise UserError(
                f"one file cannot hold both {' and '.join(names)}; pick one with --game"
            )
        for name in names:
            files = files_of(load_game(name))
            yield from map(files.write, self._each(self._sheet))

    def rows(self, losses: Iterable[Loss] = ()) -> Iterator[dict[str, object]]:
        grouping = GroupingColumns(self.trials, losses)
        return self._each(lambda trial: self._row(trial) | grouping.of(trial))

    def _row(self, trial: TrialSummary) -> dict[str, object]:
        if not trial.match:
            return trial_row(trial, None)
        sheet, game = self._sheet(trial), load_game(trial.game)
        is_judged = sheet.start_score is not None
        return trial_row(trial, review("", game, sheet, as_lichess=False) if is_judged else None)

    def _sheet(self, trial: TrialSummary) -> Scoresheet:
        sheet = with_stored_scores(trial, recorded_game(trial), self.judgements, self.choice)
        self._judged += sheet.start_score is not None
        return sheet

    def _each(self, convert: Callable[[TrialSummary], _T]) -> Iterator[_T]:
        for trial in self.trials:
            try:
                yield convert(trial)
            except ArenaError as error:
                self.left_out[trial.path] = str(error)
        if self.choice.depth and not self._judged:
            raise UserError(
                f"no game here was judged at depth {self.choice.depth}; "
                f"`arena analyze --depth {self.choice.depth}` does that"
            )


def trial_row(trial: TrialSummary, review: Review | None) -> dict[str, object]:
    """Return a trial's row, in which what is unknown or does not apply is None, never 0."""
    totals, match = trial.totals, trial.match
    puzzle = trial.case if trial.case.solution and trial.rewards else None
    row: dict[str, object] = {name: getattr(trial, name) for name in _COPIED_FIELDS}
    row["trial"] = trial.trial or None
    row["started_at"] = started(trial).isoformat(timespec="seconds") if trial.started_at else None

    row["replies"] = totals and totals.replies
    usage = totals.usage if totals and not totals.without_usage else None
    row |= {name: getattr(usage, name, None) for name in Usage.__struct_fields__}
    row["cost"] = _cost(totals)

    row["rating"] = puzzle and puzzle.rating
    row["themes"] = puzzle and " ".join(puzzle.themes)
    row |= {name: trial.rewards.get(name) for name in ("reward", *REWARD_WEIGHTS)}

    sides = {side.side: side.acpl for side in (review.white, review.black)} if review else {}
    row["side"] = match and match.side
    row["opponent"] = match and match.opponent
    row["opponent_cost"] = match and _cost(match.rival_totals)
    row["acpl"] = match and sides.pop(match.side, None)
    row["opponent_acpl"] = next(iter(sides.values()), None)
    row["judge"] = review and review.judge
    return row


def _cost(totals: Totals | None) -> float | None:
    return totals.cost if totals and not totals.without_cost else None
