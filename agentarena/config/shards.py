"""One part of a suite that is split among processes."""

import re
from dataclasses import dataclass
from typing import Self

from agentarena.core.digest import digest

_FORM = re.compile(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*")


@dataclass(frozen=True)
class Shard:
    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """0/N is N/N, so that a job array covers the suite whether it counts from 0 or from 1."""
        found = _FORM.fullmatch(text)
        if not found or not 0 < int(found[2]) >= int(found[1]):
            raise ValueError(f"this takes I/N with I at most N, such as 2/8, not {text[:40]!r}")
        return cls(int(found[1]) or int(found[2]), int(found[2]))

    def holds(self, model: str, setting: str, case_id: str, trial: int) -> bool:
        return int(digest([model, setting, case_id, trial]), 16) % self.count == self.index - 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"
