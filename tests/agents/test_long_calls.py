"""A reply that takes long is streamed, and a try that is given up on is not bought unseen."""

import threading

import pytest

from agentarena import run_suite, score
from agentarena.agents.base import TimedOutError, TransientCallError
from agentarena.config.model_schema import ModelConfig
from agentarena.storage.journal import Journal
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import OUTPUT, Said
from tests.agents.server import HANG_UP, as_json
from tests.support.running import quick_config

A_DOLLAR_AT_MOST = {"price": {"input": 0, "output": 1000}, "max_tokens": 1000}


def silence(bench):
    return lambda request: bench.server.closing.wait(60) and HANG_UP


def test_every_provider_streams_and_waits_over_an_hour_by_default(plain):
    [reply] = plain.play()
    assert (plain.requests[0].body["stream"], reply["usage"]["output_tokens"]) == (True, OUTPUT)
    assert min(ModelConfig().timeout, ModelConfig().longest_try) > 3600


def test_a_server_that_ignores_stream_works(plain):
    [reply] = plain.play(as_json(plain.format.body(Said(RESIGN))))
    assert reply["usage"]["output_tokens"] == OUTPUT


def test_a_server_that_refuses_a_stream_is_asked_for_whole_replies(plain):
    refusal = plain.format.error(400, "Your organization must be verified to stream this model.")
    replies = plain.play(refusal, LOOK)
    assert [request.body.get("stream") for request in plain.requests] == [True, None, None]
    assert all(reply["usage"] for reply in replies)


def test_usage_is_known_where_a_stream_cannot_be_asked_for_it(bench_for):
    bench = bench_for("openai")
    [reply] = bench.play(bench.format.error(400, "Unknown parameter: stream_options"))
    assert reply["usage"]["output_tokens"] == OUTPUT


@pytest.mark.parametrize("whole_has_usage", [True, False])
def test_streams_without_usage_are_given_up_only_if_that_brings_it(bench_for, whole_has_usage):
    bench = bench_for("openai")
    bench.play(Said(LOOK, has_usage=False), Said(LOOK, has_usage=whole_has_usage))
    streamed = [bool(request.body.get("stream")) for request in bench.requests]
    assert streamed == [True, False, not whole_has_usage]


def test_a_try_that_times_out_is_retried_once_and_counted_by_later_runs(plain):
    plain.on_request(silence(plain))
    [left] = plain.run(timeout=0.3, **A_DOLLAR_AT_MOST).unscored
    assert ("raise timeout" in left.reason, len(plain.requests)) == (True, 2)
    assert score(plain.folder).without_a_row[0].unfinished_cost == 2
    plain.script()
    assert not plain.run({"max_cost": 2}, **A_DOLLAR_AT_MOST).finished
    assert len(plain.requests) == 2


def test_a_first_try_with_no_limit_is_counted_as_the_longest_likely_reply(bench_for):
    bench, price = bench_for("openai"), {"input": 0, "output": 10}
    bench.on_request(silence(bench))
    report = bench.run({"max_cost": 1}, limit=4, timeout=0.3, price=price, max_tokens=None)
    assert (len(bench.requests), "with $1.28 spent" in report.unscored[0].reason) == (1, True)


def test_other_failures_after_a_timeout_do_not_send_the_trial_round_again(bench_for):
    bench = bench_for("openai")
    bench.script(silence(bench), *[bench.format.error(500)] * 3)
    assert (bench.run(timeout=0.5).finished, len(bench.requests)) == (False, 4)


def test_a_gateway_that_gives_up_on_a_long_call_is_a_timeout(bench_for, monkeypatch):
    bench = bench_for("openai")
    answers = [HANG_UP, *map(bench.format.error, (504, 524, 503, 429))]
    assert {type(bench.ask(answer)) for answer in answers} == {TransientCallError}
    monkeypatch.setattr("agentarena.agents.http.endpoint.LONG_CALL_SECONDS", 0)
    kinds = [type(bench.ask(answer)) for answer in answers]
    assert kinds == [TimedOutError] * 3 + [TransientCallError] * 2


def test_a_python_agent_that_passes_its_deadline_is_counted_and_retried_once(tmp_path):
    class Stuck:
        name = "stuck"

        def complete(self, messages):
            released.wait(60)

    released = threading.Event()
    keys = {"model.deadline": 0.05, "model.price": {"input": 0, "output": 10}}
    run_suite(quick_config(tmp_path, keys), agent_factory=Stuck)
    released.set()
    [journal] = map(Journal, tmp_path.rglob("*.journal"))
    assert [call.received.estimated_cost for call in journal.failed_calls] == [1.28, 1.28]
