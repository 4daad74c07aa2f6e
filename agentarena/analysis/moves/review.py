"""How well each side played a game whose positions have been scored."""

from collections import Counter
from itertools import pairwise

from msgspec import Struct

from agentarena.analysis.moves import lichess
from agentarena.analysis.moves.recorded_games import JUDGE_TAG, after_opening
from agentarena.core import centipawns
from agentarena.core.game import Game
from agentarena.core.scoresheets import PovScore, Score, Scoresheet

_CHECKMATED = Score(mate=0)


class SideReview(Struct, frozen=True):
    """One side's figures. They are None if there is nothing to count, or the game has no scores."""

    name: str | None
    side: str
    moves: int
    acpl: float | None = None
    accuracy: float | None = None
    inaccuracies: int | None = None
    mistakes: int | None = None
    blunders: int | None = None


class Review(Struct, frozen=True):
    game: str
    """Where the game is stored."""
    white: SideReview
    """The side that moves first in the game's usual start, whatever the game calls it."""
    black: SideReview
    judge: str | None
    error: str | None
    """Why the game has no figures."""


def review(
    label: str, game: Game, sheet: Scoresheet, *, as_lichess: bool, error: str | None = None
) -> Review:
    """Return each side's figures. With `error`, or with a score missing, say why there are none."""
    position = after_opening(game, sheet)
    first = game.board(position.fen).turn
    stored = list(sheet.scores or [None] * len(sheet.moves))[sheet.opening_plies :]
    scores = list(stored)
    if scores and not scores[-1]:  # Files leave out the score of a position that ends the game.
        scores[-1] = centipawns.final_score(position.board(game))
    error = error or _missing_scores(sheet, scores)
    after_moves = PovScore.in_turn(
        [] if error else filter(None, scores), game.opponent(first), first
    )

    # Without a score for the start, the first move has no loss.
    usual = lichess.START if position.fen == game.start_fen else None
    for_challenge, for_lichess = (
        ([PovScore(start, first)] if start else []) + after_moves
        for start in (sheet.start_score or usual, usual or sheet.start_score)
    )
    first_ply = len(after_moves) + 1 - len(for_lichess)
    if stored and stored[-1] in (None, _CHECKMATED):
        del for_lichess[-1:]
    losses = centipawns.losses([each.score for each in for_challenge])
    best = sheet.best_moves[sheet.opening_plies :]
    annotated = lichess.annotated_lapses(sheet)[sheet.opening_plies :]

    def of(side: str) -> SideReview:
        name, moves = sheet.tags.get(side.title()), len(position.moves[side != first :: 2])
        if error:
            return SideReview(name, side, moves)
        steps = {
            ply: (before.pov(side), after.pov(side))
            for ply, (before, after) in enumerate(pairwise(for_lichess), first_ply)
            if before.side == side
        }
        # A score can fall after the engine's own choice, when the next search sees further.
        lapses = Counter(annotated[side != first :: 2]) or Counter(
            lichess.lapse(*step)
            for ply, step in steps.items()
            if not best or best[ply] != position.moves[ply]
        )
        own = [loss for loss, at in zip(losses, for_challenge, strict=False) if at.side == side]
        acpl = (
            lichess.acpl(list(steps.values()))
            if as_lichess
            else centipawns.acpl(own, resigned=sheet.resigned == side)
        )
        counts = lapses["inaccuracy"], lapses["mistake"], lapses["blunder"]
        return SideReview(name, side, moves, acpl, lichess.accuracy(for_lichess, side), *counts)

    white, black = map(of, game.sides)
    return Review(label, white, black, None if error else sheet.tags.get(JUDGE_TAG), error)


def _missing_scores(sheet: Scoresheet, scores: list[Score | None]) -> str | None:
    if not (sheet.scores or sheet.start_score):
        return sheet.score_fault or "it has no stored evaluations"
    if all(scores):
        return None
    return f"ply {sheet.opening_plies + scores.index(None) + 1} has no stored evaluation"
