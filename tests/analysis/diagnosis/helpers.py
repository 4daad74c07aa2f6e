"""Scripted chess trials, simple enough to work out on paper.

The defender does not search: it plays the alphabetically first legal move.
"""

import json

from agentarena import run_suite
from tests.cli.in_process import arena
from tests.support.running import Scripted, fenced, quick_config

LADDER = {"id": "ladder", "fen": "7k/8/8/8/8/8/R7/1R4K1 w - - 0 1", "first_move": "a2a7"}
LADDER_WIN = ["move a2a7", "move b1b8"]
OTHER_LADDER_WIN = ["move b1b7", "move a2a8"]

BACK_RANK = {"id": "back", "fen": "r5k1/5ppp/8/8/8/8/4RPPP/4R1K1 w - - 0 1", "first_move": "e2e8"}
BACK_RANK_WIN = ["move e2e8", "move e1e8"]

QUEEN = {"id": "queen", "fen": "7k/8/8/5K2/8/8/8/6Q1 w - - 0 1", "first_move": "f5f6"}
QUEEN_WIN = ["move f5f6", "move g1g7"]

RESIGN = ["resign"]


def play(folder, case, *scripts, model="scripted", **overrides):
    """A trial for each script. A string is a command; anything else is the whole reply."""
    for number, script in enumerate(scripts, start=1):
        agent = Scripted(*(fenced(step) if isinstance(step, str) else step for step in script))
        agent.name = model
        config = quick_config(folder, {"game": "chess", "run.trials": number, **overrides})
        run_suite(config, cases=[case], agent=agent)


def printed(*arguments):
    done = arena(*arguments, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
