"""Each way in which a call fails, and what it becomes."""

import json
import time

import pytest

from agentarena import UserError, replay
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import HANG_UP, Response, as_json, as_page, as_stream
from tests.support.running import wait_until

PATIENT = {"api_attempts": 30, "max_extra_attempts": 0}
ONE_TRY = {"api_attempts": 1, "max_extra_attempts": 0}
GHOST = f"never finished\n{RESIGN}"


def contents(replies):
    return [reply["content"] for reply in replies]


def assert_retried(bench, failures):
    assert contents(bench.play(LOOK, *failures, run=PATIENT)) == [LOOK, RESIGN]
    retries = [request.body for request in bench.requests[1:]]
    assert retries == [retries[0]] * (len(failures) + 1)


def test_passing_failures_are_retried(bench):
    errors = [bench.format.error(status) for status in (408, 429, 500, 502, 503, 504, 529)]
    half_a_body = Response([b'{"id": "'], breaks=True)
    assert_retried(bench, [*errors, as_page("<h1>Bad Gateway</h1>", 502), HANG_UP, half_a_body])


def test_a_200_that_holds_no_reply_is_retried(bench):
    bodies = [
        *bench.format.empty_bodies(),
        bench.format.error_body(500),
        {"error": {"code": 429, "message": "upstream is busy"}},
        {"error": "no code at all"},
        {"choices": "odd", "output": "odd", "content": "odd"},
        {},
        [],
        None,
    ]
    pages = [as_page("<html>Sign in</html>"), Response([]), Response([b"[" * 100_000])]
    assert_retried(bench, [*map(as_json, bodies), *pages])


def test_a_200_is_judged_by_the_code_inside(bench):
    bench.script(as_json(bench.format.error_body(401)))
    with pytest.raises(UserError, match="check the API key"):
        bench.run()
    assert len(bench.requests) == 1


def test_a_stream_that_ends_early_or_carries_an_error_is_retried(streamed):
    wire = streamed.format

    def ending_in(*events, last=b"", breaks=False):
        def respond(request):
            chunks = wire.encode([*wire.unfinished(request, GHOST), *events])
            return as_stream([*chunks, last], breaks)

        return respond

    assert_retried(
        streamed,
        [
            ending_in(),
            ending_in(breaks=True),
            ending_in(last=b'data: {"half an ev'),
            ending_in(last=b"data: [DONE]\n\n"),
            ending_in(last=b"event: error\ndata: overloaded\n\n"),
            *map(ending_in, wire.error_events()),
        ],
    )


def test_an_error_event_is_judged_by_its_code(streamed):
    event = json.dumps(streamed.format.error_body(401))
    streamed.script(as_stream([f"event: error\ndata: {event}\n\n".encode()]))
    with pytest.raises(UserError, match="check the API key"):
        streamed.run()


def test_llama_cpps_error_field_is_judged_as_an_error_event(bench_for):
    bench = bench_for("openai", True)
    error = b'error: {"code": 400, "type": "exceed_context_size_error"}\n\n'
    bench.script(as_stream([b": ready\n\n", error, b"data: [DONE]\n\n"]))
    assert "the context is too long" in bench.run().unscored[0].reason


def test_a_stream_with_an_unreadable_event_is_not_taken_with_a_gap(streamed):
    def respond(request):
        first, *rest = streamed.format.encode(streamed.format.events(Said(GHOST), request))
        return as_stream([first, b'data: {"text": lost}\n\n', *rest])

    assert_retried(streamed, [respond])


def test_a_finished_reply_is_kept_when_the_connection_then_drops(streamed):
    def respond(request):
        events = streamed.format.events(Said(LOOK), request)
        is_closed_apart = streamed.provider != "openai-responses"
        return as_stream(streamed.format.encode(events[:-1] if is_closed_apart else events), True)

    assert contents(streamed.play(respond, run=ONE_TRY)) == [LOOK, RESIGN]


def test_a_connection_left_open_after_the_last_event_is_not_waited_for(streamed, monkeypatch):
    monkeypatch.setattr("agentarena.agents.http.reading._DRAIN_SECONDS", 0.01)
    waited_out = []

    def chunks(request):
        yield from streamed.format.encode(streamed.format.events(Said(RESIGN), request))
        waited_out.append(not streamed.server.closing.wait(30))

    [reply] = streamed.play(lambda request: as_stream(chunks(request)))
    assert "usage" in reply
    assert not any(waited_out)


def test_silence_times_out_and_is_retried(bench):
    def silent(request):
        bench.server.closing.wait()
        return HANG_UP

    def silent_midway(request):
        def chunks():
            yield from bench.format.encode(bench.format.unfinished(request, GHOST))
            bench.server.closing.wait()

        return as_stream(chunks())

    bench.on_request(silent_midway if bench.streams else silent)
    [left] = bench.run(ONE_TRY | {"api_attempts": 2}, timeout=0.25).unscored
    assert "timed out after 0.25 s of silence" in left.reason
    wait_until(lambda: len(bench.requests) == 2)


def test_a_stream_may_outlast_the_timeout_while_it_keeps_talking(streamed):
    def chunks(request):
        said = Said(f"{'.' * 240}\n{LOOK}", pieces=24)
        for chunk in streamed.format.encode(streamed.format.events(said, request)):
            yield chunk
            time.sleep(0.05)

    def respond(request):
        return RESIGN if streamed.replies_before(request) else as_stream(chunks(request))

    streamed.on_request(respond)
    assert streamed.run(timeout=1).finished


def test_what_no_retry_can_mend_stops_the_run_and_says_what_to_fix(bench):
    wire = bench.format
    for answer, fix in [
        (wire.error(401), "check the API key"),
        (wire.error(402), "no credit"),
        (wire.error(403), "may not use this model"),
        (wire.error(404), "check the model's id"),
        (as_page("<h1>Not Found</h1>", 404), "base_url"),
        (wire.no_credit(), "no credit"),
    ]:
        bench.requests.clear()
        bench.on_request(lambda _, answer=answer: answer)
        with pytest.raises(UserError, match=fix):
            bench.run({"trials": 3, "workers": 3})
        assert len(bench.requests) == 1
    assert not bench.records()


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ([{"error": {"code": 400, "details": [{"reason": "API_KEY_INVALID"}]}}], "API key"),
        ({"error": {"code": 400, "message": "a/b is not a valid model ID"}}, "model's id"),
        ({"error": {"code": "model_not_found", "type": "invalid_request_error"}}, "model's id"),
    ],
    ids=["gemini", "openrouter", "by-code"],
)
def test_a_400_that_means_a_wrong_key_or_model_stops_the_run(bench_for, body, fix):
    bench = bench_for("openai")
    bench.script(as_json(body, 400))
    with pytest.raises(UserError, match=fix):
        bench.run()


def test_a_429_is_judged_by_its_code_and_not_its_words(bench):
    words = "insufficient_quota: your credit balance is too low, incorrect API key"
    assert_retried(bench, [bench.format.error(429, words)])


def test_a_malformed_prompt_is_not_scored_as_a_refusal(bench_for):
    bench = bench_for("openai-responses")
    bench.script(bench.format.error(400, "input: expected a list", "invalid_prompt"))
    assert "expected a list" in bench.run().unscored[0].reason
    assert not bench.records()


def test_an_over_long_context_leaves_that_trial_unscored_and_named(bench):
    bench.script(LOOK, bench.format.too_long())
    report = bench.run({"workers": 1}, limit=3)
    [left] = report.unscored
    assert "the context is too long" in left.reason
    assert left.case_id not in [record["case"]["id"] for record in bench.records()]
    assert (report.trials_played, len(bench.requests)) == (2, 4)


@pytest.mark.parametrize(
    ("run", "max_retries", "requests"),
    [
        ({"api_attempts": 1, "max_extra_attempts": 0}, None, 1),
        ({"api_attempts": 2, "max_extra_attempts": 2}, None, 6),
        ({"max_extra_attempts": 0}, None, 4),
        ({"max_extra_attempts": 0}, 1, 2),
        ({"api_attempts": 3, "max_extra_attempts": 0}, 1, 3),
    ],
)
def test_the_config_sets_the_number_of_requests(bench_for, run, max_retries, requests):
    bench = bench_for("openai")
    bench.script(LOOK, *[bench.format.error(500)] * 50)
    assert not bench.run(run, max_retries=max_retries).finished
    assert len(bench.requests) == 1 + requests


def test_a_failed_trial_keeps_its_journal_and_goes_on_at_the_next_run(bench):
    paid = [f"first\n{LOOK}", f"second\n{LOOK}"]
    # The header would make either SDK try again, if it were allowed to.
    bench.script(*paid, bench.format.error(503, "down for now", x_should_retry="true"))
    [left] = bench.run(ONE_TRY).unscored
    assert "HTTP 503" in left.reason
    assert "down for now" in left.reason
    assert (len(bench.requests), len(bench.journals()), bench.records()) == (3, 1, [])

    assert contents(bench.play()) == [*paid, RESIGN]
    assert bench.requests[3].body == bench.requests[2].body
    assert (len(bench.requests), bench.journals()) == (4, [])
    assert [result.ok for result in replay(bench.folder)] == [True]


@pytest.mark.parametrize(("status", "requests"), [(500, 12), (429, 12), (400, 3)])
def test_an_endpoint_that_never_answers_is_given_up(bench_for, status, requests):
    bench = bench_for("openai")
    bench.on_request(lambda _: bench.format.error(status, "it never works"))
    report = bench.run({"trials": 100, "workers": 100})
    assert len(bench.requests) == requests
    assert len(report.unscored) == 100
    assert all("it never works" in left.reason for left in report.unscored)
