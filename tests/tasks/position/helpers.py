import random
import re

from agentarena import load_config
from agentarena.core.plugins import load_game
from agentarena.core.scoresheets import Scoresheet
from agentarena.tasks.setup import case_set

BACK_RANK = "6k1/5ppp/8/8/8/8/5PPP/R3K3 w Q - 0 1"
FREE_QUEEN = "4k3/pp6/8/3q4/8/2N5/PP6/4K3 w - - 0 1"


def position_config(path=None, overrides=None, **positions):
    keys = {"path": path, "judge": {"depth": 4}, **positions}
    return load_config({"task": "position", "positions": keys}, overrides)


def drawn(path, game="chess", **positions):
    return case_set(position_config(path, {"game": game}, **{"split": "all"} | positions))


def random_games(count, plies=12, seed=0, game="chess"):
    rules, rng = load_game(game), random.Random(seed)
    for number in range(count):
        board, moves = rules.board(rules.start_fen), []
        while len(moves) < plies and not board.outcome():
            moves.append(rng.choice(sorted(board.legal_moves())))
            board.push(moves[-1])
        yield Scoresheet(rules.start_fen, tuple(moves), {"Round": str(number)})


def as_pgn(sheets, game="chess"):
    return "".join(map(load_game(game).game_files().write, sheets))


def listed_moves(messages):
    return re.findall(r"Legal moves(?: \(\d+\))?: (.*)", messages[-1]["content"])[-1].split()


class ByPrompt:
    """An agent whose reply depends only on what it is sent."""

    name = "by-prompt"

    def __init__(self, reply):
        self.reply, self.calls = reply, 0

    def complete(self, messages):
        self.calls += 1
        return self.reply(messages)
