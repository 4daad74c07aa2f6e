import re
from functools import cache

import msgspec

from agentarena import load_config
from agentarena.config.match_schema import LadderConfig
from agentarena.core.plugins import load_game
from agentarena.engine_pool.pool import EnginePool
from agentarena.running.ladders import ladder_engine
from agentarena.system.stopping import run_blocking
from agentarena.tasks.ladder import Ladder, Rung, seeded_fraction

RUNGS = tuple(Rung(step / 50, 150 * step, 10 * step) for step in range(8))


@cache
def solver_build():
    async def ask():
        async with EnginePool() as pool:
            keys = LadderConfig(engine="solver")
            return await ladder_engine(pool, load_game("chess"), keys).build()

    return run_blocking(ask)


def small_ladder(path):
    """Made-up ratings for rungs that seldom search, so that games are quick."""
    path.write_bytes(msgspec.json.encode(Ladder("chess", "solver", solver_build(), RUNGS, ())))
    return path


def rating_config(folder, overrides=None, output="runs"):
    rating = {"engine": "solver", "calibration": small_ladder(folder / "ladder.json")}
    keys = {
        "task": "rating",
        "protocol": "tags",
        "match": {"max_plies": 4},
        "rating": rating | {"pairs_at_once": 2, "max_games": 12},
        "run": {"output_dir": folder / output, "api_backoff_s": 0, "api_attempts": 1},
    }
    return load_config(keys, overrides)


class Moody:
    """Resigns in some positions, so that its results steer the choice of opponents."""

    name = "moody"

    def complete(self, messages):
        prompt = messages[-1]["content"]
        move = (
            "resign"
            if seeded_fraction(prompt) < 0.2
            else re.search(r"Legal moves: (\w+)", prompt)[1]
        )
        return f"<uci_move>{move}</uci_move>"


class Mute:
    name = "mute"

    def complete(self, messages):
        return ""


class Broken:
    name = "broken"

    def complete(self, messages):
        raise ConnectionError("the server is down")
