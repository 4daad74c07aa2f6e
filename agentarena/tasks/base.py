"""What every task provides."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from agentarena.config.schema import CasesConfig, Config
from agentarena.core.budgets import Budgets
from agentarena.core.cases import Case
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game, Outcome
from agentarena.core.referee import StopRule
from agentarena.core.results import Result
from agentarena.core.settings import Settings


@dataclass(frozen=True)
class ToStore:
    """A file that a run must write, so that the next one gets the same cases."""

    path: Path
    data: bytes
    replaces: bytes | None


@dataclass(frozen=True)
class CaseSet:
    """The cases to play, and the split or file that they were chosen from."""

    chosen: tuple[Case, ...]
    source: tuple[Case, ...]
    split: str | None = None
    selection: dict[str, Any] = field(default_factory=dict)
    """How puzzles were drawn, or which openings are played: settings that affect results."""
    notices: tuple[str, ...] = ()
    to_store: ToStore | None = None

    def narrowed(self, wanted: CasesConfig, where: str) -> "CaseSet":
        known, ids = {case.id for case in self.chosen}, set(wanted.ids)
        for case_id in wanted.ids:
            if case_id not in known:
                raise UserError(f"{where}: {unknown_name('case', case_id, sorted(known))}")
        chosen = tuple(case for case in self.chosen if not ids or case.id in ids)
        return dataclasses.replace(self, chosen=chosen[: wanted.limit])

    def mirrored(self, game: Game) -> "CaseSet":
        """Reflected left to right, under the same ids, so that the two can be compared."""

        def reflect(case: Case) -> Case:
            try:
                fen = game.mirror_fen(case.fen)
            except UserError as error:
                raise UserError(f"cases.mirror: {case.id}: {error}") from None
            first_move = case.first_move and game.mirror_move(case.first_move)
            solution = tuple(map(game.mirror_move, case.solution))
            return replace(case, fen=fen, first_move=first_move, solution=solution)

        return dataclasses.replace(self, chosen=tuple(map(reflect, self.chosen)))


class Task(ABC):
    name: ClassVar[str]
    is_scripted: ClassVar[bool] = False
    """Whether the opponent's moves are those of the case's solution."""

    @abstractmethod
    def cases(self, game: Game, config: Config) -> CaseSet: ...

    def given(self, cases: tuple[Case, ...], config: Config) -> CaseSet:
        """Cases passed in from Python, in place of the config's."""
        return CaseSet(cases, cases)

    @abstractmethod
    def stop_rule(self, game: Game, case: Case, budgets: Budgets) -> StopRule: ...

    @abstractmethod
    def departures(self, game: Game, settings: Settings, case: Case) -> list[str]:
        """What makes a trial non-standard; nothing if it is standard."""

    def rewards(self, case: Case, moves: Sequence[str], *, passed: bool) -> dict[str, float]:
        """What the agent has earned by these moves, whether or not the game is over."""
        return {}

    def verdict(self, case: Case, side: str, moves: Sequence[str], outcome: Outcome) -> Result:
        passed = outcome.winner == side
        rewards = self.rewards(case, moves, passed=passed)
        return Result("pass" if passed else "fail", outcome.winner, outcome.reason, rewards)
