"""Explains a move in one sentence, which holds only what the board and the engine show."""

from agentarena.core.game import DRAW, Board
from agentarena.core.scoresheets import Score

_LEVEL_WITHIN = 100


def rationale_for(board: Board, move: str, score: Score | None) -> str:
    """Return a sentence on a legal move. `score` is the engine's for the mover, if it has one."""
    side, effect, before = board.turn, board.effect(move), set(board.pieces())
    was_in_check, is_forced = board.is_check(), len(board.legal_moves()) == 1
    board.push(move)
    after, gives_check, outcome = set(board.pieces()), board.is_check(), board.outcome()
    board.pop()

    left = [p.square for p in before - after if (p.side, p.kind) == (side, effect.piece)]
    arrives_as = (side, effect.promotion or effect.piece)
    reached = [p.square for p in after - before if (p.side, p.kind) == arrives_as]
    mover = f"{side.capitalize()}'s {effect.piece}" + "".join(f" on {at}" for at in left[:1])
    goes = f"moves to {reached[0]}" if reached else "moves"
    deeds = {
        goes: True,
        f"takes {_a(effect.captured or '')}": effect.captured,
        f"becomes {_a(effect.promotion or '')}": effect.promotion,
        "answers the check": was_in_check,
        "gives check": gives_check and not outcome,
    }
    *first, last = (deed for deed, is_true in deeds.items() if is_true)
    said = f"{mover} {', '.join(first)} and {last}" if first else f"{mover} {last}"
    if outcome:
        result = {side: "wins", DRAW: "draws"}.get(outcome.winner or DRAW, "loses")
        return f"{said}, which {result} by {outcome.reason.replace('_', ' ')}."
    if is_forced:
        return f"{said}, which is the only legal move."
    return f"{said}, {_prospect(side.capitalize(), score)}." if score else f"{said}."


def _a(noun: str) -> str:
    return f"{'an' if noun[:1] in tuple('aeiou') else 'a'} {noun}"


def _prospect(side: str, score: Score) -> str:
    if score.mate is not None:
        if score.is_winning_mate:
            return f"which forces mate within {score.mate} moves"
        return f"though {side} can still be mated by force"
    worth = score.centipawns or 0
    if abs(worth) < _LEVEL_WITHIN:
        return "which keeps the game about level"
    return f"which leaves {side} better" if worth > 0 else f"though {side} stands worse"
