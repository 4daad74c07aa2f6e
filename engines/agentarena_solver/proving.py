"""Finds a forced win, shortens it, looks for other first moves, and writes each out in full."""

from collections.abc import Hashable, Iterator
from contextlib import suppress

from agentarena.core.game import Board, Game, Position
from agentarena.core.proof import Finding, Proof, ProofRequest
from agentarena_solver.search import MateSearch, OutOfNodesError, all_quiet

_MOST_MOVES_IN_PROOFS = 500_000
"""A few quiet moves can make a tree far larger than the search that found it."""

_EARNED_PER_NODE = 3
_MOST_NODES_EARNED = 500_000


def prove(game: Game, request: ProofRequest) -> Finding:
    board = request.position.board(game)
    search = _SearchWithHistory(board, request.nodes, _seen_twice(game, request.position))
    deepening = _Deepening(search, request.max_plies, request.first_move)
    follow_up = request.follow_up_nodes
    with suppress(OutOfNodesError):
        if deepening.deepen():
            # Where one win was hard to find, so are the shorter ones and the others.
            earned = min(_EARNED_PER_NODE * (request.nodes - search.nodes_left), _MOST_NODES_EARNED)
            search.nodes_left = follow_up = follow_up and max(follow_up, earned)
            while deepening.deepen():
                pass
    # To rule out one first move says nothing of the position.
    ruled_out = 0 if request.first_move else deepening.ruled_out_plies
    if deepening.best is None:
        return Finding((), ruled_out)

    plies, move = deepening.best
    search.nodes_left = follow_up
    others, has_every_move = ([], False) if request.first_move else _others(search, move, plies)
    proofs: list[Proof] = []
    try:
        writer = _Writer(search)
        for first_move in (move, *others):
            proofs.append(writer.proof(first_move))
    except OutOfNodesError:
        has_every_move = False
    return Finding(tuple(proofs), ruled_out, has_every_move)


def _seen_twice(game: Game, position: Position) -> set[Hashable]:
    board, keys = game.board(position.fen), set()
    for move in position.moves:
        board.push(move)
        if board.occurrences() > 1:
            keys.add(board.key())
    return keys


class _SearchWithHistory(MateSearch):
    """Keeps out of the positions whose next occurrence would end the game.

    No line of a proof visits a position twice, so only those that the game has repeated matter.
    """

    def __init__(self, board: Board, nodes: int, seen_twice: set[Hashable]) -> None:
        super().__init__(board, nodes)
        self._seen_twice = seen_twice

    def attack_from_root(self, plies: int, quiet: int) -> str | None:
        return super().attack(plies, quiet)

    def attack(self, plies: int, quiet: int) -> str | None:
        if self._seen_twice and self._ends_by_repetition():
            return None
        return super().attack(plies, quiet)

    def _is_defenceless(self, plies: int, quiet: int) -> bool:
        if self._seen_twice and self._ends_by_repetition():
            return False
        return super()._is_defenceless(plies, quiet)

    def _ends_by_repetition(self) -> bool:
        return self.board.key() in self._seen_twice and self.board.outcome() is not None


class _Deepening:
    """Deepens every allowance of quiet moves in turn, the one that promises to be cheapest first.

    So a short, quiet mate does not wait for a long search among checks, nor the reverse.
    """

    def __init__(self, search: _SearchWithHistory, max_plies: int, first_move: str | None) -> None:
        self.best: tuple[int, str] | None = None
        self.ruled_out_plies = 0
        self._search = search
        self._max_plies = max_plies
        self._first_move = first_move
        self._costs: dict[tuple[int, int], int] = {}
        """The nodes that each failed search took, by plies and allowance."""
        self._next_plies: dict[int, int] = {0: 1}

    def deepen(self) -> bool:
        """Whether there is a win shorter than the best so far."""
        while steps := list(self._open_steps()):
            plies, quiet = min(steps, key=self._likely_cost)
            before = self._search.nodes_left
            if move := self._try(plies, quiet):
                self.best, self._max_plies = (plies, move), plies - 2
                return True
            self._costs[plies, quiet] = before - self._search.nodes_left
            self._next_plies[quiet] = plies + 2
            if quiet == all_quiet(plies):
                self.ruled_out_plies = plies
            else:
                self._next_plies.setdefault(quiet + 1, plies)
        return False

    def _open_steps(self) -> Iterator[tuple[int, int]]:
        for quiet, plies in self._next_plies.items():
            if plies <= self._max_plies and (quiet == 0 or (plies, quiet - 1) in self._costs):
                yield plies, quiet

    def _likely_cost(self, step: tuple[int, int]) -> int:
        plies, quiet = step
        shallower = self._costs.get((plies - 2, quiet), 0)
        return max(shallower, self._costs.get((plies, quiet - 1), 0))

    def _try(self, plies: int, quiet: int) -> str | None:
        if move := self._first_move:
            return move if self._search.wins_with(move, plies, quiet) else None
        return self._search.attack_from_root(plies, quiet)


def _others(search: MateSearch, known: str, plies: int) -> tuple[list[str], bool]:
    """The other first moves that win within `plies`, and whether the rest were all ruled out."""
    checks = set(search.board.checking_moves())
    costs = dict.fromkeys(sorted(set(search.board.legal_moves()) - {known}), 0)
    winners: list[str] = []
    try:
        for quiet in range(all_quiet(plies) + 1):
            # The move that was hardest to refute with less allowance is the likeliest to win.
            for move in sorted(costs, key=costs.__getitem__, reverse=True):
                before, left = search.nodes_left, quiet - (move not in checks)
                if left >= 0 and search.wins_with(move, plies, left):
                    winners.append(move)
                    del costs[move]
                else:
                    costs[move] += before - search.nodes_left
    except OutOfNodesError:
        return winners, False
    return winners, True


class _Writer:
    """Reads proofs out of the wins that a search has stored."""

    def __init__(self, search: MateSearch) -> None:
        self._search = search
        self._moves_left = _MOST_MOVES_IN_PROOFS

    def proof(self, move: str) -> Proof:
        self._moves_left -= 1
        if self._moves_left < 0:
            raise OutOfNodesError
        board, replies = self._search.board, {}
        board.push(move)
        for reply in board.legal_moves():
            board.push(reply)
            replies[reply] = self.proof(self._search.wins[board.key()][1])
            board.pop()
        board.pop()
        return Proof(move, replies)
