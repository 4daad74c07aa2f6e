"""The `score` command on a folder of the paper's size, start-up included."""

import itertools
import json
import random
from pathlib import Path
from statistics import median

from benchmarks.archive import archived_files, read
from benchmarks.figures import Figure, cost
from benchmarks.measuring import Bench, check

_MODELS, _SETTINGS, _TRIALS = 12, ("repl-sighted", "repl-blind"), 3
_ROUNDS = 5


def measure(bench: Bench) -> list[Figure]:
    folder = bench.folder / "records"
    count = write_records(bench, folder)
    command = ("score", folder, "--split", "main", "--format", "json")
    rounds = [
        (bench.arena(*command), bench.xiangqibench(*command)) for _ in range(bench.scaled(_ROUNDS))
    ]

    mine, peer = (run and json.loads(run["output"])["rows"] for run in rounds[0])
    check(sum(row["n_trials"] for row in mine) == count, "some records were not scored")
    by_name = {(row["model"], row["setting"]): row for row in mine}
    check(not peer or len(peer) == len(mine), "the rows differ")
    for row in peer or ():
        check(row.items() <= by_name[row["model"], row["setting"]].items(), "the scores differ")
    costs = (runs[0] and median(run["cpu"] for run in runs) for runs in zip(*rounds, strict=True))
    return [cost(f"`score` on {count:,} records", "CPU s", *costs)]


def write_records(bench: Bench, folder: Path) -> int:
    """The paper's trials, drawn at random and relabelled, in the peer's layout."""
    from agentarena import load_cases

    archive, rng = [read(file) for file in archived_files(bench)], random.Random(0)
    models = [f"model-{number}" for number in range(bench.scaled(_MODELS))]
    trials = list(itertools.product(models, _SETTINGS, load_cases(), range(_TRIALS)))
    for model, setting, case, number in trials:
        record = rng.choice(archive)
        record["endgame"] |= {"model": model, "setting": setting, "started_at": number + 1.0}
        record["endgame"]["case_id"] = case.id
        record["endgame"]["case"] |= {"id": case.id, "fen": case.fen}
        path = folder / model / setting / case.id / f"{number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record, ensure_ascii=False), encoding="utf-8")
    return len(trials)
