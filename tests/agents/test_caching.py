"""Claude is asked to cache what a later call will send again, and nothing else."""

import hashlib
import json
import random
import re
from itertools import pairwise

import chess
import pytest

from agentarena import run_suite
from agentarena.protocols import images
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import as_json
from tests.agents.strict_apis import STRICT_APIS, Calls
from tests.support.running import MATE_IN_TWO, fenced, quick_config

IMAGE_TOKENS = 600
CLAUDE = "anthropic/claude-opus-4-7"


def marks(request):
    return json.dumps(request.body).count("cache_control")


@pytest.mark.parametrize(
    ("provider", "model", "protocol", "expected"),
    [
        ("anthropic", "m", "repl", 2),
        ("openai", CLAUDE, "repl", 2),
        ("openai-responses", CLAUDE, "repl", 1),
        ("openai", "gpt-5.5", "repl", 0),
        ("anthropic", "m", "tags", 0),
        ("openai", CLAUDE, "tags", 0),
    ],
)
def test_claude_is_cached_where_history_is_kept(bench_for, provider, model, protocol, expected):
    bench = bench_for(provider)
    bench.script(LOOK)
    assert bench.run(model=model, protocol=protocol).finished
    assert {marks(request) for request in bench.requests} == {expected}


@pytest.mark.parametrize(
    ("provider", "said"),
    [
        ("anthropic", "system.0.cache_control: Extra inputs are not permitted"),
        ("openai", "messages[0].content must be a string"),
    ],
)
def test_a_server_that_refuses_the_marks_is_sent_none(bench_for, provider, said):
    bench = bench_for(provider)
    bench.play(bench.format.error(400, said), LOOK, model=CLAUDE)
    assert list(map(marks, bench.requests)) == [2, 0, 0]


def test_claude_behind_a_gateway_is_known_by_the_name_that_it_is_served_as(bench_for):
    bench = bench_for("openai")
    bench.play(Said(LOOK, model=CLAUDE), Said(RESIGN, model=CLAUDE), model="house-model")
    assert list(map(marks, bench.requests)) == [0, 2]


def test_prompt_cache_takes_effect_under_any_name(bench_for):
    bench = bench_for("openai")
    bench.play(LOOK, model="house-model", prompt_cache=True)
    assert list(map(marks, bench.requests)) == [2, 2]


def prefixes(body):
    """Yield each prefix of a request that ends with a block: its hash, tokens, and any mark."""
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    seen, tokens = hashlib.sha256(json.dumps(body.get("tools")).encode()), 0
    for turn in system + body.get("messages", body.get("input")):
        content = turn.get("content") or ""
        rest = {key: value for key, value in turn.items() if key != "content"}
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            text = json.dumps([rest, {k: v for k, v in block.items() if k != "cache_control"}])
            words, images = re.subn(r"iVBOR[\w+/=]+", "", text)
            seen.update(text.encode())
            tokens += len(words) // 3 + images * IMAGE_TOKENS
            yield seen.digest(), tokens, "cache_control" in block


def share_read_from_cache(requests, needs_marks):
    """Imitate a cache that is written only at breakpoints, and looks 20 blocks back from each.

    Claude's breakpoints are its marks. OpenAI puts one at the end of each request.
    """
    written, read, total = set(), 0, 0
    for request in requests:
        blocks = list(prefixes(request.body))
        ends = [n for n, (_, _, is_marked) in enumerate(blocks) if is_marked]
        if not needs_marks or "cache_control" in request.body:
            ends.append(len(blocks) - 1)
        looked_at = [block for end in ends for block in blocks[max(0, end - 20) : end + 1]]
        read += max((tokens for key, tokens, _ in looked_at if key in written), default=0)
        total += blocks[-1][1]
        written |= {blocks[end][0] for end in ends}
    return read / total


@pytest.fixture
def quick_images(monkeypatch):
    """Drawing 60 boards would be most of these tests' time."""
    monkeypatch.setattr(
        images, "_png", lambda *shown: "iVBOR" + hashlib.sha256(str(shown).encode()).hexdigest()
    )


def long_game(bench, model, keys):
    """Return the requests of a game of 30 moves, in which the model always thinks."""
    board, chooser = chess.Board(), random.Random(1)

    def respond(request):
        fen = re.findall(r"FEN: ([\w/]+ w [\w -]+? \d+ \d+)", json.dumps(request.body))[-1]
        board.set_fen(fen)
        move = chooser.choice(sorted(map(str, board.legal_moves)))
        if "tools" not in request.body:
            return Said(fenced(f"move {move}"), "I think")
        calls = [(f"id{request.number}", "move", json.dumps({"move": move}))]
        return as_json(wire.reply(request.body, Calls(), calls))

    wire = STRICT_APIS[bench.provider](bench.provider, None)
    bench.on_request(respond)
    match = {"max_plies": 60, "judge": "off", "opponents": ["random"]}
    own = {"task": "match", "game": "chess", "match": match, "model": bench.model(model=model)}
    assert run_suite(quick_config(bench.folder, own | {"protocol": "repl"} | keys)).finished
    assert len(bench.requests) == 30
    return bench.requests


@pytest.mark.parametrize(("board", "least"), [("text", 0.93), ("image", 0.87)])
@pytest.mark.parametrize(
    ("provider", "model", "protocol"),
    [
        ("anthropic", "m", "repl"),
        ("anthropic", "m", "tools"),
        ("openai", CLAUDE, "tools"),
        ("openai", "gpt-5.5", "repl"),
        ("openai-responses", CLAUDE, "repl"),
        ("openai-responses", "gpt-5.5", "tools"),
    ],
)
@pytest.mark.usefixtures("quick_images")
def test_most_of_a_long_game_is_read_from_the_cache(
    bench_for, provider, model, protocol, board, least
):
    keys = {"protocol": protocol, "observation.board": board}
    requests = long_game(bench_for(provider), model, keys)
    assert share_read_from_cache(requests, needs_marks=model != "gpt-5.5") >= least
    sent = [json.dumps(request.body).count("iVBOR") for request in requests]
    cuts = sum(now < before for before, now in pairwise(sent))
    assert (max(sent) <= 40, cuts) == (True, int(board == "image"))


@pytest.mark.usefixtures("quick_images")
def test_edition_2_drops_an_image_on_each_call_and_so_misses_the_cache(bench_for):
    keys = {"edition": 2, "observation.board": "image"}
    requests = long_game(bench_for("openai"), "gpt-5.5", keys)
    assert {json.dumps(request.body).count("iVBOR") for request in requests[2:]} == {3}
    assert share_read_from_cache(requests, needs_marks=False) < 0.05


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_no_mark_follows_an_image_that_will_be_dropped(bench_for, provider):
    bench, look = bench_for(provider), "```bash\nview_board\n```"
    bench.script(look, look, RESIGN)
    keys = {"model": bench.model(model=CLAUDE), "cases": {"ids": [MATE_IN_TWO]}}
    keys["observation"] = {"board": "image", "images": 1}
    assert run_suite(quick_config(bench.folder, keys)).finished
    turns = [json.dumps(turn) for turn in bench.format.turns(bench.requests[-1])]
    marked, pictured = (
        [word in turn for turn in turns].index(True) for word in ("cache_control", "image/png")
    )
    assert marked == pictured - 2
