"""Many trials at once, against an endpoint that fails or pushes back."""

import hashlib
import itertools
import json
import random
import threading
import time
from collections import Counter
from email.utils import formatdate

import anyio
import pytest

from agentarena import UserError, arun_suite, load_cases
from agentarena.agents.base import Prompt, endpoint_provider
from agentarena.agents.http.failures import EndpointFailure
from agentarena.config.model_schema import ModelConfig
from agentarena.config.schema import RunConfig
from agentarena.core.messages import Message
from agentarena.core.plugins import load_game
from agentarena.running.calls.retries import Caller, Throttle
from agentarena.system.stopping import Halt, HaltedError
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import HANG_UP, Response, as_json, as_page, as_stream
from tests.support.running import fenced


def test_failing_three_calls_in_ten_changes_no_move_and_no_verdict(bench):
    wire, game = bench.format, load_game("xiangqi")
    openings = [sorted(game.board(case.fen).legal_moves())[0] for case in load_cases(limit=6)]
    commands = [LOOK, "no command", *(fenced(f"move {move}") for move in openings)]

    def fingerprint(request):
        return hashlib.sha256(json.dumps(request.body).encode()).hexdigest()

    def model(request):
        """A function of the history, so that a lost or doubled reply changes all that follows."""
        turn = bench.replies_before(request)
        return f"{fingerprint(request)}\n{commands[turn] if turn < len(commands) else RESIGN}"

    def ended(request, *events, breaks=False):
        return as_stream(wire.encode([*wire.unfinished(request, RESIGN), *events]), breaks)

    faults = [
        *(lambda _, status=status: wire.error(status) for status in (429, 500, 502, 503, 529)),
        lambda _: HANG_UP,
        lambda _: Response([b"{"], breaks=True),
        lambda _: as_page("<html>Gateway</html>"),
        lambda _: as_json(wire.empty_bodies()[0]),
        lambda _: as_json(wire.error_body(500)),
        ended,
        lambda request: ended(request, breaks=True),
        lambda request: ended(request, wire.error_events()[0]),
    ]
    next_fault = itertools.cycle(faults)
    failing = {
        n
        for tens in range(0, 9000, 10)
        for n in random.Random(tens).sample(range(tens, tens + 10), 3)
    }

    def flaky(request):
        return next(next_fault)(request) if request.number in failing else model(request)

    outcomes, sizes = [], []
    for name, respond in (("clean", model), ("flaky", flaky)):
        bench.requests.clear()
        bench.folder = bench.folder.with_name(name)
        bench.on_request(respond)
        assert bench.run({"workers": 6}, limit=6).finished
        outcomes.append([(r["moves"], r["result"], r["messages"]) for r in bench.records()])
        sizes.append(len(bench.requests))
    assert outcomes[0] == outcomes[1]
    assert any(moves for moves, _, _ in outcomes[0])
    failed = len(failing.intersection(range(sizes[1])))
    assert failed >= len(faults)
    assert sizes[1] == sizes[0] + failed, "a reply was paid for twice"


@pytest.mark.parametrize(
    ("provider", "answer", "fix"),
    [
        ("openai", lambda wire: wire.error(401), "check the API key"),
        ("azure", lambda wire: wire.error(404, code="DeploymentNotFound"), "the model's id"),
        ("openai-responses", lambda wire: wire.no_credit(), "no credit"),
        ("anthropic", lambda wire: wire.no_credit(), "no credit"),
    ],
    ids=["wrong-key", "unknown-model", "no-quota", "no-credit"],
)
@pytest.mark.parametrize("trials", [1, pytest.param(9, marks=pytest.mark.opt_in)])
def test_a_thousand_workers_are_stopped_by_one_request(bench_for, provider, answer, fix, trials):
    bench = bench_for(provider)
    bench.on_request(lambda _: answer(bench.format))
    done = bench.command("--workers", 1000, "--trials", trials)
    assert (done.returncode, len(bench.requests)) == (2, 1)
    assert done.stderr.count(fix) == 1
    assert "Traceback" not in done.stderr


def test_the_first_call_is_a_real_one_and_the_rest_then_go_together(bench):
    together = threading.Barrier(7, timeout=60)
    seen_while_alone = []

    def respond(request):
        if request.number == 0:
            time.sleep(0.05)
            seen_while_alone.append(len(bench.requests))
        else:
            together.wait()
        return RESIGN

    bench.on_request(respond)
    assert bench.run({"trials": 8, "workers": 8}).finished
    assert (seen_while_alone, len(bench.requests), len(bench.records())) == ([1], 8, 8)


def test_the_rest_follow_as_soon_as_the_first_stream_speaks(streamed):
    followed, in_time = threading.Event(), []

    def first(request):
        chunks = list(streamed.format.encode(streamed.format.events(Said(RESIGN), request)))
        spoken = len(streamed.format.unfinished(request, RESIGN))
        yield from chunks[:spoken]
        in_time.append(followed.wait(60))
        yield from chunks[spoken:]

    streamed.script(lambda request: as_stream(first(request)), lambda _: followed.set() or RESIGN)
    assert streamed.run({"trials": 2}).finished
    assert in_time == [True]


async def test_replies_in_flight_are_kept_when_the_credit_runs_out(bench):
    together, refused = threading.Barrier(4, timeout=60), threading.Event()

    def refusal():
        yield from bench.format.no_credit().chunks
        refused.set()

    def respond(request):
        if request.number == 0:
            return RESIGN
        if request.number <= 4 and together.wait() != 0:
            refused.wait(60)
            time.sleep(0.05)
            return f"paid for\n{LOOK}"
        return Response(refusal(), bench.format.no_credit().status)

    bench.on_request(respond)
    with pytest.raises(UserError, match="no credit"):
        await arun_suite(bench.config({"trials": 5}))
    assert ["paid for" in path.read_text("utf-8") for path in bench.journals()] == [True] * 3


def test_concurrency_falls_under_429s_and_recovers(bench_for):
    bench, workers, allowed = bench_for("openai"), 12, 2
    state, changed = Counter(), threading.Condition()

    def respond(request):
        with changed:
            is_limited = state["served"] < 40
            if is_limited and state["in flight"] >= allowed:
                state["refused"] += 1
                return bench.format.error(429)
            state["in flight"] += 1
            state["peak"] = max(state["peak"], state["in flight"])
            changed.notify_all()
            # Each call lingers, so that those sent together are seen together.
            changed.wait_for(lambda: state["peak"] == workers, 0.02 if is_limited else 0.1)
            state["in flight"] -= 1
            state["served"] += 1
            return RESIGN if state["peak"] == workers or state["served"] > 350 else LOOK

    bench.on_request(respond)
    run = {"trials": 60, "workers": workers, "api_attempts": 2, "max_extra_attempts": 0}
    assert bench.run(run).finished  # With no extra attempts, no call may fail for good.
    assert 0 < state["refused"] < 40, "with no back-off, refusals far outnumber replies"
    assert state["peak"] == workers


async def test_the_throttle_halves_once_for_a_burst_and_grows_with_successes():
    throttle, sizes = Throttle(Halt()), []

    async def round_of_calls(refuse):
        """How many of 32 calls get a slot at once."""
        slots, answered = [], anyio.Event()

        async def call():
            with anyio.CancelScope() as scope:
                waiting.append(scope)
                async with throttle.slot() as slot:
                    waiting.remove(scope)
                    slots.append(slot)
                    await answered.wait()
                    if refuse:
                        throttle.slow_down(slot, 0)
                        scope.cancel()
                        await anyio.sleep_forever()

        waiting = []
        async with anyio.create_task_group() as tasks:
            for _ in range(32):
                tasks.start_soon(call)
            await anyio.wait_all_tasks_blocked()
            for scope in waiting:
                scope.cancel()
            answered.set()
        sizes.append(len(slots))

    for refuse in [True] * 3 + [False] * 25:
        await round_of_calls(refuse)
    assert sizes[:4] == [32, 16, 8, 4]
    assert sizes[3:] == sorted(sizes[3:])
    assert sizes[-1] == 32


def test_retry_after_is_waited_for(bench):
    bench.play(
        bench.format.error(429, retry_after="0.15"), bench.format.error(503, retry_after_ms="100")
    )
    first, second, third = (request.at for request in bench.requests)
    assert second - first >= 0.15
    assert third - second >= 0.1


def test_a_429s_retry_after_holds_back_the_other_trials_too(bench_for):
    bench = bench_for("openai")
    bench.script(bench.format.error(429, retry_after="0.3"))
    assert bench.run({"trials": 2, "api_attempts": 1}).finished
    assert bench.requests[1].at - bench.requests[0].at >= 0.3


@pytest.mark.parametrize(
    ("value", "least", "most"),
    [("7", 7, 7), (lambda: formatdate(time.time() + 900, usegmt=True), 600, 900), ("soon", 0, 0)],
    ids=["seconds", "date", "nonsense"],
)
def test_the_forms_of_retry_after(value, least, most):
    headers = {"retry-after": value() if callable(value) else value}
    error = EndpointFailure("busy", 429, headers).to_error("busy", "")
    assert least <= (error.retry_after or 0) <= most


def test_pauses_double_with_jitter_up_to_a_minute(bench_for, monkeypatch):
    pauses = []

    async def note(self, seconds):
        pauses.append(seconds)

    monkeypatch.setattr(Halt, "sleep", note)
    bench = bench_for("openai")
    bench.play(*[bench.format.error(500)] * 8, run={"api_attempts": 9, "api_backoff_s": 2})
    shares = [
        pause / most for pause, most in zip(pauses, [2, 4, 8, 16, 32, 60, 60, 60], strict=True)
    ]
    assert all(0.5 <= share <= 1 for share in shares)
    assert len(set(shares)) > 1


def test_a_spell_of_429s_does_not_use_up_every_trials_tries(bench_for):
    bench = bench_for("openai")

    def respond(request):
        is_limited = request.number and request.at < bench.requests[1].at + 0.6
        return bench.format.error(429) if is_limited else RESIGN

    bench.on_request(respond)
    run = {"trials": 40, "workers": 4, "api_backoff_s": 0.02, "api_attempts": 2}
    assert bench.run(run).finished
    assert len(bench.requests) < 40 + 30


def test_a_model_that_answers_only_429_is_given_up(bench_for):
    bench = bench_for("openai")
    bench.script(RESIGN, *[bench.format.error(429, "come back tomorrow")] * 5000)
    report = bench.run({"trials": 100, "workers": 8})
    assert len(report.unscored) == 99
    assert all("come back tomorrow" in left.reason for left in report.unscored)
    assert len(bench.requests) < 100


@pytest.mark.parametrize("message", ["busy", "Use max_completion_tokens instead"])
async def test_no_request_follows_a_halt(bench_for, message):
    bench, halt = bench_for("openai"), Halt()
    model = ModelConfig(**bench.model())
    provider = endpoint_provider(model)

    def respond(request):
        halt.cause = KeyboardInterrupt()
        return bench.format.error(500 if message == "busy" else 400, message)

    bench.on_request(respond)
    caller = Caller(provider, model, RunConfig(api_backoff_s=0), halt)
    with pytest.raises(HaltedError):
        await caller.reply(Prompt([Message("user", "go")], None, None, None, ""))
    await provider.aclose()
    assert len(bench.requests) == 1
