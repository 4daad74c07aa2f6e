from agentarena import load_config
from agentarena.tasks.setup import case_set

EVERYTHING = {
    "min_rating": 0,
    "max_rating": 9999,
    "themes": [],
    "num_puzzles": 100_000,
    "split": "all",
}

HEADER = "PuzzleId,FEN,Moves,Rating,Themes"
TWO_MATES = (
    "GKhUo,r5k1/p4pp1/7p/2p5/NpP1PB2/1B3pq1/PP4bb/R4Q1K w - - 6 28,f1g2 f3g2,500,mate mateIn1"
)
BACK_RANK = "back,2r3k1/5ppp/8/8/8/8/3R1PPP/3R2K1 b - - 0 1,c8b8 d2d8 b8d8 d1d8,450,mate mateIn2"


def puzzle_config(path=None, overrides=None, **puzzles):
    keys = {"task": "puzzle", "puzzles": {"path": path, **puzzles}, "run": {"trials": 1}}
    return load_config(keys, overrides)


def drawn(path, **puzzles):
    return case_set(puzzle_config(path, **EVERYTHING | puzzles))


def numbered_rows(count, rating=lambda number: 450):
    fields = BACK_RANK.split(",")
    return [",".join([f"p{n:04}", *fields[1:3], str(rating(n)), fields[4]]) for n in range(count)]


def save(path, *rows):
    path.write_text("\n".join([HEADER, *rows, ""]), encoding="utf-8")
    return path
