"""The players of a ladder, each of which mixes an engine's moves with random ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from agentarena.core.digest import digest
from agentarena.core.engine import EngineOptions
from agentarena.core.game import Board, Game, Position
from agentarena.core.plugins import load_game
from agentarena.core.results import OpponentMove
from agentarena.engine_pool.choosing import find_engine
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import PooledEngine
from agentarena.tasks.ladder import searched_depths, seeded_fraction

# Enough for an engine to see a repetition coming. The whole game would cost more than the search.
_PLIES_REMEMBERED = 8
_HASH_MB = 1  # It is cleared before every move.
_SOLVER_NODES = 2000
_RANDOM_MOVER = "random"


class LadderEngine:
    """One program, opened at each depth that is asked for."""

    def __init__(
        self, pool: EnginePool, game: Game, backend: str, options: EngineOptions, timeout: float
    ) -> None:
        self.pool, self.game = pool, game
        self._backend, self._timeout = backend, timeout
        self._options = replace(options, hash_mb=_HASH_MB, history=True)
        self._opened: dict[int, PooledEngine] = {}

    async def at(self, depth: int) -> PooledEngine:
        """Return the engine that searches so deep. Raises `UserError` if it cannot be used."""
        if depth not in self._opened:
            options = replace(self._options, depth=depth)
            game = load_game(self.game.name)  # Further rules would change the solver's moves.
            as_solver = replace(options, nodes=_SOLVER_NODES)
            engine = find_engine(game, self._backend, options, as_solver)
            self._opened[depth] = await PooledEngine.open(self.pool, game, engine, self._timeout)
        return self._opened[depth]

    async def build(self) -> str:
        """Return a key that is equal for programs whose rungs play the same moves."""
        identity = (await self.at(1)).identity
        return identity.behaviour or digest(identity)

    async def player(self, depth: float) -> "RungPlayer":
        return RungPlayer(self.game, depth, {d: await self.at(d) for d in searched_depths(depth)})


@dataclass(frozen=True)
class RungPlayer:
    game: Game
    depth: float
    engines: dict[int, PooledEngine]

    async def move(self, position: Position, seed: object) -> OpponentMove:
        """Return its move. The same position and `seed` always give the same one."""
        return await self.move_on(position.board(self.game), position.moves, seed)

    async def move_on(self, board: Board, moves: Sequence[str], seed: object) -> OpponentMove:
        """Return `move`'s answer, for a caller that has the board after `moves` at hand."""
        depth = math.floor(self.depth + seeded_fraction(seed, len(moves), "depth"))
        if not depth:
            legal = sorted(board.legal_moves())
            return OpponentMove(
                legal[int(seeded_fraction(seed, len(moves)) * len(legal))], _RANDOM_MOVER
            )
        engine = self.engines[min(depth, max(self.engines))]
        # To keep the answer on disk would cost more than to search again.
        answer = await engine.search(
            Position.after(board, moves[-_PLIES_REMEMBERED:]), cached=False
        )
        assert answer.move, "the pool checks that the move is legal"
        return OpponentMove(answer.move, engine.identity.backend)
