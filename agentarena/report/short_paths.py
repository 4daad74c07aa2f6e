"""A report gets published, so it names a file only from the folder that the user named."""

import os
from collections.abc import Iterable
from pathlib import Path

from agentarena.core.text import encodable


class ShortPaths:
    def __init__(self, named: Iterable[Path]) -> None:
        above = {f"{path.expanduser().parent}{os.sep}" for path in named} - {f".{os.sep}"}
        self._above = sorted(above, key=len, reverse=True)

    def name(self, path: str) -> str:
        above = next((each for each in self._above if path.startswith(each)), "")
        return encodable(path.removeprefix(above))

    def causes(self, by_path: dict[str, str]) -> dict[str, str]:
        """What is wrong with each file, which may name a file in turn."""
        shortened: dict[str, str] = {}
        for path, cause in by_path.items():
            for above in self._above:
                cause = cause.replace(f" {above}", " ").replace(f"'{above}", "'")
            name = self.name(path)
            while name in shortened:  # Two of the folders have one name.
                name += " "
            shortened[name] = encodable(cause)
        return shortened
