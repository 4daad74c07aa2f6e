"""Learns from a few fixed searches how a build behaves, and whether it can tell who is ahead.

Stored records are pooled by the result, so neither the positions nor what is hashed may change.
"""

from functools import cache, partial
from pathlib import Path

from msgspec import Struct

from agentarena.core.digest import digest
from agentarena.core.engine import Channel, Engine
from agentarena.core.errors import EngineError
from agentarena.core.game import Game, Position
from agentarena.core.scoresheets import Score
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.runner import EngineChangedError, LocalRunner
from agentarena.records.record import EngineIdentity
from agentarena.storage.builds import BINARY
from agentarena.system.log import log

_PLIES = (0, 10, 30, 70, 150)
_SECONDS = 60
_CLEAR_LEAD_CENTIPAWNS = 100


class Probe(Struct, frozen=True):
    behaviour: str | None
    """None if the engine counts no nodes, or does not repeat itself."""
    misjudgement: str | None
    """What it says of a position that is a rook up, if that is wrong."""


async def probe(pool: EnginePool, engine: Engine, identity: EngineIdentity) -> Probe:
    """Return what an engine's fixed searches show. If they fail, warn and return an empty probe."""
    if (plain := engine.plain_copy()) is None:
        return Probe(None, None)
    build = [identity.name, identity.sha256, plain.settings, plain.cache_salt]
    key = digest(["probe", engine.game.name, engine.game.rook_up_fen, engine.name, build])
    # A launcher stays the same when the program behind it does not.
    is_kept = plain.deterministic and not any(map(_is_script, engine.files.values()))
    found = pool.probes.get(key)
    if found is None and is_kept and not pool.probes_anew:
        found = pool.probe_cache.get(key, Probe)
    if not isinstance(found, Probe):
        runner = LocalRunner(pool, plain, _SECONDS, identity.name)
        try:
            found = await runner.attempt(partial(_measure, identity), is_retry=False)
        except EngineChangedError:
            raise
        except EngineError as error:
            event = "{engine} failed its fixed searches, so only its hash identifies it: {error}"
            log.warning(event, engine=engine.name, error=error)
            return Probe(None, None)
        await pool.end_idle(plain)
        if is_kept:
            pool.probe_cache.put(key, found)
    pool.probes[key] = found
    return found


@cache
def fixed_positions(game: Game) -> tuple[Position, ...]:
    """Return positions from the opening to the ending of one arbitrary game, always the same."""
    board, positions = game.board(game.start_fen), []
    for ply in range(max(_PLIES) + 1):
        if board.outcome():
            break
        if ply in _PLIES:
            positions.append(Position(board.engine_fen()))
        board.push(min((digest([ply, move]), move) for move in board.legal_moves())[1])
    return tuple(positions)


async def _measure(identity: EngineIdentity, engine: Engine, channel: Channel) -> Probe:
    positions = fixed_positions(engine.game)
    searches = [await engine.counted_search(channel, each) for each in positions]
    is_telling = any(nodes for _, nodes in searches)
    repeated = positions[:1] if engine.deterministic else positions
    for position, first in zip(repeated, searches, strict=False):
        is_telling = is_telling and await engine.counted_search(channel, position) == first
    networks = {role: sha256 for role, sha256 in identity.sha256.items() if role != BINARY}
    results = [(answer.move, _describe(answer.score), nodes) for answer, nodes in searches]
    behaviour = digest([identity.name, networks, results]) if is_telling else None
    return Probe(behaviour, await _misjudgement(engine, channel))


async def _misjudgement(engine: Engine, channel: Channel) -> str | None:
    """Ask for both sides, so that an engine which likes every position does not pass."""
    if (fen := engine.game.rook_up_fen) is None:
        return None
    board = engine.game.board(fen)
    for sign, standing in ((1, "up"), (-1, "down")):
        answer = await engine.search(channel, Position(board.engine_fen()))
        if (score := answer.score) is None:
            return None
        lead = score.centipawns if score.mate is None else score.mate * _CLEAR_LEAD_CENTIPAWNS
        if sign * (lead or 0) < _CLEAR_LEAD_CENTIPAWNS:
            return f"cannot tell that it is a rook {standing} (it says {_describe(score)})"
        board.push(min(board.legal_moves()))
    return None


def _describe(score: Score | None) -> str | None:
    if score is None:
        return None
    return f"{score.centipawns} centipawns" if score.mate is None else f"mate in {score.mate}"


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!" or path.suffix.lower() in (".bat", ".cmd")
