"""`python -m benchmarks.ratings PART FOLDER`. Games are kept in the folder, so a part resumes."""

import argparse
import random
from pathlib import Path
from statistics import fmean
from typing import Any

from agentarena import load_config, run_suite, score
from agentarena.running.ladders import shipped_ladders
from agentarena.tasks.competition_rules import whole_game
from benchmarks.ratings import players, simulation
from benchmarks.ratings.players import enter, stranger

_RUNS = 1000
_RUNGS = (0.16, 0.48, 0.85)
_BETWEEN_RUNGS = (0.28, 0.68)
_LADDERS = {
    ladder.game: ladder
    for ladder in shipped_ladders()
    if ladder.competition_rules == whole_game(ladder.game, None).competition_rules
}


def _show(name: str, row: Any, beside: object = "") -> None:
    rating = row.off_ladder or f"{row.rating} {row.rating_95ci}"
    print(f"{name}: {rating}, +{row.wins} ={row.draws} -{row.losses} {beside}", flush=True)


def simulated(options: argparse.Namespace) -> None:
    rungs = _LADDERS[options.game].rungs
    top = rungs[-1].rating
    for low, high in [(0, 0), *((top * n / 4, top * (n + 1) / 4) for n in range(4)), (top, top)]:
        found = (simulation.coverage(rungs, low, high, draws, _RUNS) for draws in (0, 0.3, 0.6))
        print(f"{low:.0f} to {high:.0f}:", *(f"{held:.1%} in {n:.0f} games;" for held, n in found))
    rng = random.Random(0)
    five = [min(rungs, key=lambda rung: abs(rung.rating - top * n / 4)) for n in range(5)]
    for name, opponents in (("every rung", rungs), ("five even steps", five)):
        field = (simulation.player(rng.uniform(0, top), 0, rng) for _ in range(200))
        games = fmean(simulation.games_against_fixed(rungs, opponents, each) for each in field)
        print(f"fixed opponents, {name}: {games:.0f} games")


def strangers(options: argparse.Namespace) -> None:
    rungs = _LADDERS[options.game].rungs
    keys = {"game": options.game, "rating.margin": options.margin}
    for depth in options.depth or sorted((*_RUNGS, *_BETWEEN_RUNGS)):
        row = enter(f"stranger-{depth}", stranger(depth), options.folder, keys)
        below = max((r for r in rungs if r.depth <= depth), key=lambda rung: rung.depth)
        above = min((r for r in rungs if r.depth >= depth), key=lambda rung: rung.depth)
        _show(f"depth {depth}", row, {below, above})


def bridge(options: argparse.Namespace) -> None:
    for skill in range(4):
        # Its move is settled at depth 1 + skill, so a deeper search would only take longer.
        model = {"name": f"skill-{skill}", "provider": "engine", "model": "stockfish"}
        model |= {"skill": skill, "depth": skill + 1, "hash_mb": 1}
        keys = {"task": "rating", "protocol": "tags", "model": model}
        report = run_suite(load_config(keys, {"run.output_dir": options.folder}))
        _show(f"Skill {skill}", *score(report.folders).rows)


def other_engine(options: argparse.Namespace) -> None:
    other = {"rating.engine": "uci", "rating.engine_path": options.engine_path}
    other["rating.calibration"] = options.calibration
    for name, policy in (("greedy", players.greedy), ("stranger-0.48", stranger(0.48))):
        for folder, keys in ((options.folder, {}), (options.folder / "other", other)):
            row = enter(name, policy, folder, keys)
            _show(name, row, f"{row.scale} ±{row.ladder_error}")


def lazy(options: argparse.Namespace) -> None:
    opponent = {"engine": "stockfish", "skill": 0, "depth": 1, "games": 12}
    match = {"task": "match", "match": {"opponents": [opponent], "judge": {"depth": 10}}}
    for policy in (players.greedy, players.shedding):
        row = enter(policy.__name__, policy, options.folder, match)
        figures = [row.acpl, *row.acpl_95ci, row.acpl_undecided, *row.acpl_undecided_95ci]
        acpls = "ACPL {:.0f} ({:.0f}-{:.0f}), undecided {:.0f} ({:.0f}-{:.0f})".format(*figures)
        _show(policy.__name__, enter(policy.__name__, policy, options.folder, {}), acpls)
    _show("never_mating", enter("never_mating", players.never_mating, options.folder, {}))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, strangers, bridge, other_engine, lazy)}
    parser = argparse.ArgumentParser("python -m benchmarks.ratings", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs"))
    parser.add_argument("--game", choices=_LADDERS, default="chess")
    parser.add_argument("--depth", type=float, nargs="*", help="for strangers: their depths")
    parser.add_argument("--margin", type=float, default=100, help="for strangers")
    parser.add_argument("--engine-path", help="for other_engine: a chess engine")
    parser.add_argument("--calibration", help="for other_engine: that engine's ladder")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
