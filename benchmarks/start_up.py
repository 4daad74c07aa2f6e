"""`--help`, as the cost of starting the command."""

from statistics import median

from benchmarks.figures import Figure, cost
from benchmarks.measuring import Bench, check

_ROUNDS = 15


def measure(bench: Bench) -> list[Figure]:
    # The first round compiles the modules, and is left out.
    _, *rounds = [
        (bench.arena("--help"), bench.xiangqibench("--help"))
        for _ in range(bench.scaled(_ROUNDS) + 1)
    ]
    check(all("score" in run["output"] for run in rounds[0] if run), "no help was printed")
    costs = (runs[0] and median(run["cpu"] for run in runs) for runs in zip(*rounds, strict=True))
    return [cost("`--help`", "CPU s", *costs).times(1)]
