"""One error tree, sorted by who is to blame.

An agent's own mistakes are not errors: they are events, and they are scored.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class ArenaError(Exception):
    """The root of every error that agentarena raises on purpose."""


class UserError(ArenaError):
    """A config, flag or input file is wrong. The message says where, and how to fix it."""


class InvalidPositionError(UserError):
    """A FEN cannot be read, or shows a position that cannot be played."""


class IllegalMoveError(UserError):
    """A move of a given line cannot be played."""


class MissingDependencyError(UserError):
    """An optional package is absent or is the wrong release. Takes the problem, then the advice."""

    @property
    def problem(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return "; ".join(self.args)


class DamagedFileError(ArenaError):
    """A stored file cannot be read, or disagrees with itself. The message omits the path."""


class InfrastructureError(ArenaError):
    """An endpoint, engine or disk failed. The trial is not scored, and resumes later."""


class EngineError(InfrastructureError):
    """An engine gave no usable answer."""


class DisagreementError(InfrastructureError):
    """The referee and a second opinion differ about a trial, so it cannot be scored."""


class StorageError(InfrastructureError):
    """A record or journal could not be written or read back."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the words for a name that does not exist, with the nearest that does."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?"
    options = list(by_lower_case.values())
    listing = f"; choose from {', '.join(options)}" if 0 < len(options) <= 20 else ""
    return f"unknown {kind} {name!r}{listing}"
