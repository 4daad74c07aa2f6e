"""Lichess's ACPL, accuracy, and its names for bad moves."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, harmonic_mean, pstdev
from typing import Literal

from agentarena.core.scoresheets import PovScore, Score, Scoresheet

START = Score(centipawns=15)
"""What the usual starting position counts as."""

Lapse = Literal["inaccuracy", "mistake", "blunder"]

_LIMIT = 1000
_LAPSES: tuple[tuple[float, Lapse], ...] = ((15, "blunder"), (10, "mistake"), (5, "inaccuracy"))
"""The name of each kind of bad move, by the least points of win% that a move gives away."""
_GLYPHS: dict[str, Lapse] = {"?!": "inaccuracy", "?": "mistake", "??": "blunder"}
_GAME_ADDRESS = re.compile(r"(?:https?://)?lichess\.org/\w{8,12}(?:/(?:white|black))?")
_ADVICE = re.compile(r"(?:Inaccuracy|Mistake|Blunder)\. \S+ was best\.")


def acpl(moves: Sequence[tuple[Score, Score]]) -> int | None:
    """Return the mean loss, given the mover's scores before and after each move."""
    if not moves:
        return None
    total = sum(max(0, _clamped(before) - _clamped(after)) for before, after in moves)
    return (2 * total + len(moves)) // (2 * len(moves))  # Halves round up.


def accuracy(scores: Sequence[PovScore], side: str) -> float | None:
    """Return one side's accuracy, given the score of each position, or None if it did not move."""
    wins = [_win_percent(_clamped(score.pov(scores[0].side))) for score in scores]
    size = min(8, max(2, (len(wins) - 1) // 10))
    accuracies, weights = [], []
    for ply, (before, after) in enumerate(pairwise(wins)):
        if scores[ply].side == side:
            accuracies.append(_move_accuracy(after - before if ply % 2 else before - after))
            start = max(0, ply + 2 - size)
            weights.append(min(12, max(0.5, pstdev(wins[start : start + size]))))
    if not accuracies:
        return None
    return (fmean(accuracies, weights) + harmonic_mean([max(1, each) for each in accuracies])) / 2


def lapse(before: Score, after: Score) -> Lapse | None:
    """Return the name of a bad move, given the mover's scores. Here nothing is clamped."""
    if before.centipawns is not None and after.centipawns is not None:
        drop = _win_percent(before.centipawns) - _win_percent(after.centipawns)
        return next((name for least, name in _LAPSES if drop >= least), None)
    if before.centipawns is not None:
        return None if after.is_winning_mate else _lapse_about_mate(-before.centipawns)
    if before.is_winning_mate and not after.is_winning_mate:
        return _lapse_about_mate(after.centipawns or 0)
    return None


def annotated_lapses(sheet: Scoresheet) -> list[Lapse | None]:
    """Return what Lichess itself called each move, or nothing if it did not annotate this game.

    Its glyphs know what the scores do not: where a player made the engine's own choice.
    """
    is_from_lichess = (
        sheet.tags.get("Annotator") == "lichess.org"
        or _GAME_ADDRESS.fullmatch(sheet.tags.get("Site", ""))
        or any(map(_ADVICE.search, sheet.comments))
    )
    lapses = list(map(_GLYPHS.get, sheet.marks))
    return lapses if is_from_lichess and any(lapses) else []


def _lapse_about_mate(margin: int) -> Lapse:
    """Name a mate allowed or missed, which matters less where the game was decided anyway."""
    return "inaccuracy" if margin > 999 else "mistake" if margin > 700 else "blunder"


def _clamped(score: Score) -> int:
    if score.centipawns is None:
        return _LIMIT if score.is_winning_mate else -_LIMIT
    return min(_LIMIT, max(-_LIMIT, score.centipawns))


def _win_percent(centipawns: int) -> float:
    # The logistic function, in a form that cannot overflow.
    return 50 + 50 * math.tanh(0.00368208 * centipawns / 2)


def _move_accuracy(drop: float) -> float:
    if drop <= 0:
        return 100
    raw = 103.1668100711649 * math.exp(-0.04354415386753951 * drop) - 3.166924740191411
    return min(100, max(0, raw + 1))
