import json
import shlex
import threading

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from agentarena.core.messages import Usage
from agentarena.running.calls.pricing import find_pricing
from tests.running.paid import journals_in, paid_config
from tests.support.chat_server import chat_server, completion
from tests.support.running import arena, fenced, quick_config, records_in

# With the server's 1,000 tokens in and 100 out, a reply costs ten cents.
DIME = {"input": 50, "output": 500}


def thinks_then_resigns(request):
    return fenced("think" if len(request["messages"]) < 6 else "resign")


def config_for(server, folder, name="m", price=DIME, **run):
    model = {"name": name, "base_url": server.url, "price": price}
    overrides = {f"run.{key}": value for key, value in ({"workers": 1} | run).items()}
    return quick_config(folder, {"model": model, "cases.limit": 4, **overrides})


def flags_for(server, folder):
    return [
        *("run", "--model", "m", "--base-url", server.url, "-o", folder, "--defender", "solver"),
        *("--set", "defender.fallback_depth=0"),
        *("--limit", "4", "--trials", "1", "--set", "model.price={input: 50, output: 500}"),
    ]


def test_each_kind_of_token_is_priced_and_reaches_the_scores(tmp_path):
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 300,
        "prompt_tokens_details": {"cached_tokens": 800},
        "completion_tokens_details": {"reasoning_tokens": 250},
    }
    with chat_server(lambda request: (200, completion(fenced("resign"), usage=usage))) as server:
        run_suite(config_for(server, tmp_path, price={"input": 2, "cached": 0.5, "output": 10}))
    each = (200 * 2 + 800 * 0.5 + 300 * 10) / 1e6
    assert records_in(tmp_path)[0]["messages"][2]["cost"] == pytest.approx(each)
    [row] = score(tmp_path).rows
    tokens = (row.input_tokens, row.cached_tokens, row.output_tokens, row.reasoning_tokens)
    assert (tokens, row.cost) == ((4000, 3200, 1200, 1000), pytest.approx(4 * each))
    assert all(result.ok for result in replay(tmp_path))


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ({"name": "gpt-4o"}, 0.05 * 2.5 + 0.05 * 1.25 + 0.01 * 10),
        ({"name": "gpt-4o", "base_url": "http://127.0.0.1:1/v1"}, 0.2875),
        ({"name": "claude-sonnet-4-5", "provider": "anthropic"}, 0.05 * 3 + 0.05 * 0.3 + 0.01 * 15),
        ({"name": "gpt-oss-120b", "base_url": "http://127.0.0.1:1/v1"}, None),
        ({"name": "deepseek-chat", "base_url": "http://127.0.0.1:1/v1"}, None),
        ({"name": "no-such-model"}, None),
    ],
)
def test_list_prices_are_used_only_for_models_that_a_vendor_must_be_serving(model, cost):
    pricing = find_pricing(load_config({"model": model}).model)
    assert (pricing and pricing.cost(Usage(100_000, 10_000, 50_000))) == pytest.approx(cost)


def test_missing_usage_or_price_is_unknown_and_never_zero(tmp_path):
    with chat_server(lambda request: (200, completion(fenced("resign"), usage=None))) as server:
        run_suite(config_for(server, tmp_path, "no-usage"))
    with chat_server(thinks_then_resigns) as server:
        run_suite(config_for(server, tmp_path, "no-price", price=None))
    rows = {row.model: (row.cost, row.input_tokens) for row in score(tmp_path).rows}
    assert rows == {"no-usage": (None, None), "no-price": (None, 12_000)}
    assert "$0" not in arena("score", tmp_path).stdout


def test_the_cap_counts_the_folder_starts_no_call_past_it_and_resumes(tmp_path):
    with chat_server(thinks_then_resigns) as server:
        flags = [*flags_for(server, tmp_path), "--workers", "1"]
        capped = arena(*flags, "--max-cost", "0.5")
        assert (capped.returncode, len(server.requests)) == (1, 5)
        assert "3 trials left unscored" in capped.stderr
        assert "the cap of $0.50 is reached" in capped.stderr
        # One record and one journal now hold the fifty cents.
        assert not run_suite(config_for(server, tmp_path, max_cost=0.5)).finished
        assert not run_suite(config_for(server, tmp_path, "other", max_cost=0.5)).finished
        assert len(server.requests) == 5

        _, *again = shlex.split(capped.stderr.rpartition("run again: ")[2])
        finished = arena(*again, "--max-cost", "1.2")
        assert (finished.returncode, len(server.requests)) == (0, 12)
        assert "$1.20" in finished.stdout


def test_a_cap_that_the_first_reply_reaches_lets_no_waiting_call_start(tmp_path):
    with chat_server(thinks_then_resigns) as server:
        run_suite(config_for(server, tmp_path, workers=100, trials=25, max_cost=0.05))
    assert len(server.requests) == 1


def test_calls_in_flight_at_the_cap_are_kept_and_counted_in_what_is_reported(tmp_path):
    together = threading.Barrier(2)

    def respond(request):
        together.wait(60)
        return fenced("think")

    with chat_server(respond) as server:
        report = run_suite(paid_config(server, tmp_path, "ab", max_cost=0.5))
    assert len(server.requests) == len(journals_in(tmp_path)) == 2
    assert "with $2.00 spent" in report.unscored[0].reason


def test_a_cap_without_a_price_is_refused_before_any_call(tmp_path):
    with (
        chat_server(thinks_then_resigns) as server,
        pytest.raises(UserError, match=r"model\.price"),
    ):
        run_suite(config_for(server, tmp_path, price=None, max_cost=5))
    assert not server.requests


def test_replies_from_before_the_price_was_set_count_against_the_cap(tmp_path):
    with chat_server(thinks_then_resigns) as server:
        run_suite(config_for(server, tmp_path, price=None))
        assert not run_suite(config_for(server, tmp_path, trials=2, max_cost=1.2)).finished
    assert len(server.requests) == 12


def test_the_cap_holds_when_the_server_reports_no_usage(tmp_path, caplog):
    with chat_server(lambda request: (200, completion(fenced("resign"), usage=None))) as server:
        report = run_suite(config_for(server, tmp_path, max_cost=0.1))
    assert (len(server.requests), len(report.unscored)) == (1, 3)
    assert "estimate" in caplog.text


def test_a_dry_run_counts_what_is_left_and_calls_and_writes_nothing(tmp_path):
    with chat_server(thinks_then_resigns) as server:
        fresh = arena(*flags_for(server, tmp_path / "runs"), "--dry-run")
        assert "4 trials to play" in fresh.stdout
        assert not server.requests
        assert not (tmp_path / "runs").exists()
        run_suite(config_for(server, tmp_path / "runs"))
        more = [*flags_for(server, tmp_path / "runs"), "--trials", "3", "--format", "json"]
        [row] = json.loads(arena(*more, "--dry-run").stdout)
    assert (row["trials"], row["to_play"], len(server.requests)) == (12, 8, 12)
    assert 0 < row["cost_low"] < row["cost_high"]


def test_a_dry_run_points_out_a_missing_key(tmp_path):
    done = arena("run", "--model", "gpt-4o", "--task", "puzzle", "--dry-run", cwd=tmp_path)
    assert (done.returncode, "OPENAI_API_KEY" in done.stderr) == (0, True)
    assert not list(tmp_path.iterdir())


def test_truncation_refusals_and_mixed_serving_show_in_the_scores(tmp_path, caplog):
    def respond(request):
        return 200, [
            completion(None, "length", provider="A"),
            completion(fenced("resign"), "content_filter", provider="B"),
            completion(fenced("think"), provider="A"),
            completion(fenced("resign"), provider="A"),
        ][len(request["messages"]) // 2 - 1]

    with chat_server(respond) as server:
        run_suite(config_for(server, tmp_path))
    [row] = score(tmp_path).rows
    assert (row.truncated_rate, row.refused_rate, row.mixed_serving) == (0.25, 0.25, True)
    assert "4 of 16 replies were truncated" in caplog.text
    table = arena("score", tmp_path).stdout
    assert "25.0% of replies truncated" in table
    assert "served via A; served via B" in table
