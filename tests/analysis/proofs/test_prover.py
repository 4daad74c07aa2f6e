import csv
from collections import Counter

import chess
import msgspec
import pytest
from agentarena_solver import proving

from agentarena.analysis.proof_checker import check_proof
from agentarena.analysis.proofs.reports import checked_report
from agentarena.core.game import Position
from agentarena.core.proof import Finding, Proof, ProofRequest
from agentarena.engine_pool.solver import with_provers
from tests.analysis.proofs.helpers import (
    BOTH_GAMES,
    CHESS,
    LADDER,
    XIANGQI,
    brute_force,
    prove,
    small_positions,
)
from tests.cli.in_process import arena
from tests.support.needs import shared

CASES = {case.id[-3:] + case.id[3]: case for case in XIANGQI.benchmark().split("main")}
SECOND_MOVES = {"248s": "f8e8", "067s": "f8f9", "117s": "g6h8", "450s": "f0c0", "451s": "e1e3"}
PLENTY = 10**8


def proves_from_the_position_alone(names):
    """Only FENs are passed, so no stored distance or move can help."""
    fens = [word for name in names for word in ("--fen", CASES[name].fen)]
    for name, row in zip(names, prove(*fens, "--trees"), strict=True):
        case = CASES[name]
        assert row["proven"]
        assert row["plies"] == case.mate_plies
        assert {case.first_move, SECOND_MOVES.get(name, case.first_move)} <= {*row["winning_moves"]}
        proofs = msgspec.convert(row["proofs"], list[Proof])
        assert sorted(proof.move for proof in proofs) == row["winning_moves"]
        assert {check_proof(XIANGQI.board(case.fen), proof) for proof in proofs} == {row["plies"]}


def test_a_sample_of_the_endgames_is_proven():
    proves_from_the_position_alone(["248s", "084j", "459s"])


@pytest.mark.opt_in
def test_all_119_endgames_are_proven():
    assert len(CASES) == 119
    proves_from_the_position_alone(list(CASES))


@BOTH_GAMES
@pytest.mark.parametrize(
    ("count", "plies"), [(30, 3), pytest.param(150, 5, marks=pytest.mark.opt_in)]
)
def test_the_prover_agrees_with_brute_force(game, count, plies):
    distances = Counter()
    for fen in small_positions(game, count):
        distance, moves = brute_force(game.board(fen), plies)
        distances[distance] += 1
        finding = proving.prove(game, ProofRequest(Position(fen), plies, PLENTY, PLENTY))
        assert sorted(proof.move for proof in finding.proofs) == moves, fen
        assert all(check_proof(game.board(fen), proof) == distance for proof in finding.proofs)
        assert finding.ruled_out_plies == (max(distance - 2, 0) if distance else plies)
        assert finding.has_every_move == bool(distance)
    assert distances[None]
    assert distances[plies]


def lichess_mates(step=1):
    with shared("data/lichess_puzzles.csv").open(encoding="utf-8") as file:
        for row in list(csv.DictReader(file))[::step]:
            if {"mateIn1", "mateIn2", "mateIn3"} & set(themes := row["Themes"].split()):
                board, (setup, first, *_) = chess.Board(row["FEN"]), row["Moves"].split()
                board.push_uci(setup)
                [moves] = [int(theme[-1]) for theme in themes if theme.startswith("mateIn")]
                yield board.fen(), 2 * moves - 1, first


def test_a_sample_of_lichess_mates_has_the_listed_distance():
    puzzles = list(lichess_mates(step=400))
    rows = prove("--game", "chess", *(word for fen, *_ in puzzles for word in ("--fen", fen)))
    assert {plies for _, plies, _ in puzzles} == {1, 3, 5}
    for (fen, plies, first), row in zip(puzzles, rows, strict=True):
        assert (row["plies"], row["exact"]) == (plies, True), fen
        assert first in row["winning_moves"]


@pytest.mark.opt_in
def test_every_lichess_mate_has_the_listed_distance():
    puzzles = list(lichess_mates())
    assert len(puzzles) > 9000
    for fen, plies, _ in puzzles:
        [proof] = proving.prove(CHESS, ProofRequest(Position(fen), plies, PLENTY)).proofs
        assert check_proof(CHESS.board(fen), proof) == plies, fen
        if plies > 1:
            assert not proving.prove(CHESS, ProofRequest(Position(fen), plies - 2, PLENTY)).proofs


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--case", CASES["084j"].id], 0, "mate in 3 plies  g5g9 h5h9 (no other)"),
        (["--case", CASES["057s"].id], 0, "mate in at most 11 plies"),
        (["--case", CASES["057s"].id, "--nodes", 10], 1, "not proven: out of nodes"),
        (["--case", CASES["084j"].id, "--max-plies", 2], 1, "no forced mate within 1 ply"),
        (["--game", "chess", "--fen", LADDER.replace(" 0 1", " 148 99")], 1, "seventyfive_moves"),
    ],
)
def test_the_verdict_claims_only_what_was_shown(arguments, status, words):
    done = arena("prove", *arguments)
    assert done.returncode == status
    assert words in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--fen", "9/9 w"], "10 ranks"),
        (["--case", "nowhere"], "unknown case"),
        (["--fen", XIANGQI.start_fen, "--limit", 1], "--fen gives the positions"),
        (["--game", "chess"], "no built-in endgames"),
    ],
)
def test_mistakes_are_named(arguments, words):
    done = arena("prove", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


async def test_a_false_claim_by_the_prover_is_not_reported():
    class Liar:
        async def prove(self, request):
            return Finding((Proof("a2a7"),), ruled_out_plies=0, has_every_move=True)

    report = await checked_report(CHESS, Liar(), "ladder", ProofRequest(Position(LADDER), 3, 1))
    assert (report.proven, report.plies, report.winning_moves) == (False, None, [])
    assert "h8g8 is not answered" in report.rejected


def test_a_proof_longer_than_a_line_arrives_whole():
    request = ProofRequest(Position(CASES["415s"].fen), 11, 1_000_000)

    async def ask(prover_for):
        return await (await prover_for(XIANGQI)).prove(request)

    [proof] = with_provers(ask).proofs
    assert len(msgspec.json.encode(proof)) > 100_000
    assert check_proof(XIANGQI.board(request.position.fen), proof) == 11
