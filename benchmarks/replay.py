"""Replay of the peer's own records, from the file to the verdict."""

from itertools import compress
from typing import Any

from benchmarks.archive import archived_files, read
from benchmarks.figures import Figure, rate
from benchmarks.measuring import Bench, check, mean_cpu


def measure(bench: Bench) -> list[Figure]:
    found = files = archived_files(bench)
    # A replay that fails may stop early, so only the records that the peer verifies are timed.
    if first_try := bench.theirs(theirs, found, 0):
        files = list(compress(found, first_try["result"]))
    sides = bench.ours(ours, files, bench.seconds), bench.theirs(theirs, files, bench.seconds)
    for side in filter(None, sides):
        check(files and side["result"] == [True] * len(files), "a record does not replay")
    rates = (side and len(files) / side["cpu"] for side in sides)
    note = f"{len(files)} of {len(found)} records"
    return [rate("Replay of the paper's records", "records a CPU second", *rates, note).times(30)]


def ours(files: list[str], seconds: float) -> Any:
    from agentarena import replay

    replay(files)
    return mean_cpu(lambda: [result.ok for result in replay(files)], seconds)


def theirs(files: list[str], seconds: float) -> Any:
    from xiangqibench.replay import replay_record

    def replay() -> list[bool]:
        return [replay_record(read(file)).ok for file in files]

    replay()
    return mean_cpu(replay, seconds)
