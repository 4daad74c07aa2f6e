"""Tells sets of cases apart by their content, since two files can have one name."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from agentarena.metrics.benchmarks import position_of
from agentarena.records.summary import TrialSummary


@dataclass
class _CaseList:
    """What trials show of a list of cases. A record holds the list's digest, and its own place."""

    digests: set[str]
    folders: set[str]
    size: int
    by_place: dict[int, tuple[str, str]]
    by_id: dict[str, str]

    def goes_with(self, other: "_CaseList") -> bool:
        """Tell whether one list is the other, reordered, grown or edited."""
        if self.by_id == other.by_id:
            return True
        if any(self.by_id.get(name, fen) != fen for name, fen in other.by_id.items()):
            return False
        shared = self.by_place.keys() & other.by_place.keys()
        if shared and all(self.by_place[place] == other.by_place[place] for place in shared):
            return True
        if self.folders.isdisjoint(other.folders):
            return False
        # Cases may also have been passed in from Python one by one.
        smaller, larger = sorted((self.size, other.size))
        return smaller == 1 or len(self.by_id | other.by_id) <= larger

    def add(self, other: "_CaseList") -> None:
        self.digests |= other.digests
        self.folders |= other.folders
        self.size = max(self.size, other.size)
        self.by_place = other.by_place | self.by_place
        self.by_id |= other.by_id


def case_sets(trials: Iterable[TrialSummary]) -> dict[str, str]:
    """Return a name for each set of cases, by the digests of the lists that belong to it."""
    by_digest = defaultdict(list)
    for trial in trials:
        by_digest[trial.suite.digest].append(trial)
    sets: list[_CaseList] = []
    for digest, own in sorted(by_digest.items(), key=lambda item: (item[1][0].suite.size, item[0])):
        by_place = {t.suite.index: position_of(t) for t in own} if len(by_digest) > 1 else {}
        folders = {os.path.dirname(trial.path) for trial in own}  # noqa: PTH120
        size = max(trial.suite.size for trial in own)
        found = _CaseList({digest}, folders, size, by_place, dict(by_place.values()))
        for earlier in list(sets):
            if found.goes_with(earlier):
                found.add(earlier)
                sets.remove(earlier)
        sets.append(found)
    return {digest: min(each.digests)[:8] for each in sets for digest in each.digests}
