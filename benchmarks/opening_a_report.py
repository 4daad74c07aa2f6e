"""Writing and opening a report on 8,568 trials, the size of the XiangqiBench paper.

The trials are random games. Their replies are a seeded random walk over the words of real ones,
since copies of a few transcripts would compress to nothing.
"""

import json
import random
import shutil
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks import archive
from benchmarks.figures import Figure
from benchmarks.measuring import Bench, SkippedError, check

_MODELS, _MODES, _TRIALS = 12, ("sighted", "restricted"), 3
_MOST_TURNS, _WORDS_A_REPLY, _OPENINGS = 6, (20, 400), 5


def measure(bench: Bench) -> list[Figure]:
    if not shutil.which("chromium"):
        raise SkippedError("chromium is not on PATH")
    runs, page = bench.folder / "runs", bench.folder / "report.html"
    made = bench.ours(write_trials, runs, archive.archived_files(bench), bench.scaled(_MODELS))
    written = bench.arena("report", runs, "-o", page, "--no-search")
    opened = bench.ours(open_report, page)
    check(opened["trials"] == made["trials"], "the report does not hold every trial")
    work = f"a report on {made['trials']:,} trials"
    sizes = f"{made['ours']:,.0f} characters a transcript; the archive's have {made['real']:,.0f}"
    median = f"the median of {_OPENINGS}, each in a new browser"
    return [
        Figure(f"Writing {work}, with no search", "CPU s", written["cpu"], note=sizes),
        Figure("Memory while writing it", "MB", written["mb"]),
        Figure("Its size", "MB", page.stat().st_size / 1e6),
        Figure("Until its leaderboard is drawn", "s", opened["leaderboard"], note=median).at_most(
            2
        ),
        Figure("Until all of it is loaded", "s", opened["loaded"]).at_most(2),
        Figure("Then opening its last trial", "s", opened["replay"]),
    ]


def write_trials(folder: str, archived: list[str], models: int) -> dict[str, Any]:
    from agentarena import load_config, make_env

    chats = [archive.read(path)["per_player_messages"]["red"] for path in archived]
    replies = [m["content"] or "" for chat in chats for m in chat if m["role"] == "assistant"]
    words = " ".join(replies).replace("`", "").split()
    followers = defaultdict(list)
    for word, follower in zip(words, [*words[1:], words[0]], strict=True):
        followers[word].append(follower)
    chance, lengths = random.Random(0), []

    def prose() -> str:
        walk = [chance.choice(words)]
        for _ in range(chance.randint(*_WORDS_A_REPLY)):
            walk.append(chance.choice(followers[walk[-1]]))
        return " ".join(walk)

    Path(folder).mkdir()
    for mode in _MODES:
        config = load_config({"mode": mode, "defender": {"backend": "solver", "fallback_depth": 0}})
        with make_env(config) as env:
            for number in range(models * _TRIALS):
                names = {"model": f"model-{number // _TRIALS}", "trial": number % _TRIALS + 1}
                for case in env.cases:
                    record = _play(env.reset(case), case.fen, prose, chance) | names
                    Path(folder, f"{len(lengths)}.json").write_text(json.dumps(record))
                    lengths.append(_length(record["messages"]))
    real = statistics.mean(map(_length, chats))
    return {"trials": len(lengths), "ours": statistics.mean(lengths), "real": real}


def _play(episode: Any, fen: str, prose: Any, chance: random.Random) -> dict[str, Any]:
    from agentarena.core.plugins import load_game

    board = load_game("xiangqi").board(fen)
    for _ in range(chance.randint(1, _MOST_TURNS)):
        move = chance.choice(board.legal_moves())
        board.push(move)
        reply = min(board.legal_moves(), default="")  # As a defender that does not search plays.
        for command in (f"simulate {move} {reply}", f"move {move}"):
            if episode.step(f"{prose()}\n```bash\n{command}\n```").done:
                return episode.record
        board.push(reply)
    episode.step("```bash\nresign\n```")
    return episode.record


def _length(chat: list[dict[str, Any]]) -> int:
    return sum(len(message["content"] or "") for message in chat)


def open_report(path: str) -> dict[str, Any]:
    from playwright.sync_api import sync_playwright

    drawn = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    times = defaultdict(list)
    with sync_playwright() as playwright:
        for _ in range(_OPENINGS):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(Path(path).as_uri(), wait_until="commit")
            page.wait_for_function("() => document.querySelector('a.cell')")
            page.evaluate(drawn)
            times["leaderboard"].append(time.perf_counter() - start)
            page.wait_for_load_state("load")
            times["loaded"].append(time.perf_counter() - start)
            start = time.perf_counter()
            page.evaluate("location.hash = links.trial(report.trials.at(-1))")
            page.wait_for_function("() => document.querySelector('.viewer')")
            times["replay"].append(time.perf_counter() - start)
            trials = page.evaluate("report.trials.length")
            browser.close()
    return {name: statistics.median(each) for name, each in times.items()} | {"trials": trials}
