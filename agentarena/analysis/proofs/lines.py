"""The longest line of a case's proof, and the places on it whose distance to mate is exact."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from agentarena.analysis.proofs import reports
from agentarena.core.cases import Case
from agentarena.core.game import Game, Position
from agentarena.core.proof import Proof, ProofRequest, Prover

NODES_TO_RULE_OUT = 250_000
"""The nodes spent on showing that one place on a line has no shorter mate."""


class ProvenCase(Struct, frozen=True):
    fen: str
    proofs: tuple[Proof, ...]
    """A proof for each first move that is known to win soonest."""
    first_move: str
    """The first move of the proof whose line is followed."""
    exact_plies: tuple[int, ...] = ()
    """The distances on that line at which no shorter mate exists."""

    def places(self, game: Game) -> Iterator[tuple[int, str, Proof]]:
        """Yield the distance, FEN and proof at each of the winner's turns, from the start."""
        proof = next(proof for proof in self.proofs if proof.move == self.first_move)
        board, line = game.board(self.fen), proof.longest_line()
        yield len(line), board.engine_fen(), proof
        for ply in range(2, len(line), 2):
            board.push(line[ply - 2])
            board.push(line[ply - 1])
            proof = proof.replies[line[ply - 1]]
            yield len(line) - ply, board.engine_fen(), proof


async def prove_line(
    game: Game,
    prover: Prover,
    case: Case,
    report: reports.ProofReport,
    distances: Iterable[int] | None = None,
) -> ProvenCase:
    """Return a proven case with those of `distances` that are exact. `report` has its proofs.

    With None, it tries each distance from the shortest, until the nodes run out at one.
    """
    moves = [proof.move for proof in report.proofs]
    first_move = case.first_move if case.first_move in moves else None
    proven = ProvenCase(case.fen, report.proofs, first_move or moves[0])
    exact, is_out_of_reach = [], False
    for plies, fen, _ in reversed(list(proven.places(game))):
        if distances is not None and plies not in distances:
            continue
        if plies == 1 or (plies == report.plies and report.exact):
            exact.append(plies)
        elif not is_out_of_reach:
            shorter = await prover.prove(ProofRequest(Position(fen), plies - 2, NODES_TO_RULE_OUT))
            if shorter.ruled_out_plies == plies - 2:
                exact.append(plies)
            elif not shorter.proofs:
                is_out_of_reach = distances is None
    return ProvenCase(case.fen, proven.proofs, proven.first_move, tuple(exact))
