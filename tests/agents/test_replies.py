"""What a model writes reaches the record, and only that is scored."""

import json

import pytest

from agentarena import replay, run_suite
from agentarena.agents.replies import read_usage
from agentarena.core.messages import Usage
from tests.agents import formats
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import Response, as_json, as_stream
from tests.support.running import MATE_IN_TWO, MATE_IN_TWO_LINE, fenced


def test_a_game_is_played_and_replays(bench):
    bench.script(fenced(f"move {MATE_IN_TWO_LINE[0]}"))
    run_suite(bench.config(), cases=[MATE_IN_TWO])
    assert bench.record()["moves"][0] == MATE_IN_TWO_LINE[0]
    assert bench.replies()[0]["usage"] == {
        "input_tokens": formats.INPUT,
        "output_tokens": formats.OUTPUT,
        "cached_tokens": formats.CACHED,
        "cache_write_tokens": formats.WRITTEN_TO_CACHE,
        "reasoning_tokens": formats.REASONING,
    }
    assert [result.ok for result in replay(bench.folder)] == [True]
    assert [bool(request.body.get("stream")) for request in bench.requests] == [bench.streams] * 2


def test_reasoning_is_recorded_in_each_form_and_never_sent_back(bench):
    replies = bench.play(
        Said(LOOK, "pondering apart"),
        f"<think>pondering in tags\n{RESIGN}</think>\n{LOOK}",
        f"pondering before a lone close</think>{LOOK}",
    )
    assert [(reply["content"], reply["reasoning"]) for reply in replies[:3]] == [
        (LOOK, "pondering apart"),
        (LOOK, f"pondering in tags\n{RESIGN}"),
        (LOOK, "pondering before a lone close"),
    ]
    assert "pondering" not in json.dumps(bench.requests[-1].body)


def test_reasoning_under_its_other_name(chat):
    chat.format.reasoning_field = "reasoning"
    assert chat.play(Said(RESIGN, "a thought"))[0]["reasoning"] == "a thought"


def test_content_in_parts(bench_for):
    bench = bench_for("openai")
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "a thought"}]}
    [reply] = bench.play(Said([thinking, {"type": "text", "text": RESIGN}]))
    assert (reply["content"], reply["reasoning"]) == (RESIGN, "a thought")


def test_responses_reasoning_in_full_is_preferred_to_its_summary(bench_for):
    bench = bench_for("openai-responses")
    body = bench.format.body(Said(RESIGN, "in short"))
    body["output"][0]["content"] = [{"type": "reasoning_text", "text": "in full"}]
    assert bench.play(as_json(body))[0]["reasoning"] == "in full"


def test_a_responses_stream_whose_last_event_leaves_out_the_output(bench_for):
    bench = bench_for("openai-responses", True)

    def respond(request):
        events = bench.format.events(Said(RESIGN, "a thought"), request)
        events[-1]["response"]["output"] = []
        return as_stream(bench.format.encode(events))

    [reply] = bench.play(respond)
    assert (reply["content"], reply["reasoning"]) == (RESIGN, "a thought")


def test_a_cut_off_reply_is_the_models_and_is_counted(bench):
    replies = bench.play(Said(None, "on and on", "cut"), Said("I will", end="cut"))
    assert [reply["content"] for reply in replies] == ["", "I will", RESIGN]
    assert replies[0]["usage"]["output_tokens"] == formats.OUTPUT
    assert bench.record()["totals"]["truncated"] == 2
    assert len(bench.requests) == 3


def test_a_refusal_is_a_reply_with_no_command(bench):
    replies = bench.play(Said(RESIGN, end="refused"), Said(None, end="filtered"))
    assert [reply["content"] for reply in replies] == [RESIGN, "", RESIGN]
    totals = bench.record()["totals"]
    assert (totals["refused"], totals["truncated"]) == (2, 0)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"code": "content_filter", "innererror": {"code": "ResponsibleAIPolicyViolation"}}),
        (400, {"code": "invalid_prompt", "message": "Your prompt was flagged"}),
        (403, {"code": 403, "metadata": {"reasons": ["violence"], "flagged_input": "capture"}}),
    ],
    ids=["azure", "openai", "openrouter"],
)
def test_a_filter_that_answers_with_an_error_is_a_refusal(chat, status, error):
    replies = chat.play(as_json({"error": error}, status))
    assert replies[0] == {"role": "assistant", "content": "", "finish_reason": "content_filter"}
    assert chat.record()["totals"]["refused"] == 1


@pytest.mark.parametrize(
    ("reason", "total"),
    [("content_filter: PROHIBITED_CONTENT", "refused"), ("model_length", "truncated")],
)
def test_other_servers_names_for_an_end(bench_for, reason, total):
    bench = bench_for("openai")
    bench.play(as_json({"choices": [{"finish_reason": reason}]}))
    assert bench.record()["totals"][total] == 1


def test_missing_usage_is_unknown_and_the_served_model_is_kept(bench):
    replies = bench.play(Said(LOOK, has_usage=False, model="lab/served-1"))
    assert "usage" not in replies[0]
    assert [reply["served_model"] for reply in replies] == ["lab/served-1", "served-1"]
    assert bench.record()["totals"]["without_usage"] == 1


def test_usage_of_zeros_is_unknown(bench_for):
    bench = bench_for("openai")
    zeros = {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    assert "usage" not in bench.play(as_json(bench.format.body(Said(RESIGN)) | zeros))[0]


def test_a_routers_provider_is_recorded_for_each_reply(chat):
    def served_by(provider, text):
        def respond(request):
            named = {"provider": provider}
            if not chat.streams:
                return as_json(chat.format.body(Said(text)) | named)
            *events, done = chat.format.events(Said(text), request)
            return as_stream(chat.format.encode([*(event | named for event in events), done]))

        return respond

    replies = chat.play(served_by("North", LOOK), served_by("South", RESIGN))
    assert [reply["served_provider"] for reply in replies] == ["North", "South"]


def test_odd_characters_are_stored_sent_again_and_replayed(bench):
    odd = "\x00 \x1b[2J <script>alert(1)</script> \u2028 炮 \U0001f600"
    first = bench.play(Said(f"\ud83d {odd}\n{LOOK}", f"\udc00 {odd}"))[0]
    assert first["content"] == f"\\ud83d {odd}\n{LOOK}"
    assert first["reasoning"] == f"\\udc00 {odd}"
    assert bench.format.turns(bench.requests[1])[1]["content"] == first["content"]
    assert [result.ok for result in replay(bench.folder)] == [True]


def test_a_surrogate_pair_split_between_events_is_joined(streamed):
    text = f"\ud83d\ude00{RESIGN}"
    assert streamed.play(Said(text, pieces=len(text)))[0]["content"] == f"\U0001f600{RESIGN}"


def test_a_reply_is_read_as_it_comes_whatever_was_asked_for_or_labelled(bench):
    def other_way(request):
        if bench.streams:
            return Response(as_json(bench.format.body(Said(LOOK))).chunks, 200, "text/event-stream")
        return Response(bench.format.encode(bench.format.events(Said(LOOK), request)))

    assert [reply["content"] for reply in bench.play(other_way)] == [LOOK, RESIGN]


def counts(read, written, **others):
    return {"prompt_tokens": read, "completion_tokens": written, **others}


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        (counts(100, 10, total_tokens=150), Usage(100, 50, reasoning_tokens=40)),
        (counts(100, 10, reasoning_tokens=40), Usage(100, 50, reasoning_tokens=40)),
        (counts(100, 10, total_tokens=115, reasoning_tokens=5), Usage(100, 15, 0, 0, 5)),
        (counts(100, 10, prompt_cache_hit_tokens=60), Usage(100, 10, 60)),
        (counts(100, 10, cache_read_input_tokens=60), Usage(100, 10, 60)),
        (counts(100, 10, cached_tokens=900), Usage(1000, 10, 900)),
        (counts(100, 10, cached_tokens=60, total_tokens=170), Usage(160, 10, 60)),
        (counts(100, 10, prompt_tokens_details=None), Usage(100, 10)),
        (counts(100, None), None),
        (counts(-1, 10), None),
        (counts("many", 10), None),
        ([], None),
    ],
)
def test_tokens_that_are_counted_apart_are_added(reported, usage):
    assert read_usage(reported) == usage
