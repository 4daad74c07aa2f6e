"""CPU time and memory of drawing 100 puzzles, beside only unpacking the file and splitting lines.

python benchmarks/drawing_puzzles.py lichess_db_puzzle.csv.zst
"""

import resource
import sys
import time
from pathlib import Path

import zstandard

from agentarena.config.puzzle_files import draw_puzzles
from agentarena.config.schema import PuzzlesConfig
from agentarena.core.plugins import load_game

FILTERS = {
    "default": {},
    "none": {"themes": [], "min_rating": 0, "max_rating": 9999},
    "ratings 2800-2850": {"themes": [], "min_rating": 2800, "max_rating": 2850},
    "a rare theme": {"themes": ["bodenMate"], "min_rating": 0, "max_rating": 9999},
}


def count_lines(path: Path) -> int:
    with zstandard.open(path, "rt", encoding="utf-8") as file:
        return sum(1 for _ in file)


def main(path: Path) -> None:
    start = time.process_time()
    lines = count_lines(path)
    floor = time.process_time() - start
    print(f"unpacking and splitting {lines:,} lines: {floor:.1f} s")
    for name, keys in FILTERS.items():
        start = time.process_time()
        drawn = draw_puzzles(path, load_game("chess"), PuzzlesConfig(**keys), seed=0)
        took = time.process_time() - start
        print(f"filter {name}: {len(drawn.puzzles)} puzzles, {took:.1f} s, {took / floor:.1f}x")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"peak memory: {peak / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
