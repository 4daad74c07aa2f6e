"""Finds the moves in free text, and tells one line of play from a list of alternatives."""
# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentarena.core.game import Board, Game

_FIGURINES = ("king", "queen", "rook", "bishop", "knight")
_MARKUP = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"[‐-―−]", "-"),
        (r"[\u200b-\u200d\u2060\ufe0e\ufe0f\r]", ""),
        (r" ?(?:\\times|×) ?", "x"),
        (r"\\(?:to|(?:long)?[rR]ightarrow)(?![a-z]{2})|-{1,2}>|=>", "→"),
        (r"\\[lc]?dots", "..."),
        *((rf"\\(?:sym)?{name}", sign) for name, sign in zip(_FIGURINES, "♔♕♖♗♘", strict=True)),
        (r"\\\\(?![a-z])|\\newline", "\n"),
        (r"\\q?quad|\\[ ,;:!()\[\]]|[~$]", " "),
        (r"\\(?:[A-Za-z]{1,20}(?=\{)|[A-Za-z]{2,20}\b)|_(?=\{)|[\\^{}]", ""),
        (r"(?<=[a-z])_(?=\d)", ""),
        # Between two letters, one of these may belong to a move, as in shogi's `P*5e`.
        (
            r"(?<![A-Za-z0-9])[*_]|[*_](?![A-Za-z0-9])|(?<!`)``?(?!`)"
            r"|</?(?:b|i|u|p|em|strong|code|br)>",
            " ",
        ),
        (r"[^\S\n]+", " "),
    )
]
_SQUARE = r"[a-iA-I]\d"
_TO = r"""["']?,? ?(?:-|→|x|to|takes|captures|到|至|["']to["']: ?["']) ?"""
_FROM_TO = (
    rf"(?-x:(?:[KQRBN](?=.. to ))?(?P<origin>{_SQUARE}){_TO}(?P<target>{_SQUARE})"
    r"(?:=?(?P<promotion>[QRBNqrbn]))?)"
)
_NUMBER = re.compile(r"(?<![A-Za-z\d])(\d{1,3}) ?[.)][. ]*$")
# In "the king on g8", g8 has the shape of a pawn's move, and is not one.
_PLACE = re.compile(
    r"\b(?:on|at|(?<!pawn )to|from|via|the|squares?|covers|defends|attacks|takes|captures"
    r"|king|queen|rook|bishop|knight)\W{1,3}$",
    re.IGNORECASE,
)
_REJECTED = re.compile(
    r"(?:\b(?:not|than|unlike|instead of|avoid(?:ing)?)|n['’]t)(?: (?:play|the|the \w+))?"
    r"\W{1,3}(?:\d{1,3}\W{1,5})?$|(?:不是|不走|而非) ?$",
    re.IGNORECASE,
)
_OR = re.compile(r"\bor\b|或", re.IGNORECASE)
# All that may stand between two moves that are given together.
_JOINT = re.compile(
    r"(?:\([^()]{0,60}\)|[\W\d]|or\b|and\b|then\b|followed by|(?:check)?mate\b|或者?|然后)*+",
    re.IGNORECASE,
)
_BRACKET = re.compile(r"[+#!? ]*\((?:in )?(?:UCI|SAN|ICCS|i\.e\.|or|即)?[:, ]*")
_CLOSE = re.compile(r"[+#!? ]*(?:in \w+(?: notation)? ?)?\)")
_LOOK_BACK = 30


def strip_markup(text: str) -> str:
    """Return some text without its Markdown and LaTeX, and with plain spaces and punctuation."""
    text = unicodedata.normalize("NFKC", text)
    for markup, plain in _MARKUP:
        text = markup.sub(plain, text)
    return text


@dataclass(frozen=True)
class WrittenMove:
    word: str
    start: int
    end: int
    before: str
    """The text since the move before it."""

    @property
    def number(self) -> int | None:
        """The move number that it follows."""
        found = _NUMBER.search(self.before[-_LOOK_BACK:])
        return int(found[1]) if found else None

    @property
    def is_dotted(self) -> bool:
        """Whether the move is written as the second side's, as in "23...Qxg2"."""
        return self.before.rstrip().endswith("..")

    @property
    def is_alternative(self) -> bool:
        return self.is_joined and bool(_OR.search(self.before))

    @property
    def is_joined(self) -> bool:
        """Whether no prose stands between it and the move before."""
        return bool(_JOINT.fullmatch(self.before))


class MoveFinder:
    """Finds the words that are shaped like one game's moves, legal or not."""

    def __init__(self, game: Game) -> None:
        self._game = game
        written = game.loosely_written_move()
        has_two_squares = re.fullmatch(f"(?:{_SQUARE}){{2}}", game.example_line[0])
        from_to = f"{_FROM_TO}|" if has_two_squares else ""
        # A slash rules out the pieces of a FEN, and two counters its en passant square.
        self._move = re.compile(
            rf"(?<![A-Za-z0-9/])(?:{from_to}(?:{written.pattern}))"
            r"(?![A-Za-z0-9/]|(?<=[a-h][36])[ ]\d+[ ]\d)",
            written.flags,
        )

    def find(self, text: str) -> list[WrittenMove]:
        """Return the moves in text without markup, but for those that it expressly rejects.

        What may be a place is returned only if there is no other move, and it can be one.
        """
        moves: list[WrittenMove] = []
        places: list[WrittenMove] = []
        for found in self._move.finditer(text):
            lead = text[max(0, found.start() - _LOOK_BACK) : found.start()]
            if found.groupdict().get("origin"):
                word = f"{found['origin']}{found['target']}{found['promotion'] or ''}".lower()
            else:
                word = self._game.respell(found[0])
            is_place = bool(re.match(_SQUARE, found[0]) and _PLACE.search(lead)) and (
                len(word) == 2 or len(found[0]) > len(word)
            )
            if _REJECTED.search(lead) or (is_place and not self._is_coordinates(word)):
                continue
            kept = places if is_place else moves
            before = text[kept[-1].end if kept else 0 : found.start()]
            move = WrittenMove(word, *found.span(), before)
            if kept and self._restates(kept[-1], move, text):
                first = kept.pop()
                word = word if self._is_coordinates(word) else first.word
                move = replace(first, word=word, end=move.end)
            kept.append(move)
        return moves or places

    def _restates(self, first: WrittenMove, second: WrittenMove, text: str) -> bool:
        """Return whether a move is given in two notations, as in "Ra8# (a1a8)"."""
        is_bracketed = _BRACKET.fullmatch(second.before) and _CLOSE.match(text, second.end)
        return bool(is_bracketed) and (
            self._is_coordinates(first.word) != self._is_coordinates(second.word)
        )

    def _is_coordinates(self, word: str) -> bool:
        return bool(self._game.move_pattern.fullmatch(word.lower()))


def first_of_line(moves: Sequence[WrittenMove], board: Board) -> str | None:
    """Return the first of some moves if they are one move or one line of play, and else None.

    The board only tells a line from a list. It never makes a later move the answer.
    """
    first = moves[0]
    played = board.read_move(first.word)
    for second in moves[1:]:
        alternative = board.read_move(second.word)
        if second.word != first.word and not (played and played == alternative):
            break
        if reply_to(board, first.word, second.word):
            return first.word
    else:
        return first.word
    if second.is_alternative:
        return None
    reply = reply_to(board, first.word, second.word)
    if reply != alternative:
        return first.word if reply else None
    # The board cannot tell, as when a line has a slip in it. So the way it is written must.
    is_reply_to_check = second.before.strip("! ") == "+"
    is_numbered = first.number is not None and second.number is None
    is_line = is_numbered or is_reply_to_check or first.is_dotted or second.is_dotted
    return first.word if is_line else None


def reply_to(board: Board, first: str, second: str) -> str | None:
    """Return the legal move that the second word is, if any, once the first has been played."""
    if not (played := board.read_move(first)):
        return None
    board.push(played)
    reply = board.read_move(second)
    board.pop()
    return reply
