"""Splits PGN into games, for any game's notation.

python-chess's reader skips what it does not understand and ends a game at a blank line, which
shortens games in silence. This one accounts for every character, and a fault spoils one game only.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentarena.core.text import one_line

UNDECIDED = "*"

_HALF = r"(?:1/2|½|0[.,]5)"
_TO = r"[ ]?[-:\u2013\u2014][ ]?"
_RESULT = rf"(?P<won>1{_TO}0)|(?P<lost>0{_TO}1)|(?P<drawn>{_HALF}(?:(?:{_TO}|[ ]){_HALF})?)|\*"
_TOKEN = re.compile(
    rf"""
    (?P<skipped> ^%.* | \(?e\.p\.\)? | ep\b | \.{{2,}} | … )
  | (?P<glyph> \$\d+ )
  | (?P<comment> \{{ (?: [^}}\n]++ | \n(?![^\S\n]*\n\[\w+[ ]") )*+ \}}? | ;.* )
  | (?P<tag> \[ \s* (?P<name>[\w+#=:?-]+) [^\S\n]*
             ["“] (?P<value> (?:[^"\\\n]|\\.)*+ (?="\s*\]) | .*? ) ["”] \s* \] )
  | (?P<bad_tag> ^\[\w+[ ].* )
  | (?P<result> (?:{_RESULT}) (?![\w-]) )
  | (?P<number> (?P<digits>\d{{1,5}}) (?: \s*[.…\uff0e、](?:\s*[.…])* | (?<!0000)(?=\s) ) )
  | (?P<word> (?: [^\s\ufeff{{}}()\[\];$*] (?<![#!?]) )++ [#!?]*+ (?:\([A-Z]\))? | [#!?]+ )
  | (?P<other> [^\s\ufeff] )
    """,
    re.VERBOSE | re.MULTILINE,
)
# Signs that judge a position or draw a line, and the letters that mark a novelty or a diagram.
_ASSESSMENT = re.compile(r"(?!--$)[-+=/!?#±∓⩱⩲∞~,\x1a]+|T?N|D")
_MARK = re.compile(r"[!?]+$")
_GLYPHS = {"$1": "!", "$2": "?", "$3": "!!", "$4": "??", "$5": "!?", "$6": "?!"}
_ESCAPE = re.compile(r'\\(["\\])')
_SPELLINGS = {
    name.lower(): name
    for name in (
        *("Event", "Site", "Date", "Round", "White", "Red", "Black", "Result", "FEN"),
        *("Variant", "Game", "Opening", "Variation", "ECO", "OpeningPlies", "Resigned"),
    )
}
_BAD_TAG = 'a tag must look like [Name "value"]'


@dataclass
class RawGame:
    """A game's main line, with its moves still as they were written. It may be only prose."""

    line: int
    tags: dict[str, str] = field(default_factory=dict)
    tag_lines: dict[str, int] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    word_lines: list[int] = field(default_factory=list)
    comments: dict[int, list[str]] = field(default_factory=dict)
    """The comments, by the number of moves before them."""
    marks: dict[int, str] = field(default_factory=dict)
    """Marks such as `?!`, by the number of moves before them."""
    result: str | None = None
    """What ends its moves, if anything does."""
    first_number: tuple[int, int] | None = None
    """The first move number, and how many moves came before it."""
    fault: tuple[int, str] | None = None
    """The line where the text stops being PGN, and why. No later move is kept."""


def usual_result(written: str) -> str | None:
    """Return `1-0`, `0-1` or `1/2-1/2` for text that starts with any spelling of one."""
    found = re.match(rf"(?:{_RESULT})(?!\w)", written)
    usual = {"won": "1-0", "lost": "0-1", "drawn": "1/2-1/2"}
    return usual.get(found.lastgroup or "") if found else None


def split_games(text: str) -> Iterator[RawGame]:
    """Yield each game, and each stretch of other text between games."""
    return _Splitter(text).games()


class _Splitter:
    def __init__(self, text: str) -> None:
        self._text, self._line = text, 1
        self._begin()

    def _begin(self) -> None:
        self._game = RawGame(0)
        self._has_movetext = False
        self._open_variations: list[int] = []
        self._own_result: re.Pattern[str] | None = None

    def _end(self) -> Iterator[RawGame]:
        if self._open_variations:
            self._fail("a variation is never closed with )", self._open_variations[0])
        if self._game.tags or self._game.words or self._game.fault or self._game.result:
            yield self._game
        self._begin()

    def _fail(self, cause: str, line: int = 0) -> None:
        self._game.fault = self._game.fault or (line or self._line, cause)

    def games(self) -> Iterator[RawGame]:
        counted_to = read_to = 0
        for token in _TOKEN.finditer(self._text):
            if token.lastgroup == "skipped" or token.start() < read_to:
                continue
            is_after_a_gap = self._text.count("\n", read_to, token.start()) > 1
            self._line += self._text.count("\n", counted_to, token.start())
            counted_to, read_to = token.span()
            if self._starts_a_game(token, is_after_a_gap):
                yield from self._end()
            if result := self._result_at(token):
                self._game.line = self._game.line or self._line
                self._game.result, read_to = result[0], result.end()
                yield from self._end()
            else:
                self._add(self._game, token)
        yield from self._end()

    def _starts_a_game(self, token: re.Match[str], is_after_a_gap: bool) -> bool:
        game = self._game
        has_begun = self._has_movetext or bool(game.line and not (game.tags or game.fault))
        if token.lastgroup in ("tag", "bad_tag"):
            name = _SPELLINGS.get((token["name"] or "").lower(), "")
            if has_begun or name not in game.tags:
                return has_begun
            # A game of tags alone ends where its tags start over.
            is_the_first = len(game.tags) > 1 and name == next(iter(game.tags))
            return is_after_a_gap or (is_the_first and game.tags[name] != token["value"])
        if token[0] != "1." or not has_begun:
            return False
        starts_a_line = self._text[token.start() - 1] == "\n"
        in_main_line = not self._open_variations
        if game.tags or (game.first_number and not game.first_number[1]):
            return starts_a_line and in_main_line
        return starts_a_line or in_main_line  # What came before may be a title.

    def _result_at(self, token: re.Match[str]) -> re.Match[str] | None:
        """Return the result that starts here: a usual one, or whatever the Result tag says."""
        if self._open_variations:
            return None
        if token.lastgroup == "result":
            return token
        return self._own_result and self._own_result.match(self._text, token.start())

    def _add(self, game: RawGame, token: re.Match[str]) -> None:
        kind, text = token.lastgroup, token[0]
        if kind == "comment" and text[0] == "{" and text[-1] != "}":
            self._fail("a comment is never closed with }")
            self._has_movetext = True
        elif kind == "comment":
            if game.line and not self._open_variations:
                comment = text[1:-1] if text[0] == "{" else text[1:]
                game.comments.setdefault(len(game.words), []).append(comment)
            return
        elif kind == "tag":
            self._add_tag(game, token["name"], _ESCAPE.sub(r"\1", token["value"]).strip())
        elif kind == "bad_tag":
            self._fail(_BAD_TAG)
        elif text == "(" and game.words:
            self._open_variations.append(self._line)
        elif self._open_variations:
            if text == ")":
                self._open_variations.pop()
        elif kind == "number":
            self._check_number(game, int(token["digits"]))
        elif kind == "glyph":
            if text in _GLYPHS:
                game.marks[len(game.words)] = _GLYPHS[text]
        elif kind == "word":
            self._add_word(game, text)
        else:
            self._fail(_BAD_TAG if text == "[" else f"'{one_line(text)}' is out of place in PGN")
            self._has_movetext |= not game.tags
        game.line = game.line or self._line

    def _add_word(self, game: RawGame, text: str) -> None:
        if not _ASSESSMENT.fullmatch(text):
            self._has_movetext = True
            if not game.fault:
                game.words.append(text.rstrip("!?"))
                game.word_lines.append(self._line)
        if mark := _MARK.search(text):
            game.marks[len(game.words)] = mark[0]

    def _add_tag(self, game: RawGame, written: str, value: str) -> None:
        name = _SPELLINGS.get(written.lower(), written)
        if not game.tags and not game.fault:
            game.line = self._line
        if game.tags.setdefault(name, value) != value and name.lower() in _SPELLINGS:
            self._fail(f"the game has a second {name} tag")
        game.tag_lines.setdefault(name, self._line)
        if name == "Result" and value.strip("?*") and usual_result(value) != value:
            # It must stand last, since a forfeit's 0-0 is also how people write castling.
            words = r"\s+".join(map(re.escape, value.split()))
            self._own_result = re.compile(rf"{words}(?=[^\S\n]*\n[^\S\n]*\n|\s*(?:\[|\Z))")

    def _check_number(self, game: RawGame, number: int) -> None:
        """Note a fault if a move number is not due: lost moves can leave a legal line."""
        game.first_number = first, before = game.first_number or (number, len(game.words))
        plies = len(game.words) - before
        if number - first not in (plies // 2, (plies + 1) // 2):
            self._fail(f"move {number} stands where move {first + plies // 2} is due")
