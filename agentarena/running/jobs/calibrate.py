"""Rates a ladder's rungs by games between them. Every game is seeded, so anyone gets the same."""

import math
from collections.abc import Sequence
from itertools import pairwise

from agentarena.analysis.scores.ladder_fit import rate_rungs
from agentarena.core.digest import digest
from agentarena.core.game import DRAW, Game, Position
from agentarena.engine_pool.choosing import SOLVER
from agentarena.engine_pool.rungs import LadderEngine, RungPlayer
from agentarena.system.concurrency import map_in_order
from agentarena.system.log import log
from agentarena.tasks.ladder import MAX_PLIES, Ladder, Pairing, Rung, openings, rung_name

USUAL_PAIRS = 40

# A few random moves undo much good play, so the steps shorten as they become rare.
_MIXED_DEPTHS = (0, 0.08, 0.16, 0.24, 0.32, 0.4, 0.48, 0.56, 0.64, 0.72, 0.79, 0.85, 0.9, 0.95)
_ENGINE_DEPTHS = (*_MIXED_DEPTHS, 1, 4, 5, 6, 7)
_SOLVER_DEPTHS = (0, 0.25, 0.5, 0.75, 1, 3, 5)
_WIDEST_GAP = 220
_ROUNDS_OF_FILLING = 3


async def calibrate(engine: LadderEngine, pairs: int = USUAL_PAIRS) -> Ladder:
    """Return an engine's ladder. Raises `UserError` or `EngineError` if the engine fails.

    Each rung meets the next two, and a rung is added wherever two are too far apart. Finished
    pairings are cached, so a calibration that was stopped goes on from there.
    """
    first, build, cache = await engine.at(1), await engine.build(), engine.pool.cache
    identity, game = first.identity, engine.game
    rules = f"{game.name} in competition" if game.competition_rules else game.name
    depths = list(map(float, _SOLVER_DEPTHS if identity.backend == SOLVER else _ENGINE_DEPTHS))
    played: dict[tuple[float, float], Pairing] = {}
    for _ in range(1 + _ROUNDS_OF_FILLING):
        wanted = {*pairwise(depths), *zip(depths, depths[2:], strict=False), *played}
        for lower, higher in sorted(wanted - played.keys()):
            count = _pairs_for(higher, pairs)
            key = digest([rules, build, first.engine.cache_salt, lower, higher, count])
            if not (pairing := cache.get(key, Pairing)):
                log.info(
                    "calibrating, pairing {number} of {total}: {higher} against {lower}",
                    number=len(played) + 1,
                    total=len(wanted),
                    higher=rung_name(higher),
                    lower=rung_name(lower),
                )
                cache.put(key, pairing := await play_pairing(engine, lower, higher, count))
            played[lower, higher] = pairing
        rungs = rate_rungs(pairings := tuple(played[key] for key in sorted(played)))
        depths = sorted({*depths, *_fillers(rungs)})
    return Ladder(game.name, identity.name, build, rungs, pairings, game.competition_rules)


def _pairs_for(depth: float, pairs: int) -> int:
    """Return most at the foot, where games are cheap and an error moves every rung above."""
    return math.ceil(pairs * (10 if depth < 0.5 else 6 if depth <= 1 else 3) / 10)


def _fillers(rungs: Sequence[Rung]) -> list[float]:
    return [
        round((lower.depth + higher.depth) / 2, 3)
        for lower, higher in pairwise(sorted(rungs, key=lambda rung: rung.depth))
        if higher.rating - lower.rating > _WIDEST_GAP
    ]


async def play_pairing(engine: LadderEngine, lower: float, higher: float, pairs: int) -> Pairing:
    """Return the results of some pairs of games between the rungs of two depths."""
    game, seed = engine.game, ["calibration", rung_name(lower), rung_name(higher)]
    players, lines = (await engine.player(lower), await engine.player(higher)), openings(game, seed)

    async def play(number: int) -> int:
        return await _play_pair(game, *players, lines[number % len(lines)], [*seed, number])

    halves = await map_in_order(play, range(pairs), engine.pool.cores)
    none, half, one, most, both = map(halves.count, range(5))
    return Pairing(lower, higher, (none, half, one, most, both))


async def _play_pair(
    game: Game, lower: RungPlayer, higher: RungPlayer, opening: Position, seed: object
) -> int:
    """Return the half points that `higher` takes from two games, one with each colour.

    They are played on a bare board, since rungs need no protocol, journal or record.
    """
    fen, halves = opening.board(game).fen(), 0
    for side in game.sides:
        board, moves = game.board(fen), list[str]()
        while not (outcome := board.outcome()) and len(moves) < MAX_PLIES:
            player = higher if board.turn == side else lower
            moves.append((await player.move_on(board, moves, [seed, side])).move)
            board.push(moves[-1])
        winner = outcome.winner if outcome else DRAW
        halves += 1 if winner in (DRAW, None) else 2 * (winner == side)
    return halves
