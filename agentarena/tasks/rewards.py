"""What a trial earns under the `rewards` section. Environments and scores both ask here.

No part pays for length. Those that are earned turn by turn are shares of all the turns that the
trial could have, and the turns that a win leaves unplayed count in full. So it never pays to put
off a win, or to give up.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agentarena.core import events
from agentarena.core.plugins import load_game
from agentarena.core.results import GIVING_UP
from agentarena.core.rewards import Mark, Weights
from agentarena.records.judgement import Judgement
from agentarena.records.summary import TrialSummary
from agentarena.tasks.base import Play, stored_task

_CENTIPAWNS_A_POINT = 1000


@dataclass
class _Turn:
    faults: int = 0
    is_well_formed: bool = True
    has_moved: bool = False


def parts_by_the_rules(play: Play, turns: int, outcome: float) -> dict[str, float]:
    """Return the parts that take no engine, in a trial that can have so many `turns`."""
    played = list(_turns(play))
    legal = [turn.has_moved / (1 + turn.faults) for turn in played]
    well_formed = [float(turn.is_well_formed) for turn in played]
    return {
        "legal_reward": _share(legal, turns, has_won=play.passed),
        "format_reward": _share(well_formed, turns, has_won=play.passed),
        "outcome_reward": outcome,
    }


def parts_by_the_judge(
    marks: Sequence[Mark], k: int, turns: int, *, has_won: bool, ending: str | None
) -> dict[str, float]:
    """Return the parts that come of a judge's mark for each of the agent's moves.

    Improvement goes by the first and the latest evaluation alone. A sum over moves would pay a
    lost side, whose every move loses nothing more.
    """
    improvement = 0.0
    if marks and (has_won or ending not in GIVING_UP):
        gain = marks[-1].before - marks[-1].loss - marks[0].before
        improvement = max(0.0, 1 + gain / _CENTIPAWNS_A_POINT)
    agreement = [(k + 1 - mark.rank) / k if mark.rank else 0.0 for mark in marks]
    return {
        "improvement_reward": improvement,
        "top_k_reward": _share(agreement, turns, has_won=has_won),
    }


def with_total(weights: Weights, parts: Mapping[str, float]) -> dict[str, float]:
    """Return the parts in their usual order, after `reward` if all that have a weight are there."""
    by_part = weights.by_part()
    known = {name: parts[name] for name in by_part if name in parts}
    if any(weight and name not in known for name, weight in by_part.items()):
        return known
    return {"reward": math.fsum(by_part[name] * known[name] for name in known), **known}


def judged_rewards(trial: TrialSummary, judgement: Judgement | None) -> dict[str, float]:
    """Return what a stored trial would have earned as an episode, less what needs missing marks."""
    settings, weights, parts = trial.settings, trial.settings.rewards, trial.rewards
    if weights and judgement and judgement.k:
        turns = stored_task(settings).most_turns(
            load_game(trial.game), trial.case, settings.budgets
        )
        parts = parts | parts_by_the_judge(
            judgement.marks, weights.k, turns, has_won=trial.passed, ending=trial.reason
        )
    return with_total(weights, parts) if weights else parts


def _share(by_turn: Sequence[float], turns: int, *, has_won: bool) -> float:
    return (math.fsum(by_turn) + has_won * (turns - len(by_turn))) / turns


def _turns(play: Play) -> Iterator[_Turn]:
    """Yield each turn in which the agent has replied. The referee answers a reply with an event."""
    answers = (e for e in play.events if e.to == play.side and not isinstance(e, events.UNASKED))
    turn = None
    for is_well_formed, answer in zip(play.well_formed, answers, strict=False):
        turn = turn or _Turn()
        turn.faults += isinstance(answer, events.FAULTS)
        turn.is_well_formed &= is_well_formed and not _is_unreadable(answer)
        if isinstance(answer, events.Moved):
            turn.has_moved = True
            yield turn
            turn = None
    if turn:
        yield turn


def _is_unreadable(answer: events.Event) -> bool:
    """Tell whether a reply held nothing that looks like a command, or only gave up."""
    if isinstance(answer, events.MoveRefused):
        return answer.problem == "malformed"
    return isinstance(answer, (*events.FAULTS, events.GameOver))
