"""Whose failure it is: the model's, the server's, this request's or this machine's."""

import errno
import itertools
import json
import socket
import time

import pytest

from agentarena.agents.base import TimedOutError, TransientCallError
from agentarena.core.errors import InfrastructureError
from tests.agents.bench import RESIGN
from tests.agents.formats import Said
from tests.agents.server import HANG_UP, Response, as_json, as_stream


def ending_with(reason):
    def change(part):
        ends = [key for key in ("finish_reason", "stop_reason") if part.get(key)]
        return part | dict.fromkeys(ends, reason)

    return change


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_only_a_known_ending_makes_an_empty_reply_the_models(bench_for, provider, streams):
    bench = bench_for(provider, streams)
    for said in (Said(""), Said(None, "only thoughts"), Said(" \n")):
        assert not bench.ask(said).content.strip()
        error = bench.ask(bench.changed(ending_with("upstream_trouble"), said))
        assert type(error) is TransientCallError
        assert "the finish reason is upstream_trouble" in str(error)
        assert error.billed.usage
    assert bench.ask(bench.changed(ending_with("novel"))).content == RESIGN


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", {"choices": [{"finish_reason": "stop"}]}),
        ("openai", {"choices": [{"finish_reason": "stop", "message": None}]}),
        ("openai", {"choices": [{"message": {"content": None, "reasoning": "so"}}]}),
        ("anthropic", {"stop_reason": "end_turn", "content": None}),
        ("openai-responses", {"output": [{"type": "reasoning", "summary": []}]}),
    ],
)
def test_a_200_with_no_message_or_no_ending_is_not_scored(bench_for, provider, body):
    bench = bench_for(provider, False)
    assert [reply["content"] for reply in bench.play(as_json(body))] == [RESIGN]


@pytest.mark.parametrize("streams", [False, True])
def test_an_empty_response_that_is_incomplete_for_an_unknown_reason_is_the_servers(
    bench_for, streams
):
    bench = bench_for("openai-responses", streams)

    def cut(text, reason):
        def change(part):
            return {"reason": reason} if "reason" in part else part

        return bench.ask(bench.changed(change, Said(text, "thoughts", end="cut")))

    error = cut(None, "upstream_trouble")
    assert (type(error), bool(error.billed.usage)) == (TransientCallError, True)
    assert cut("I will", "upstream_trouble").truncated
    assert cut(None, "reasoning_deadline_exceeded").truncated


def test_a_network_error_at_z_ai_is_the_servers_even_after_text(chat):
    cut_short = chat.changed(ending_with("network_error"), Said("I will"))
    assert [reply["content"] for reply in chat.play(cut_short)] == [RESIGN]


def test_a_reply_that_vllm_stops_for_repeating_is_truncated(chat):
    chat.play(chat.changed(ending_with("repetition"), Said("again again")))
    assert chat.record()["totals"]["truncated"] == 1


def dripping(bench, first, again):
    def chunks():
        for chunk in itertools.chain(first, itertools.cycle(again)):
            yield chunk
            if bench.server.closing.wait(0.01):
                return

    return chunks()


def test_keep_alives_are_silence_and_no_answer(streamed):
    wire, accepted = streamed.format, []

    def respond(request):
        opening = wire.unfinished(request, "x")
        empty = json.loads(json.dumps(opening[-1]).replace('"x"', '""'))
        again = [b": keep-alive\n\n", *wire.encode([{"type": "ping"}, empty])]
        return as_stream(dripping(streamed, wire.encode(opening[:1]), again))

    blanks = Response(dripping(streamed, [], [b" \n"]))
    for answer in (respond, blanks):
        error = streamed.ask(answer, timeout=0.2, deadline=20, accepted=lambda: accepted.append(1))
        assert "timed out after 0.2 s of silence" in str(error)
        assert (accepted, error.billed.content.strip(), error.server_is_down) == ([], "", False)


@pytest.mark.parametrize(
    ("provider", "opens", "keep_alive", "closes"),
    [
        (
            "anthropic",
            {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "ping"},
            {"type": "content_block_stop"},
        ),
        (
            "openai-responses",
            {"type": "response.output_item.added", "item": {"type": "reasoning"}},
            {"type": "keepalive"},
            {"type": "response.output_item.done", "item": {"type": "reasoning"}},
        ),
    ],
    ids=["anthropic", "openai-responses"],
)
def test_a_model_that_thinks_unseen_is_waited_for_until_the_deadline(
    bench_for, provider, opens, keep_alive, closes
):
    bench, accepted = bench_for(provider, True), []

    def after(*events):
        first, again = bench.format.encode(events), bench.format.encode([keep_alive])
        return as_stream(dripping(bench, first, again))

    error = bench.ask(after(opens), timeout=1, deadline=1.3, accepted=lambda: accepted.append(1))
    assert "raise deadline" in str(error)
    assert error.billed
    assert accepted
    assert "of silence" in str(bench.ask(after(opens, closes), timeout=0.2, deadline=20))


def test_the_deadline_bounds_a_stream_that_keeps_talking(streamed):
    def respond(request):
        *first, again = streamed.format.encode(streamed.format.unfinished(request, "more "))
        return as_stream(dripping(streamed, first, [again]))

    error = streamed.ask(respond, deadline=0.7)
    assert "no whole reply in 0.7 s (raise deadline)" in str(error)
    assert (type(error), error.billed.content[:10]) == (TimedOutError, "more more ")


def test_the_deadline_bounds_a_server_that_says_nothing(plain):
    start = time.monotonic()
    error = plain.ask(lambda _: plain.server.closing.wait(30) and HANG_UP, deadline=0.1)
    assert "raise deadline" in str(error)
    assert time.monotonic() - start < 20


def test_a_server_is_down_only_where_nothing_points_to_the_request(plain):
    wire = plain.format
    down = [HANG_UP, *map(wire.error, (502, 503, 504, 529)), wire.error(500, "Loading model")]
    up = [*map(wire.error, (408, 429, 500)), as_json({})]
    assert [plain.ask(answer).server_is_down for answer in down + up] == [True] * 6 + [False] * 4
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert plain.ask(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}").server_is_down


@pytest.mark.parametrize(
    ("error", "lacking"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "open files"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "memory"),
        (MemoryError(), "memory"),
        (RuntimeError("can't start new thread"), "threads"),
    ],
)
def test_a_shortage_on_this_machine_is_no_failure_of_the_call(plain, monkeypatch, error, lacking):
    def fail(*_):
        raise error

    monkeypatch.setattr(socket.socket, "connect", fail)
    raised = plain.ask()
    assert type(raised) is InfrastructureError
    assert str(raised).startswith(f"this machine has run out of {lacking};")
