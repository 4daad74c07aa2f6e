"""A short context, refused or trimmed, cannot raise a score."""

import json

import pytest

from agentarena import load_config, replay, run_suite, score
from agentarena.agents.base import Prompt
from agentarena.agents.http.trimming import sign_of_trimming
from agentarena.core.messages import Message, OpaqueReasoning, Usage
from tests.engine_pool.helpers import installed
from tests.running.paid import A_DOLLAR, DOWN, TOO_LONG, journals_in, paid_config, three_calls
from tests.support.chat_server import chat_server, completion
from tests.support.running import MATE_IN_TWO, MATE_IN_TWO_LINE, arena, fenced, quick_config


def test_an_overflow_counts_as_a_loss_everywhere_until_it_is_finished(tmp_path):
    def respond(request):
        replies = len(request["messages"]) // 2 - 1
        if request["model"] == "short" and len(server.requests) > 2 and (failure := limit(replies)):
            return failure
        return fenced(f"move {MATE_IN_TWO_LINE[2 * replies]}")

    def run(name):
        model = {"name": name, "base_url": server.url, "price": A_DOLLAR}
        keys = {"model": model, "cases": {"ids": [MATE_IN_TWO]}, "run.trials": 2, "run.workers": 1}
        run_suite(quick_config(runs, keys))
        return next(row for row in score(runs).rows if row.model == name)

    runs = tmp_path / "runs"
    with chat_server(respond) as server:
        limit = lambda replies: replies and TOO_LONG  # noqa: E731
        row = run("short")
        assert (row.pass_at_k["1"], row.unfinished_losses) == (0.5, 1)
        assert (row.cost, row.unfinished_cost) == (2, 1)
        run("long")
        compared = arena("compare", runs, "--models", "long", "short", "--format", "json")
        assert '"difference": 0.5' in compared.stdout
        report = arena("report", runs, "-o", tmp_path / "report.html", "--no-search")
        assert ("on 4 trials" in report.stderr, "not replay" in report.stderr) == (True, False)
        status = json.dumps(json.loads(arena("status", runs, "--format", "json").stdout))
        assert '"finished": 1, "passed": 1, "under_way": 0, "stuck": 1, "cost": 3.0' in status

        limit = lambda replies: DOWN  # noqa: E731
        assert run("short").pass_at_k["1"] == 0.5
        limit = lambda replies: None  # noqa: E731
        row = run("short")
    assert (row.pass_at_k["1"], row.unfinished_losses, row.cost) == (1, 0, 4)
    assert all(result.ok for result in replay(runs))


@pytest.mark.parametrize("task", ["match", "position"])
def test_an_overflow_is_judged_like_any_loss_and_again_once_finished(tmp_path, task):
    installed("stockfish")
    with chat_server(lambda request: TOO_LONG) as server:
        keys = {"task": task, "game": "chess", "model": {"name": "m", "base_url": server.url}}
        keys["match"] = {"opponents": [{"engine": "random", "games": 2}], "judge": {"depth": 1}}
        keys["positions"] = {"count": 2, "judge": {"depth": 1}}
        config = load_config(keys, {"run.output_dir": tmp_path, "run.trials": 1})
        run_suite(config)
        [row] = score(tmp_path).rows
        assert (row.acpl, row.unfinished_losses) == (1000 if task == "match" else 2000, 2)
        server.respond = lambda request: "<uci_move>e2e4</uci_move>"
        assert run_suite(config).finished
    scores = score(tmp_path)
    assert (scores.damaged, scores.rows[0].acpl is None) == ({}, False)


def test_a_reply_from_a_trimmed_history_is_kept_as_a_billed_failure_and_not_used(tmp_path):
    def respond(request):
        usage = {"prompt_tokens": min(window, 100 * len(request["messages"]))}
        return 200, completion(three_calls(request), usage=usage | {"completion_tokens": 5})

    with chat_server(respond) as server:
        window = 400
        [left] = run_suite(paid_config(server, tmp_path / "a", cases=1)).unscored
        [journal], [row] = journals_in(tmp_path), score(tmp_path).rows
        assert (left.cause, row.endings) == ("context_overflow", {"context_overflow": 1})
        assert [call.received.content for call in journal.failed_calls] == [fenced("resign")]
        assert run_suite(paid_config(server, tmp_path / "b", check_trimming=False)).finished
        window = 10**6
        assert run_suite(paid_config(server, tmp_path / "a", cases=1)).finished
    [row] = score(tmp_path / "a").rows
    assert (row.endings, row.failed_calls_cost) == ({"resignation": 1}, pytest.approx(0.225))


def is_trimmed(counts, earlier=None, last="user", **about_prompt):
    *before, now = (Message("assistant", "move", usage=Usage(n, 100)) for n in counts)
    before = [Message("assistant", "move", usage=each.usage, **(earlier or {})) for each in before]
    messages = [Message("system", "x" * 9000), *before, Message(last, "news")]
    prompt = Prompt(messages, None, None, None, "", **about_prompt)
    return bool(sign_of_trimming(prompt, now))


@pytest.mark.parametrize(
    "counts", [(900, 1000, 1000), (900, 1000, 300), (1900, 1850), (4096, 4096), (2047, 2047)]
)
def test_a_count_that_stalls_falls_or_sits_at_a_context_size_is_trimming(counts):
    assert is_trimmed(counts)


def test_reasoning_that_goes_back_with_results_does_not_hide_trimming():
    assert is_trimmed((900, 1000, 950), {"reasoning_keys": ("reasoning",)}, last="tool")


@pytest.mark.parametrize(
    ("counts", "circumstances"),
    [
        ((4096,), {}),
        ((1000, 1000, 1000), {}),
        ((1024, 1024), {}),
        ((32768, 32768), {}),  # More than the text could fill.
        ((900, 1000, 1001), {}),
        ((3000, 200, 250, 230), {}),  # Cached tokens are left out.
        ((900, 1000, 950), {"earlier": {"served_provider": "another"}}),
        ((900, 1000, 950), {"earlier": {"opaque": OpaqueReasoning("api", "[]")}}),
        ((900, 1000, 950), {"earlier": {"reasoning_keys": ("reasoning",)}}),
        ((900, 1000, 950), {"has_dropped_images": True}),
    ],
)
def test_other_counts_turn_no_win_into_a_loss(counts, circumstances):
    assert not is_trimmed(counts, **circumstances)
