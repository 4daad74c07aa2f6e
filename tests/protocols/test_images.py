"""Boards as images, without their FEN, or not at all."""

import asyncio
import base64
import io
import re
import subprocess
import sys

import pytest
from PIL import Image, ImageChops

from agentarena import UserError, load_cases, load_config, make_env, replay, run_suite
from agentarena.core.messages import BoardImage, images_in
from agentarena.core.plugins import load_game
from agentarena.protocols import images
from agentarena.tasks.setup import TrialSetup
from tests.analysis.diagnosis.helpers import printed
from tests.support.erratic import as_tool_calls, play_erratically
from tests.support.needs import ROOT
from tests.support.running import MATE_IN_TWO, Scripted, arena, fenced, quick_config

CASES = load_cases()
IMAGE_ALONE = {"board": "image", "fen": False, "legal_moves": "none"}
SIGNS = {
    "fen": re.compile(r"(?:\w+/){7,}"),
    "board": re.compile(r"a +b +c +d| pieces: "),
    "legal_moves": re.compile(r"[Ll]egal moves[^.]*: [a-i]\d"),
}


def setup_for(protocol, mode, observation):
    config = load_config({"protocol": protocol, "observation": observation})
    return TrialSetup.from_config(config, mode, None)


def conversations(mode, observation, seeds=8):
    typed, native = (setup_for(name, mode, observation) for name in ("repl", "tools"))
    for seed, case in enumerate(CASES[:seeds]):
        trial, _ = play_erratically(typed, case, seed)
        for each in (trial, as_tool_calls(trial, native.start(case))):
            yield [message for message in each.messages("red") if message.role != "assistant"]


def signs_in(messages):
    text = "\n".join(message.content for message in messages)
    found = {name for name, sign in SIGNS.items() if sign.search(text)}
    return found | ({"image"} if images_in(messages) else set())


@pytest.mark.parametrize("board", ["text", "image", "none"])
@pytest.mark.parametrize("fen", [True, False])
@pytest.mark.parametrize("legal_moves", ["listed", "none"])
def test_a_position_is_shown_in_just_the_ways_asked_for(board, fen, legal_moves):
    observation = {"board": board, "fen": fen, "legal_moves": legal_moves}
    wanted = {"board": board == "text", "image": board == "image", "fen": fen}
    wanted = {name for name in wanted if wanted[name]}
    listed = {"legal_moves"} if legal_moves == "listed" else set()
    for protocol in ("tags", "plain"):
        opening = setup_for(protocol, "sighted", observation).start(CASES[0]).messages("red")
        assert signs_in(opening) == wanted | listed
    # Where a text gives the position anyway, the agent may still ask for its legal moves.
    asked = {"legal_moves"} if fen or board == "text" else listed
    assert set().union(*map(signs_in, conversations("sighted", observation))) == wanted | asked


@pytest.mark.parametrize("mode", ["restricted", "R"])
@pytest.mark.parametrize("observation", [{}, {"board": "image"}, IMAGE_ALONE], ids=str)
def test_a_hidden_board_stays_hidden_in_images_and_tool_results(mode, observation):
    for _, opening, *rest in conversations(mode, observation, seeds=8):
        assert (bool(signs_in([opening])), signs_in(rest)) == (True, set())


def test_a_reply_cannot_ask_for_an_image_by_writing_its_mark(tmp_path):
    keys = {"mode": "restricted", "observation": IMAGE_ALONE}
    with make_env(quick_config(tmp_path, keys)) as env:
        episode = env.reset()
        [told] = episode.step(fenced("move \ud800chess\ud800")).messages
    assert isinstance(told["content"], str)


def picture(game, fen):
    [png] = images.draw([BoardImage(game, fen, 1, 0)]).values()
    return Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")


@pytest.mark.parametrize(
    ("game", "move", "size", "squares"),
    [("chess", "g1f3", (576, 576), (5, 5, 7, 8)), ("xiangqi", "b2e2", (640, 704), (1, 7, 5, 8))],
)
def test_a_move_changes_the_pixels_of_its_own_squares(game, move, size, squares):
    board = load_game(game).board(load_game(game).start_fen)
    before = picture(game, board.fen())
    board.push(move)
    changed = ImageChops.difference(before, picture(game, board.fen())).getbbox()
    assert (before.size, tuple(round((edge - 32) / 64) for edge in changed)) == (size, squares)
    labels = {before.crop((0, y, 30, y + 64)).tobytes() for y in range(32, size[1] - 64, 64)}
    assert len(labels) == size[1] // 64 - 1


async def test_drawing_leaves_the_event_loop_free():
    wanted = [BoardImage("xiangqi", case.fen, 1, 0) for case in CASES[-2:]]
    drawing = asyncio.ensure_future(images.draw_in_thread(wanted))
    await asyncio.sleep(0)
    assert not drawing.done()
    assert list(await drawing) == wanted


def test_records_stay_small_and_replay_without_the_renderer(tmp_path):
    sizes = {}
    for board in ("text", "image"):
        keys = {"model": "random", "observation.board": board, "cases.limit": 3}
        run_suite(quick_config(tmp_path / board, keys))
        sizes[board] = sum(path.stat().st_size for path in (tmp_path / board).rglob("*.json"))
    assert 0.7 < sizes["image"] / sizes["text"] <= 1

    def without(*words):
        code = "import sys; sys.modules['resvg_py'] = None; from agentarena.cli import main; main()"
        return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)

    replayed = without("replay", tmp_path / "image")
    assert (replayed.returncode, "digest" in replayed.stdout) == (0, False)
    flags = ["--model", "m", "--base-url", "http://127.0.0.1:1", "--set", "observation.board=image"]
    refused = without("run", *flags, "--defender", "solver", "-o", tmp_path / "new")
    assert (refused.returncode, "[images]" in refused.stderr) == (2, True)


def test_a_folder_remembers_its_observation_and_paper_takes_none(tmp_path):
    run_suite(quick_config(tmp_path), agent=Scripted())
    with pytest.raises(UserError, match=r"observation.board \(was unset, now image\)"):
        run_suite(quick_config(tmp_path, {"observation.board": "image"}), agent=Scripted())
    paper = load_config({"protocol": "paper", "observation": {"fen": False}})
    with pytest.raises(UserError, match="observation"):
        TrialSetup.from_config(paper, "S", None)


def test_prompt_writes_the_image(tmp_path):
    done = arena("prompt", "--set", "observation.board=image", "--images", tmp_path)
    assert "[board image]\nFEN:" in done.stdout
    assert Image.open(tmp_path / "board-001.png").size == (640, 704)


def test_the_example_sets_protocols_and_observations_side_by_side(tmp_path):
    flags = ["--provider", "solver", "--case", MATE_IN_TWO, "--trials", 1, "--defender", "solver"]
    rows = printed("run", "-c", ROOT / "examples/interfaces.yaml", *flags, "-o", tmp_path)["rows"]
    assert sorted(row["setting"] for row in rows) == ["repl-sighted"] * 2 + ["tools-sighted"] * 2
    assert all(each.ok for each in replay(tmp_path))

    def sides(field, *flags):
        pairs = printed("compare", tmp_path, *flags)
        assert [pair["other_differences"] for pair in pairs] == [[], []]
        return [(pair["a"][field], pair["b"][field]) for pair in pairs]

    assert (
        sides("setting", "--protocols", "tools", "repl") == [("tools-sighted", "repl-sighted")] * 2
    )
    assert (
        sides("observation", "--observations")
        == [({"legal_moves": "shuffled", "seed": 0}, IMAGE_ALONE)] * 2
    )
