"""What every task provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from agentarena.config.schema import Config
from agentarena.core.budgets import Budgets
from agentarena.core.cases import Case
from agentarena.core.errors import UserError
from agentarena.core.game import Game, Outcome
from agentarena.core.referee import StopRule
from agentarena.tasks.settings import Settings


class Result(Struct, frozen=True):
    status: Literal["pass", "fail"]
    winner: str | None
    reason: str


@dataclass(frozen=True)
class CaseSet:
    """The cases to play, and the split or file that they were chosen from."""

    chosen: tuple[Case, ...]
    source: tuple[Case, ...]
    split: str | None = None

    def mirrored(self, game: Game) -> "CaseSet":
        """Reflected left to right, under the same ids, so that the two can be compared."""

        def reflect(case: Case) -> Case:
            try:
                fen = game.mirror_fen(case.fen)
            except UserError as error:
                raise UserError(f"cases.mirror: {case.id}: {error}") from None
            return replace(
                case, fen=fen, first_move=case.first_move and game.mirror_move(case.first_move)
            )

        return CaseSet(tuple(map(reflect, self.chosen)), self.source, self.split)


class Task(ABC):
    name: ClassVar[str]

    @abstractmethod
    def cases(self, game: Game, config: Config) -> CaseSet: ...

    @abstractmethod
    def stop_rule(self, case: Case, budgets: Budgets) -> StopRule: ...

    @abstractmethod
    def departures(self, game: Game, settings: Settings, case: Case) -> list[str]:
        """What makes a trial non-standard; nothing if it is standard."""

    def verdict(self, side: str, outcome: Outcome) -> Result:
        return Result("pass" if outcome.winner == side else "fail", outcome.winner, outcome.reason)
