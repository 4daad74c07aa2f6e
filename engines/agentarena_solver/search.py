"""A depth-limited search for forced wins, for any game.

Nearly every forced mate is a run of checks with few quiet moves among them. So a search has two
limits, plies and quiet moves, and callers widen the second only when they must. It looks at
positions alone: repetition neither wins nor saves a game here.
"""

from collections.abc import Hashable, Iterator, Sequence

from agentarena.core.game import Board

_MOST_POSITIONS_WITH_CHECKS_KEPT = 50_000


class OutOfNodesError(Exception):
    """The search used up its nodes. The board is back where the search found it."""


def all_quiet(plies: int) -> int:
    """The allowance of quiet moves at which a search of this depth misses nothing."""
    return (plies + 1) // 2


class MateSearch:
    """Searches for one attacker. What it learns is kept from call to call."""

    def __init__(self, board: Board, nodes: int) -> None:
        self.board = board
        self.nodes_left = nodes
        self.wins: dict[Hashable, tuple[int, str]] = {}
        """By position with the attacker to move: the fewest plies proven, and the move."""
        self._failures: dict[tuple[Hashable, int], int] = {}
        self._killers: dict[int, list[str]] = {}
        self._refutations: dict[Hashable, str] = {}
        self._attacks: dict[int, str] = {}
        self._checks: dict[Hashable, Sequence[str]] = {}

    def attack(self, plies: int, quiet: int) -> str | None:
        """A move with which the side to move wins within `plies`."""
        key = self.board.key()
        if (win := self.wins.get(key)) and win[0] <= plies:
            return win[1]
        quiet = min(quiet, all_quiet(plies))
        if self._failures.get((key, quiet), 0) >= plies:
            return None
        for move, cost in self._attacking_moves(plies, quiet):
            if self.wins_with(move, plies, quiet - cost):
                self._attacks[plies] = move
                # A line may have come back here and won sooner. Losing that would make a loop.
                win = self.wins[key] = min(self.wins.get(key, (plies, move)), (plies, move))
                return win[1]
        self._failures[key, quiet] = plies
        return None

    def shortest(self, max_plies: int, quiet: int) -> tuple[int, str] | None:
        """The fewest plies in which the side to move wins at this allowance, and the move."""
        for plies in range(1, max_plies + 1, 2):
            if move := self.attack(plies, quiet):
                return plies, move
        return None

    def wins_with(self, move: str, plies: int, quiet: int) -> bool:
        """Whether `move` wins within `plies`, with `quiet` quiet moves allowed after it."""
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise OutOfNodesError
        board = self.board
        board.push_in_turn(move)
        try:
            return board.is_lost() if plies == 1 else self._is_defenceless(plies - 1, quiet)
        finally:
            board.pop()

    def _checking_moves(self) -> Sequence[str]:
        """Return the checks, which are cached since each later search meets the same positions."""
        key = self.board.key()
        if (checks := self._checks.get(key)) is None:
            if len(self._checks) >= _MOST_POSITIONS_WITH_CHECKS_KEPT:
                self._checks.clear()
            checks = self._checks[key] = tuple(self.board.checking_moves())
        return checks

    def _attacking_moves(self, plies: int, quiet: int) -> Iterator[tuple[str, int]]:
        board = self.board
        checks = list(self._checking_moves())
        last = self._attacks.get(plies)
        if last in checks:
            checks.remove(last)
            checks.insert(0, last)
        for move in checks:
            yield move, 0
        # Getting out of check is forced, so it is not counted as quiet.
        cost = 0 if plies > 1 and board.is_check() else 1
        if quiet >= cost:
            for move in board.legal_moves() if plies > 1 else board.quiet_finishers():
                if move not in checks:
                    yield move, cost

    def _is_defenceless(self, plies: int, quiet: int) -> bool:
        board = self.board
        killers = self._killers.setdefault(plies, [])
        tried = False
        for move in self._defences(killers):
            tried = True
            self.nodes_left -= 1
            board.push_in_turn(move)
            try:
                holds = self.attack(plies - 1, quiet) is None
            finally:
                board.pop()
            if holds:
                self._refutations[board.key()] = move
                if move in killers:
                    killers.remove(move)
                killers[:] = [move, *killers[:2]]
                return False
        return tried or board.is_lost()

    def _defences(self, killers: list[str]) -> Iterator[str]:
        board = self.board
        if known := self._refutations.get(board.key()):
            yield known
        yield from (move for move in self._likely_defences(killers) if move != known)

    def _likely_defences(self, killers: list[str]) -> Iterator[str]:
        board = self.board
        if board.is_check():
            moves = list(board.iter_moves())
            if len(moves) > 1:
                moves.sort(key=lambda m: (board.effect(m).captured is None, m not in killers))
            yield from moves
            return
        first = [move for move in killers if board.is_legal(move)]
        yield from first
        checks = [move for move in self._checking_moves() if move not in first]
        yield from checks
        yield from (
            move for move in board.legal_moves() if move not in first and move not in checks
        )


def quiet_levels(plies: int) -> list[int]:
    """The allowances to try in turn. Past two, steps cost more than they save."""
    return sorted({min(level, all_quiet(plies)) for level in (0, 1, 2, plies)})
