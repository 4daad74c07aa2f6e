"""WXF and Chinese notation.

The two say the same things in different letters: which piece, which way, and how far or to
which file. Each side counts the files from its own right hand.
"""
# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from agentarena_xiangqi.geometry import (
    ADVISOR,
    BLACK,
    ELEPHANT,
    FILES,
    HORSE,
    MOVE_SQUARES,
    PAWN,
    RED,
    SQUARES,
)
from agentarena_xiangqi.moves import Squares, targets

GLYPHS = {RED: " 帅仕相马车炮兵", BLACK: " 将士象马车炮卒"}
"""The Chinese character of each piece, by side and kind."""

_LETTERS = " KAEHRCP"
_NUMERALS = {RED: " 一二三四五六七八九", BLACK: " １２３４５６７８９"}
_DIRECTIONS = {"+": "进", "-": "退", "=": "平"}
_FRONT, _MIDDLE, _REAR = "+", "=", "-"

# Whatever is read is first put into WXF's letters.
_SYNONYMS = {
    "K": "帅帥将將",
    "A": "仕士",
    "E": "相象B",
    "H": "马馬傌㐷N",
    "R": "车車俥伡",
    "C": "炮砲包",
    "P": "兵卒",
    "+": "进進前",
    "-": "退后後−",
    "=": "平中.",
} | {str(number): _NUMERALS[RED][number] for number in range(1, 10)}
_TO_WXF = str.maketrans({old: new for new, olds in _SYNONYMS.items() for old in olds})

_KIND, _FILE, _PLACE = "(?P<kind>[KAEHRCP])", "(?P<file>[1-9])", "(?P<place>[-+=1-9])"
_FORMS = tuple(
    re.compile(f"{piece}(?P<direction>[-+=])(?P<number>[1-9])")
    for piece in (
        _KIND + _FILE,
        _KIND + "(?P<place>[-+=])",
        _PLACE + _KIND + _FILE + "?",
        _PLACE + _FILE,
    )
)
_COORDINATES = re.compile(r"([A-I][0-9])-?([A-I][0-9])")
_GLYPH = "[帅帥将將仕士相象马馬傌㐷车車俥伡炮砲包兵卒]"
_NUMERAL = "[一二三四五六七八九1-9]"
IN_PROSE = re.compile(
    r"(?i:[KABENHRCP]?[a-i][0-9][x-]?[a-i][0-9])"
    rf"|(?:[前中后後]{_GLYPH}|{_GLYPH} ?{_NUMERAL}) ?[进進退平] ?{_NUMERAL}"
    r"|(?:[KABENHRCP][-+1-9]|\+[NHRCP])[-+=.][1-9]"
)
"""A move in ICCS, Chinese or WXF, as it stands out from the words around it."""


class _Description(NamedTuple):
    """A move as its player sees it."""

    kind: int
    file: int
    direction: str
    number: int
    place: int
    """Among the pieces of its kind on its file, counting from the front."""
    on_file: int
    stacked: tuple[int, ...]
    """The files of all the pieces of its kind that share one, in order."""


def spell(squares: Squares, move: str) -> dict[str, str]:
    origin, _ = MOVE_SQUARES[move]
    side = RED if squares[origin] > 0 else BLACK
    it = _describe(squares, move)
    letter, glyph, numerals = _LETTERS[it.kind], GLYPHS[side][it.kind], _NUMERALS[side]
    if not _needs_place(squares, move, it, side):
        wxf, chinese = f"{letter}{it.file}", glyph + numerals[it.file]
    else:
        is_pawn = it.kind == PAWN
        if len(it.stacked) == 2:
            wxf = letter + (_FRONT if it.place == 1 else _REAR)
        else:
            # Only a composed position stacks other pieces so, and WXF has no form for them.
            wxf = f"{it.place}{'' if is_pawn else letter}{it.file}"
        if len(it.stacked) == it.on_file:
            chinese = _chinese_place(it) + glyph
        else:
            chinese = _chinese_place(it) + ("" if is_pawn else glyph) + numerals[it.file]
    return {
        "wxf": f"{wxf}{it.direction}{it.number}",
        "chinese": chinese + _DIRECTIONS[it.direction] + numerals[it.number],
    }


def read(squares: Squares, legal_moves: Iterable[str], text: str) -> str | None:
    """The one legal move that `text` fits, in ICCS, WXF or Chinese."""
    word = "".join(unicodedata.normalize("NFKC", text).split()).rstrip("+#!?").upper()
    if found := _COORDINATES.fullmatch(word):
        move = (found[1] + found[2]).lower()
        return move if move in legal_moves else None
    word = word.translate(_TO_WXF)
    found = next(filter(None, (form.fullmatch(word) for form in _FORMS)), None)
    if found is None:
        return None
    said = found.groupdict()
    kind = _LETTERS.index(said.get("kind", "P"))
    of_kind = (move for move in legal_moves if abs(squares[MOVE_SQUARES[move][0]]) == kind)
    fitting = [move for move in of_kind if _fits(_describe(squares, move), said)]
    return fitting[0] if len(fitting) == 1 else None


def _file(square: int, side: int) -> int:
    return FILES - square % FILES if side == RED else square % FILES + 1


def _describe(squares: Squares, move: str) -> _Description:
    origin, target = MOVE_SQUARES[move]
    piece = squares[origin]
    kind, side = abs(piece), RED if piece > 0 else BLACK
    advance = (target // FILES - origin // FILES) * side
    names_a_file = not advance or kind in (ADVISOR, ELEPHANT, HORSE)
    fellows = [square for square in SQUARES if squares[square] == piece]
    files = [_file(square, side) for square in fellows]
    on_file = [square for square in fellows if square % FILES == origin % FILES]
    return _Description(
        kind=kind,
        file=_file(origin, side),
        direction="+" if advance > 0 else "-" if advance else "=",
        number=_file(target, side) if names_a_file else abs(advance),
        place=1 + sum((square - origin) * side > 0 for square in on_file),
        on_file=len(on_file),
        stacked=tuple(sorted(file for file in files if files.count(file) > 1)),
    )


def _needs_place(squares: Squares, move: str, it: _Description, side: int) -> bool:
    if it.kind not in (ADVISOR, ELEPHANT):
        return it.on_file > 1
    # The direction tells these apart, unless a composer put them where no game could.
    origin, target = MOVE_SQUARES[move]
    return any(
        other + target - origin in targets(squares, other, side)
        for other in SQUARES[origin % FILES :: FILES]
        if other != origin and squares[other] == squares[origin]
    )


def _chinese_place(it: _Description) -> str:
    if it.place == 1:
        return "前"
    if it.place == it.on_file:
        return "后"
    return "中" if it.on_file == 3 else _NUMERALS[RED][it.place]


def _fits(it: _Description, said: dict[str, str | None]) -> bool:
    file, place = said.get("file"), said.get("place")
    if (said["direction"], said["number"]) != (it.direction, str(it.number)):
        return False
    if file not in (None, str(it.file)):
        return False
    if place is None:
        return True
    if it.on_file == 1:
        return False
    if place.isdigit():
        # With no file named, the count runs on from one crowded file to the next.
        return int(place) == it.place + (0 if file else it.stacked.index(it.file))
    return it.place == {_FRONT: 1, _MIDDLE: (it.on_file + 1) / 2, _REAR: it.on_file}[place]
