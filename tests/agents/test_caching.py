"""Claude is asked to cache what a later call will send again, and nothing else."""

import json

import pytest

from agentarena import run_suite
from tests.agents.bench import LOOK, RESIGN
from tests.support.running import MATE_IN_TWO, quick_config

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
