"""The keys that say what a shown position consists of."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from agentarena.config.sections import Section, lower

MoveOrder = Literal["listed", "shuffled", "none"]


class ObservationConfig(Section):
    board: Annotated[Literal["text", "image", "none"], BeforeValidator(lower)] = "text"
    fen: bool = True
    legal_moves: Annotated[MoveOrder, BeforeValidator(lower)] = "shuffled"
    """Left unset, it is `listed` where the edition or a published protocol has it so."""
    images: PositiveInt | None = None
    """The most images that a call carries. Left unset, it is the edition's number."""
    seed: NonNegativeInt = 0
    """Decides the order of shuffled moves."""

    def settings(self, usual_images: int | None = None) -> dict[str, Any]:
        """Return how it differs from a board in text with a FEN and listed moves."""
        is_usual = self.board != "image" or self.images == usual_images
        unused = {"seed", "legal_moves"} | ({"images"} if is_usual else set())
        changed = self.model_dump(exclude_defaults=True, exclude=unused)
        order = {} if self.legal_moves == "listed" else {"legal_moves": self.legal_moves}
        stored = changed | order | ({"seed": self.seed} if self.legal_moves == "shuffled" else {})
        return {key: stored[key] for key in type(self).model_fields if key in stored}
