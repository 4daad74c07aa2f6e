"""How well an agent kept to the protocol in one game."""

from agentarena.core import events
from agentarena.core.results import Conduct
from agentarena.protocols.tags import rationale
from agentarena.tasks.trial import Trial

FAULTS = (events.MoveRefused, events.NoCommand, events.UnknownCommand)


def conduct_of(trial: Trial, side: str) -> Conduct:
    moved = clean = 0
    has_failed = False
    for event in trial.events:
        if event.to != side:
            continue
        if isinstance(event, FAULTS):
            has_failed = True
        elif isinstance(event, events.Moved):
            moved, clean, has_failed = moved + 1, clean + (not has_failed), False
    replies = (m.content for m in trial.messages(side) if m.role == "assistant")
    return Conduct(moved + has_failed, clean, sum(bool(rationale(text)) for text in replies))
