"""The board for the report."""

from agentarena.core.diagram import Diagram
from agentarena_xiangqi.geometry import FILE_NAMES, RANKS


def diagram() -> Diagram:
    return Diagram(files=tuple(FILE_NAMES), ranks=tuple(map(str, reversed(range(RANKS)))))
