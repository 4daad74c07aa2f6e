"""Run, resume, score and replay, at the paper's size and at ten times that."""

import json
import math
import shutil
from typing import Any

from benchmarks.figures import Figure
from benchmarks.games import NO_SEARCH
from benchmarks.measuring import Bench, SkippedError, check

_MODELS, _MODES, _CASES, _TRIALS = 12, ["sighted", "restricted"], 119, 3
_GROWTH = 10
_PLIES = 4
_LOST_ONE_IN = 100
_DISK_BYTES_A_TRIAL = 25_000
_MOST_TIMES_AS_LONG = 11
_MOST_KB_A_TRIAL = 4


def measure(bench: Bench) -> list[Figure]:
    models = math.ceil(_MODELS * bench.size)
    cases = bench.scaled(_MODELS * _CASES) // models
    trials = models * len(_MODES) * cases * _TRIALS
    if shutil.disk_usage(bench.folder).free < (needed := _GROWTH * trials * _DISK_BYTES_A_TRIAL):
        raise SkippedError(f"it needs {needed / 1e9:.1f} GB; TMPDIR moves its folder")
    small, large = _commands(bench, models, cases), _commands(bench, _GROWTH * models, cases)

    figures = []
    for name in small:
        few, many = small[name], large[name]
        work = f"`{name}`, {trials:,} to {_GROWTH * trials:,} trials"
        note = "CPU {:.1f} to {:.1f} s; wall {:.1f} to {:.1f} s".format(
            few["cpu"], many["cpu"], few["wall"], many["wall"]
        )
        growth = Figure(work, "times the CPU", many["cpu"] / few["cpu"], note=note)
        added = 1000 * (many["mb"] - few["mb"]) / ((_GROWTH - 1) * trials)
        note = f"peak {few['mb']:.0f} to {many['mb']:.0f} MB"
        memory = Figure(work, "kB an added trial", added, note=note)
        figures += [growth.at_most(_MOST_TIMES_AS_LONG), memory.at_most(_MOST_KB_A_TRIAL)]
    return figures


def _commands(bench: Bench, models: int, cases: int) -> dict[str, Any]:
    output, trials = bench.folder / "runs", models * len(_MODES) * cases * _TRIALS
    sections = {
        "models": [{"name": f"model-{number}", "provider": "random"} for number in range(models)],
        "mode": _MODES,
        "defender": NO_SEARCH,
        "cases": {"limit": cases},
        "budgets": {"max_turns": _PLIES},
        "run": {"trials": _TRIALS, "output_dir": output},
    }
    run = ("run", "-c", bench.write("suite", sections))
    used = {"run": bench.arena(*run)}
    records = sorted(output.rglob("*.json"))
    check(len(records) == trials, f"{len(records)} trials were played")
    for lost in records[::_LOST_ONE_IN]:
        lost.unlink()
    kept = {path: path.stat().st_mtime_ns for path in records if path.exists()}
    used["resume"] = bench.arena(*run)
    check(all(path.stat().st_mtime_ns == at for path, at in kept.items()), "trials were replayed")

    used["score"] = bench.arena("score", output, "--format", "json")
    rows = json.loads(used["score"]["output"])["rows"]
    check(sum(row["n_trials"] for row in rows) == trials, "some trials were not scored")
    used["replay"] = bench.arena("replay", output, "--format", "json")
    verified = sum(result["ok"] for result in json.loads(used["replay"]["output"]))
    check(verified == trials, f"{verified} records replayed")
    for folder in (output, bench.folder / "cache"):
        shutil.rmtree(folder, ignore_errors=True)
    return used
