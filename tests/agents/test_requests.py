"""What each provider sends."""

import pytest

from agentarena import UserError
from agentarena.agents.base import Prompt, endpoint_provider
from agentarena.config.model_schema import ModelConfig
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said

SAMPLING = {"temperature": 0, "top_p": 0.5}
CACHE_MARK = {"type": "ephemeral"}


def test_a_large_limit_is_sent_and_no_sampling_key_that_is_unset(plain):
    plain.play(max_tokens=128_000)
    [request] = plain.requests
    assert [request.body.get(name) for name in plain.format.limit_names].count(128_000) == 1
    assert not {*SAMPLING, "reasoning", "reasoning_effort", "thinking"} & request.body.keys()


def test_sampling_reaches_each_api_under_its_names(bench):
    bench.play(model="the-id", reasoning_effort="high", extra_body={"seed": 7}, **SAMPLING)
    effort = {
        "openai-responses": {"reasoning": {"effort": "high"}, "store": False},
        "anthropic": {
            "output_config": {"effort": "high"},
            "thinking": {"type": "adaptive", "display": "summarized"},
        },
    }.get(bench.provider, {"reasoning_effort": "high"})
    wanted = {"model": "the-id", "seed": 7, **SAMPLING, **effort}
    assert {key: bench.requests[0].body[key] for key in wanted} == wanted


def test_extra_body_adds_to_a_section_without_emptying_it(bench_for):
    bench = bench_for("openai-responses")
    bench.play(reasoning_effort="low", extra_body={"reasoning": {"summary": "auto"}})
    assert bench.requests[0].body["reasoning"] == {"effort": "low", "summary": "auto"}


def test_the_users_own_thinking_goes_to_anthropic_unmixed(bench_for):
    bench, thinking = bench_for("anthropic"), {"type": "enabled", "budget_tokens": 2048}
    bench.play(reasoning_effort="low", extra_body={"thinking": thinking})
    assert bench.requests[0].body["thinking"] == thinking


def test_the_history_alternates_with_no_blank_turn_and_the_record_is_unchanged(bench):
    replies = bench.play(Said("", end="cut"), LOOK, " \n", prompt_cache=False)
    assert [reply["content"] for reply in replies] == ["", LOOK, " \n", RESIGN]
    body, turns = bench.requests[-1].body, bench.format.turns(bench.requests[-1])
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 3 + ["user"]
    assert all(turn["content"].strip() and turn.keys() == {"role", "content"} for turn in turns)
    system = body.get("system") or (body.get("input") or body["messages"])[0]["content"]
    assert system == bench.record()["messages"][0]["content"]


@pytest.mark.parametrize("streams", [False, True])
def test_prompt_cache_marks_the_system_prompt_and_the_last_turn(bench_for, streams):
    bench = bench_for("anthropic", streams)
    bench.play(LOOK, LOOK, prompt_cache=True)
    recorded = bench.record()["messages"]
    for request in bench.requests:
        *earlier, last = request.body["messages"]
        for blocks, message in ((request.body["system"], 0), (last["content"], len(earlier) + 1)):
            text = recorded[message]["content"]
            assert blocks == [{"type": "text", "text": text, "cache_control": CACHE_MARK}]
        assert all(isinstance(turn["content"], str) for turn in earlier)


def test_anthropic_without_max_tokens_is_refused_before_any_call_and_can_be_mended(bench_for):
    bench = bench_for("anthropic")
    with pytest.raises(UserError, match="needs max_tokens"):
        bench.run(max_tokens=None)
    assert not bench.requests
    assert bench.run().finished


def test_azure_without_an_address_is_refused(bench_for):
    with pytest.raises(UserError, match="needs base_url"):
        bench_for("azure").run(base_url=None)


@pytest.mark.parametrize(
    ("provider", "ending", "version", "path"),
    [
        ("openai", "/v1/", None, "/v1/chat/completions"),
        ("openai", "/v1?team=a%20b", None, "/v1/chat/completions?team=a+b"),
        ("openai-responses", "/v1?team=a", None, "/v1/responses?team=a"),
        ("anthropic", "", None, "/v1/messages"),
        ("anthropic", "/proxy/v1?team=a", None, "/proxy/v1/messages?team=a"),
        ("azure", "/", "7", "/openai/deployments/m/chat/completions?api-version=7"),
        ("azure", "/openai", "7", "/openai/deployments/m/chat/completions?api-version=7"),
        ("azure", "/openai/v1/", None, "/openai/v1/chat/completions"),
        (
            "azure",
            "",
            None,
            "/openai/deployments/m/chat/completions?api-version=2024-12-01-preview",
        ),
        (
            "azure",
            "/openai/deployments/d/chat/completions?api-version=8",
            None,
            "/openai/deployments/d/chat/completions?api-version=8",
        ),
    ],
)
def test_the_path(bench_for, provider, ending, version, path):
    bench = bench_for(provider)
    bench.play(base_url=bench.server.url + ending, api_version=version)
    assert bench.requests[0].path == path


def limits_sent(bench):
    return [name for r in bench.requests for name in bench.format.limit_names if name in r.body]


def test_a_local_server_gets_max_tokens(chat):
    chat.play()
    assert limits_sent(chat) == ["max_tokens"]


async def test_openai_itself_would_get_max_completion_tokens(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    provider = endpoint_provider(ModelConfig(name="m", max_tokens=9))
    request = provider.request(Prompt([], None, None, None, ""))  # Only built: nothing is sent.
    await provider.aclose()
    assert (request["max_completion_tokens"], request.get("max_tokens")) == (9, None)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("provider", "refused", "wanted", "message"),
    [
        (
            "openai",
            "max_tokens",
            "max_completion_tokens",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        (
            "azure",
            "max_completion_tokens",
            "max_tokens",
            "Unrecognized request argument supplied: max_completion_tokens",
        ),
    ],
    ids=["newer", "older"],
)
def test_the_limit_moves_to_the_name_that_the_server_wants(
    bench_for, streams, provider, refused, wanted, message
):
    bench = bench_for(provider, streams)
    bench.play(bench.format.error(400, message), LOOK, run={"api_attempts": 1})
    assert limits_sent(bench) == [refused, wanted, wanted]


def test_a_server_that_refuses_both_names_is_not_asked_in_a_loop(chat):
    chat.on_request(lambda _: chat.format.error(400, "max_completion_tokens is not supported"))
    assert not chat.run().finished
    assert len(chat.requests) == 2


def test_a_complaint_about_the_limits_value_does_not_rename_it(chat):
    chat.script(chat.format.error(400, "max_tokens above 2048 is not supported"))
    assert "above 2048" in chat.run().unscored[0].reason
    assert limits_sent(chat) == ["max_tokens"]


def test_a_server_that_refuses_stream_options_is_streamed_without(bench_for):
    bench = bench_for("openai", True)
    [reply] = bench.play(bench.format.error(422, "stream_options: extra inputs are not permitted"))
    assert ["stream_options" in request.body for request in bench.requests] == [True, False]
    assert "usage" not in reply
