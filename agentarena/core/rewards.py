"""The weights of a reward's parts, and what a judge makes of a move."""

from msgspec import Struct

PARTS = ("legal", "improvement", "top_k", "format", "outcome")
"""The keys of the weights. With `_reward` added, each names the part that it weighs."""


class Weights(Struct, frozen=True):
    legal: float = 1.0
    improvement: float = 1.0
    top_k: float = 1.0
    format: float = 0.0
    outcome: float = 0.0
    k: int = 3
    """How many of the judge's best moves earn something."""

    @property
    def need_a_judge(self) -> bool:
        return bool(self.improvement or self.top_k)

    def by_part(self) -> dict[str, float]:
        """Return each weight under the name of its part."""
        return {f"{part}_reward": getattr(self, part) for part in PARTS}

    def most(self) -> dict[str, float]:
        """Return the most that a trial can earn. Improvement is 3 where a loss becomes a win."""
        parts = dict.fromkeys(self.by_part(), 1.0) | {"improvement_reward": 3.0}
        return {"reward": sum(parts[name] * w for name, w in self.by_part().items()), **parts}


class Mark(Struct, frozen=True):
    """A judge's evaluation of one of the agent's moves. Scores are the mover's, in centipawns."""

    before: int
    after: int
    rank: int | None = None
    """The move's place among `top_moves`, from 1, or None. Moves of equal worth share a place."""
    top_moves: tuple[str, ...] = ()

    @property
    def loss(self) -> int:
        return max(0, self.before - self.after)
