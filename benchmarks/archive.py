"""Trials from the XiangqiBench paper, which are not shipped here."""

import gzip
import json
from pathlib import Path
from typing import Any

from benchmarks.measuring import ROOT, Bench, SkippedError

_BESIDE_THE_CHECKOUT = ROOT.parent / "shared" / "reference-records"


def archived_files(bench: Bench) -> list[Path]:
    folder = bench.records or _BESIDE_THE_CHECKOUT
    if files := sorted([*folder.rglob("*.json"), *folder.rglob("*.json.gz")]):
        return files
    raise SkippedError("--records must name a folder of xiangqibench's records")


def read(path: str | Path) -> dict[str, Any]:
    data = Path(path).read_bytes()
    return json.loads(gzip.decompress(data) if str(path).endswith(".gz") else data)
