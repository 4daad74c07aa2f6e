"""An engine's evaluations of a recorded game."""

from collections.abc import Sequence

from msgspec import Struct

from agentarena.core.digest import digest
from agentarena.core.rewards import Mark
from agentarena.core.scoresheets import Score
from agentarena.records.record import EngineIdentity


class JudgementHead(Struct, frozen=True, omit_defaults=True):
    format: int
    game: str
    """The `game_digest` of what was judged."""
    judge: EngineIdentity


class Judgement(JudgementHead, frozen=True):
    """One judge's scores of a game's positions, its marks of the agent's moves, or both."""

    first_to_move: str | None = None
    scores: list[Score] = []
    """The score of the first position and of the one after each move, for its side to move."""
    best_moves: list[str | None] = []
    k: int | None = None
    """Among how many best moves each of `marks` is ranked, or None if no marks were asked for."""
    marks: list[Mark] = []
    digest: str = ""
    """Set on writing. It covers every other field but `format` and the judge's `behaviour`."""

    def filled_from(self, other: "Judgement") -> "Judgement":
        """Return this judgement, with the other's scores or marks where it has none."""
        scored, marked = self if self.scores else other, self if self.k else other
        parts = scored.first_to_move, scored.scores, scored.best_moves, marked.k, marked.marks
        return Judgement(self.format, self.game, self.judge, *parts)


def game_digest(fen: str, moves: Sequence[str]) -> str:
    return digest([fen, moves])


def judge_key(judge: EngineIdentity) -> str:
    """Return the key of a judge as `Judgements` gives it, which is one for all like builds."""
    return digest(judge)[:12]
