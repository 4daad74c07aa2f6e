"""The keys that say what a shown position consists of."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from agentarena.config.sections import Section, lower
from agentarena.core.referee import IMAGES_SENT

MoveOrder = Literal["listed", "shuffled", "none"]


class ObservationConfig(Section):
    board: Annotated[Literal["text", "image", "none"], BeforeValidator(lower)] = "text"
    fen: bool = True
    legal_moves: Annotated[MoveOrder, BeforeValidator(lower)] = "shuffled"
    """Left unset, it is `listed` where the edition or a published protocol has it so."""
    images: PositiveInt = IMAGES_SENT
    """How many of the latest images each call carries."""
    seed: NonNegativeInt = 0
    """Decides the order of shuffled moves."""

    def settings(self) -> dict[str, Any]:
        """Return how it differs from a board in text with a FEN and listed moves."""
        unused = {"seed", "legal_moves"} | ({"images"} if self.board != "image" else set())
        changed = self.model_dump(exclude_defaults=True, exclude=unused)
        order = {} if self.legal_moves == "listed" else {"legal_moves": self.legal_moves}
        stored = changed | order | ({"seed": self.seed} if self.legal_moves == "shuffled" else {})
        return {key: stored[key] for key in type(self).model_fields if key in stored}
