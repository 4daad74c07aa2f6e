"""A conversation, with each message tied to its ply and each reply to what it did."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from agentarena.core import events
from agentarena.core.events import Event
from agentarena.core.game import Outcome
from agentarena.core.messages import Message
from agentarena.records.record import InnerCall
from agentarena.report.boards import Frame


class Action(Struct, frozen=True, omit_defaults=True):
    """What the referee made of a reply. `type` is its event's."""

    type: str
    word: str | None = None
    """The move, tool or command that was refused, or the move on which a simulation stopped."""
    problem: str | None = None
    moves: tuple[str, ...] = ()
    outcome: Outcome | None = None


class Entry(Struct, omit_defaults=True):
    message: Message
    ply: int
    """How many plies had been played when it was read or written."""
    action: Action | None = None
    line: list[Frame] = []
    """A simulation's positions."""
    boards: list[Frame] = []
    """What each of the message's images showed."""
    inner_calls: list[InnerCall] = []
    """The agent's own calls that led to this reply."""


def transcript(
    messages: Iterable[Message],
    told: Sequence[Event],
    last_ply: int,
    inner_calls: Mapping[int, list[InnerCall]],
) -> list[Entry]:
    """Return an entry for each message. Every reply caused exactly one of the events in `told`."""
    actions = _actions(told)
    unknown = last_ply, None
    entries = [
        Entry(
            replace(message, opaque=None),
            *(next(actions, unknown) if _is_reply(message) else unknown),
        )
        for message in messages
    ]
    for index, entry in enumerate(entries):
        entry.inner_calls = inner_calls.get(index, [])
    # A message is read when the next reply is due.
    ply = last_ply
    for entry in reversed(entries):
        ply = entry.ply = entry.ply if _is_reply(entry.message) else ply
    return entries


def _is_reply(message: Message) -> bool:
    return message.role == "assistant"


def _actions(told: Sequence[Event]) -> Iterator[tuple[int, Action]]:
    """Yield each reply's ply and action. A last ending that no reply caused is never asked for."""
    ply = 0
    for event in told:
        if not isinstance(event, events.UNASKED):
            yield ply, _action(event)
        ply += isinstance(event, events.Moved | events.OpponentMoved)


def _action(event: Event) -> Action:
    name = events.event_name(type(event))
    match event:
        case events.Simulated(plies=plies, illegal=illegal, outcome=outcome):
            moves = tuple(step.ply.move for step in plies)
            return Action(name, illegal.move if illegal else None, moves=moves, outcome=outcome)
        case events.MoveRefused(move=word, problem=problem):
            return Action(name, word, problem)
        case events.ToolRefused(tool=word, problem=why):
            return Action(name, word, why)
        case events.UnknownCommand(verb=word):
            return Action(name, word)
        case events.GameOver(outcome=ending):
            return Action(name, outcome=ending)
    return Action(name)
