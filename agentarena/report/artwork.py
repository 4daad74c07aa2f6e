"""The games' diagrams as SVG definitions and fonts, and the index by which the page finds them."""

import base64
from dataclasses import dataclass, field

from msgspec import Struct

from agentarena.core.game import Game
from agentarena.report.boards import diagram_of


class GameLook(Struct, frozen=True):
    sides: tuple[str, str]
    files: tuple[str, ...]
    ranks: tuple[str, ...]
    background: str | None
    """The id of its definition, as are the values of `piece_sets`."""
    piece_sets: dict[str, dict[str, str]]
    has_one_kind: bool
    credit: str


@dataclass
class Artwork:
    looks: dict[str, GameLook] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    fonts: list[bytes] = field(default_factory=list)

    def add(self, game: Game) -> None:
        diagram = diagram_of(game)
        self.looks[game.name] = GameLook(
            sides=game.sides,
            files=diagram.files,
            ranks=diagram.ranks,
            background=self._define(diagram.background) if diagram.background else None,
            piece_sets={
                name: {" ".join(piece): self._define(svg) for piece, svg in pieces.items()}
                for name, pieces in diagram.piece_sets.items()
            },
            has_one_kind=len(game.piece_values) < 2,
            credit=diagram.credit,
        )
        if diagram.font:
            self.fonts.append(diagram.font)

    def font_css(self) -> str:
        """Faces of one family: the browser takes each character from whichever has it."""
        return "".join(
            '@font-face { font-family: "Game"; '
            f"src: url(data:font/woff2;base64,{base64.b64encode(font).decode()}); }}\n"
            for font in self.fonts
        )

    def _define(self, svg: str) -> str:
        name = f"art-{len(self.definitions)}"
        self.definitions.append(f'<g id="{name}">{svg}</g>')
        return name
