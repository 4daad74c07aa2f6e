"""The runs that the last release is asked to begin, and the user's files that they read."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache

from tests.support.needs import ROOT
from tests.support.running import MATE_IN_TWO

RELEASE = "a8fbc2d"


@dataclass(frozen=True)
class Scenario:
    config: dict
    calls: int
    """How many are answered before the run is stopped. Each costs a dollar."""
    killed: bool = False
    """By `kill -9`, and otherwise by the cap."""
    workers: int = 2
    """Before the stop. With one, the run always stops at the same reply."""
    first_model: str | None = None
    """The only one that plays before the stop."""
    repeats: bool = True
    """Whether playing it again gives the same games. A weakened Stockfish cannot be seeded."""


def model(name, provider="openai", **keys):
    address = "${ENDPOINT}" if provider == "anthropic" else "${ENDPOINT}/v1"
    price = {"input": 0, "output": 20_000}
    return {"name": name, "provider": provider, "base_url": address, "price": price, **keys}


def endgames(modes, **keys):
    return {
        "mode": modes,
        "defender": {"depth": 2},
        "cases": {"ids": [MATE_IN_TWO, "xq_shi_qing_ya_qu_014"]},
        "budgets": {"max_turns": 8},
        **keys,
    }


def puzzles(protocol, source=None, **keys):
    drawn = {"num_puzzles": 12, "themes": ["mate"], **(source or {})}
    return {"task": "puzzle", "protocol": protocol, "puzzles": drawn, "model": model("m"), **keys}


MATCH = {"judge": {"engine": "stockfish", "depth": 4}, "max_plies": 12}
STOCKFISH = {"engine": "stockfish", "depth": 1, "games": 2}
TOURNAMENT = {
    "task": "tournament",
    "models": [
        model("weak", template="worst.jinja"),
        model("m"),
        model("n"),
        {"name": "depth-2", "model": "stockfish", "depth": 2},
        {"name": "depth-4", "model": "stockfish", "depth": 4},
    ],
    "match": MATCH | {"opponents": [STOCKFISH]},
    "tournament": {"baseline": "weak", "rounds": 3, "games_per_pairing": 2},
}

SCENARIOS = {
    "endgames": Scenario(
        endgames(
            ["sighted", "restricted", "S-NT", "R-T"],
            model=model("m", temperature=0.5, max_tokens=900, extra_body={"seed": 1}),
            run={"trials": 2},
        ),
        calls=40,
        killed=True,
    ),
    "providers-and-templates": Scenario(
        endgames(
            ["S", "R"],
            models=[
                model("responses", "openai-responses", reasoning_effort="low", max_tokens=900),
                model("claude", "anthropic", max_tokens=900, prompt_cache=True),
                model("file", template="system.jinja", stream=True),
                model("folder", template="prompts"),
            ],
        ),
        calls=40,
        killed=True,
        workers=4,
    ),
    "plain-puzzles": Scenario(
        puzzles("plain", {"path": "rated.csv", "max_rating": 1500, "seed": 7}),
        calls=7,
        killed=True,
        workers=1,
    ),
    "repl-puzzles-and-a-model-not-begun": Scenario(
        puzzles("repl", mode=["sighted", "R-T"], model=None, models=[model("m"), model("late")]),
        calls=20,
        killed=True,
        first_model="m",
    ),
    "paper-without-pikafish": Scenario(
        endgames(["sighted", "restricted"], protocol="paper", model=model("m")), calls=7, workers=1
    ),
    "default-puzzles": Scenario({"task": "puzzle", "model": model("m")}, calls=30, killed=True),
    "default-positions": Scenario(
        {"task": "position", "model": model("m"), "positions": {"judge": {"depth": 2}}},
        calls=30,
    ),
    "xiangqi-positions": Scenario(
        {
            "task": "position",
            "game": "xiangqi",
            "model": model("m"),
            "positions": {"count": 12, "judge": {"depth": 2}},
        },
        calls=5,
    ),
    "default-match": Scenario(
        {"task": "match", "model": model("m"), "match": MATCH, "cases": {"limit": 6}},
        calls=15,
        killed=True,
        repeats=False,
    ),
    "xiangqi-match": Scenario(
        {
            "task": "match",
            "game": "xiangqi",
            "model": model("m"),
            "match": {"judge": {"depth": 2}, "max_plies": 8},
            "cases": {"limit": 8},
        },
        calls=10,
        workers=1,
    ),
    "rating": Scenario(
        {
            "task": "rating",
            "model": model("m"),
            "match": {"max_plies": 8},
            "rating": {"max_games": 12},
        },
        calls=20,
        killed=True,
    ),
    "round-robin": Scenario(
        {
            "task": "tournament",
            "models": [model("a"), model("b")],
            "match": MATCH,
            "tournament": {"system": "round-robin", "games_per_pairing": 4},
        },
        calls=15,
        workers=1,
    ),
    "tags-puzzles": Scenario(puzzles("tags", {"seed": 7}), calls=2, workers=1),
    "match": Scenario(
        {
            "task": "match",
            "model": model("m", template="move.jinja"),
            "match": MATCH
            | {
                "openings": "openings.pgn",
                "opponents": [
                    STOCKFISH | {"games": 4},
                    {"model": model("rival", "openai-responses"), "games": 4},
                    {"engine": "random", "games": 2},
                ],
            },
        },
        calls=40,
        killed=True,
    ),
    "qualifying": Scenario(TOURNAMENT, calls=22, workers=1),
    "tournament": Scenario(TOURNAMENT, calls=65, workers=1),
    "swiss-with-byes": Scenario(
        {
            "task": "tournament",
            "models": [model(name) for name in "abcde"],
            "match": MATCH,
            "tournament": {"rounds": 4},
        },
        calls=35,
        workers=1,
    ),
}

_FILES = {
    "system.jinja": "Win this {{ game.name }} game. Put one command in a fenced block.\n",
    "prompts/moved.jinja": '{% from "parts" import describe %}You played {{ describe(ply) }}!\n',
    "move.jinja": (
        "{{ board_utf }}\nFEN: {{ FEN }}\n{{ side_to_move }}, after {{ last_move }} \n"
        "{{ move_history_san }}\n{{ legal_moves_san }}\n<uci_move>{{ first_legal_move }}</uci_move>"
    ),
    "worst.jinja": "Guess a move for {{ side_to_move }}, in <uci_move></uci_move>.",
    "openings.pgn": '[Opening "Italian"]\n\n1. e4 e5 2. Nf3 Nc6 3. Bc4 *\n\n1. d4 d5 2. c4 *\n',
}


def write_files(folder, scenario):
    run = {"trials": 1, "workers": 4} | scenario.config.get("run", {})
    config = json.dumps(scenario.config | {"run": run})
    for name, text in (_FILES | {"run.yaml": config, "rated.csv": _rated_puzzles()}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")


@cache
def built_in_puzzles():
    command = ["git", "show", f"{RELEASE}:games/agentarena_chess/puzzles.jsonl"]
    return list(map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines()))


def _rated_puzzles():
    return "PuzzleId,FEN,Moves,Rating,Themes\n" + "".join(
        f"p{n},{row['fen']},{' '.join(row['solution'])},{400 + 9 * n},{' '.join(row['themes'])}\n"
        for n, row in enumerate(built_in_puzzles())
    )
