"""Runs of the scripted command in `tests/support/mcp_agent.py`."""

import shutil
import sys
from pathlib import Path

import psutil

from tests.support.needs import ROOT, missing
from tests.support.running import MATE_IN_TWO, MATE_IN_TWO_LINE, quick_config

FIRST, REPLY, MATE = MATE_IN_TWO_LINE
AGENT = ROOT / "tests" / "support" / "mcp_agent.py"
PYTHON = str(Path(sys.executable).resolve())
START, OPEN, FINISH = (
    "call('start_game')",
    f"call('move', move='{FIRST}')",
    f"call('move', move='{MATE}')",
)
WIN = (START, OPEN, FINISH)
HANG = "import time; time.sleep(200)"


def need_bubblewrap():
    if not shutil.which("bwrap"):
        missing("bubblewrap")


def scripted(*lines, fenced=False, readable=(), **keys):
    """Return the model section of a command that runs these lines."""
    if fenced:
        need_bubblewrap()
    return {
        "name": "coder",
        "provider": "command",
        "command": [PYTHON, "-S", str(AGENT), *lines],
        "sandbox": {"readable": [str(AGENT), *map(str, readable)]} if fenced else "none",
        **keys,
    }


def one_case(output, model, overrides=None):
    keys = {"model": model, "cases.limit": None, "cases.ids": MATE_IN_TWO}
    return quick_config(output, keys | (overrides or {}))


def paid(url, **keys):
    """Return `uses` for a model of which each call to the imitation costs a dollar."""
    return {"main": {"name": "m", "base_url": url, "price": {"input": 0, "output": 10_000}, **keys}}


def output_in(folder):
    return "".join(path.read_text() for path in sorted(Path(folder).rglob("*.log")))


def processes_with(mark):
    """Return the live processes that have a test's own mark in their arguments."""
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if mark in " ".join(each.info["cmdline"] or ())]
