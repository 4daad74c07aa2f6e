"""What one vendor or router does in its own way."""

import anthropic
import pytest
from openai.types.responses import EasyInputMessageParam
from pydantic import TypeAdapter

from agentarena import UserError, replay
from agentarena.agents.base import ContextTooLongError, RejectedCallError
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import as_json, as_stream

ONE_TRY = {"api_attempts": 1, "max_extra_attempts": 0}
BLOCKED = "Output blocked by content filtering policy"


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def claude(request, bench_for):
    return bench_for("anthropic", request.param)


@pytest.mark.parametrize("keys", [{"temperature": 0}, {"top_p": 0.9}, {"extra_body": {"top_k": 5}}])
def test_anthropic_gets_sampling_under_the_version_that_has_it(claude, keys):
    claude.play(run=ONE_TRY, **keys)
    [request] = claude.requests
    assert request.headers.get_all("anthropic-version") == ["2023-06-01"]
    assert keys.get("extra_body", keys).items() <= request.body.items()


def test_anthropic_otherwise_gets_the_sdks_version_or_the_users(claude):
    claude.ask(RESIGN)
    claude.ask(RESIGN, temperature=0, headers={"Anthropic-Version": "2030-01-01"})
    with anthropic.Anthropic(base_url=claude.server.url, api_key="k") as client:
        versions = [[client.default_headers["anthropic-version"]], ["2030-01-01"]]
    assert [request.headers.get_all("anthropic-version") for request in claude.requests] == versions


@pytest.mark.parametrize(
    ("name", "keys"), [("temperature", {"temperature": 0}), ("top_k", {"extra_body": {"top_k": 5}})]
)
def test_a_claude_that_takes_no_sampling_stops_the_run(claude, name, keys):
    claude.script(claude.format.error(400, f"`{name}` is deprecated for this model."))
    with pytest.raises(UserError, match=f"change or drop {name}"):
        claude.run({"trials": 5}, **keys)
    assert len(claude.requests) == 1


def refusing_disabled(claude, instead):
    message = f'"thinking.type.disabled" is not supported for this model. Use "{instead}".'
    refusal = claude.format.error(400, message)
    claude.on_request(lambda r: refusal if r.body["thinking"]["type"] == "disabled" else RESIGN)


def test_thinking_is_turned_off_in_the_way_that_the_model_takes(claude):
    refusing_disabled(claude, "thinking.type.between_tools")
    assert claude.run(ONE_TRY | {"trials": 2}, reasoning_effort="none").finished
    sent = [request.body["thinking"]["type"] for request in claude.requests]
    assert sent == ["disabled", "between_tools", "between_tools"]


def test_a_claude_that_always_thinks_is_not_scored_as_one_that_does_not(claude):
    refusing_disabled(claude, "thinking.type.adaptive")
    with pytest.raises(UserError, match="always thinks, so set reasoning_effort to low"):
        claude.run({"trials": 5}, reasoning_effort="none")
    assert (len(claude.requests), claude.records()) == (1, [])


def test_anthropics_output_filter_is_a_refusal(claude):
    wire = claude.format

    def midway(request):
        events = [*wire.unfinished(request, RESIGN), wire.error_body(400, BLOCKED)]
        return as_stream(wire.encode(events))

    replies = claude.play(wire.error(400, BLOCKED), midway, run=ONE_TRY)
    assert [reply["content"] for reply in replies] == ["", RESIGN, RESIGN]
    assert claude.record()["totals"]["refused"] == 2


@pytest.mark.parametrize("code", ["enforced_spend_limit_reached", "contract_spend_limit_reached"])
def test_anthropics_spending_limit_stops_the_run(claude, code):
    body = claude.format.error_body(429)
    body["error"]["details"] = {"error_code": code}
    claude.script(as_json(body, 429))
    with pytest.raises(UserError, match="has reached its spending limit"):
        claude.run()
    assert len(claude.requests) == 1


@pytest.mark.parametrize("streams", [False, True])
def test_responses_gets_the_rules_first_and_each_phase_back(bench_for, streams):
    bench = bench_for("openai-responses", streams)

    def in_phase(phase):
        return bench.changed(
            lambda part: part | {"phase": phase} if "role" in part else part, Said(LOOK)
        )

    bench.script(in_phase("final_answer"), in_phase("commentary"), LOOK, bench.format.error(500))
    assert not bench.run(ONE_TRY).finished
    bench.play()  # The phases come from the journal.
    body, rules = bench.requests[-1].body, bench.record()["messages"][0]["content"]
    assert "instructions" not in body
    assert body["input"][0] == {"role": "developer", "content": rules}
    assert [turn.get("phase") for turn in body["input"][2::2]] == [
        *("final_answer", "commentary", None)
    ]
    assert TypeAdapter(list[EasyInputMessageParam]).validate_python(body["input"]) == body["input"]
    assert [result.ok for result in replay(bench.folder)] == [True]


def from_openrouter(status, metadata, **headers):
    error = {"code": status, "message": "Provider returned error", "metadata": metadata}
    return as_json({"error": error}, status, **headers)


def test_openrouters_402_for_calls_in_flight_passes(chat):
    busy = from_openrouter(402, {"limit_source": "openrouter_in_flight_budget"}, retry_after="7")
    error = chat.ask(busy)
    assert (error.rate_limited, error.retry_after) == (True, 7)
    assert "no credit" in str(
        chat.ask(from_openrouter(402, {"limit_source": "openrouter_credits"}))
    )


def test_openrouters_upstream_cause_is_shown_and_judged(chat):
    error = chat.ask(from_openrouter(400, {"raw": '{"message": "seed is not supported"}'}))
    assert (type(error), "seed is not supported" in str(error)) == (RejectedCallError, True)
    too_long = from_openrouter(400, {"raw": {"code": "context_length_exceeded"}})
    assert type(chat.ask(too_long)) is ContextTooLongError
    # Another provider behind the router may still have credit.
    assert chat.ask(from_openrouter(429, {"raw": '{"code": "insufficient_quota"}'})).rate_limited


def test_geminis_wait_is_read_from_the_body(chat):
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17.5s"}
    error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [{"violations": []}, wait]}
    assert chat.ask(as_json([{"error": error}], 429)).retry_after == 17.5
