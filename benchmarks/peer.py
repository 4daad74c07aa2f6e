"""The peer's own environment, and what lets it play without a defender."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measuring import ROOT

REQUIREMENT = "xiangqibench==0.1.1"


def install() -> Path:
    """Its Python. The libraries that both sides use are at the same versions."""
    folder = ROOT / ".venv-peer"
    python, stamp, constraints = (
        folder / "bin/python",
        folder / ".installed",
        ROOT / "constraints.txt",
    )
    wanted = "\n".join((sys.version, REQUIREMENT, constraints.read_text("utf-8")))
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print(f"installing {REQUIREMENT} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "-c", constraints, REQUIREMENT], check=True, stdout=sys.stderr)
        stamp.write_text(wanted, "utf-8")
    return python


class ListedDefender:
    """Plays the defender's moves of a known game, at no cost."""

    backend = "listed"

    def __init__(self, moves: list[str]) -> None:
        from xiangqibench.defender import DefenderChoice

        self._choices = (DefenderChoice(move, self.backend, 1) for move in moves[1::2])

    def choose(self, fen: str) -> Any:
        return next(self._choices)

    def info(self) -> dict[str, str]:
        return {"backend": self.backend}
