"""Huge replies take linear time, and endless ones are cut off and marked."""

import itertools
import json
import time

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentarena import replay
from agentarena.agents.http.payloads import read_payloads
from agentarena.agents.replies import MAX_REPLY_CHARACTERS
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import Response, as_stream

# At the full scale, linear work takes about a second of CPU, and quadratic work many minutes.
CPU_SECONDS = 30
SMALL_LIMIT = 20_000
MARK = "<here>"


@pytest.fixture(params=[1, pytest.param(10, marks=pytest.mark.opt_in)])
def scale(request):
    return request.param


@pytest.fixture
def _linear():
    start = time.process_time()
    yield
    assert time.process_time() - start < CPU_SECONDS


@pytest.fixture
def _small_limits(monkeypatch):
    for module in ("replies", "http.reading"):
        monkeypatch.setattr(f"agentarena.agents.{module}.MAX_REPLY_CHARACTERS", SMALL_LIMIT)
    monkeypatch.setattr("agentarena.agents.http.payloads.MAX_PAYLOAD_BYTES", 10 * SMALL_LIMIT)


@pytest.mark.usefixtures("_linear")
def test_megabytes_are_kept_whole(bench, scale):
    text = f"{'x' * 1_000_000 * scale}\n{RESIGN}"
    [reply] = bench.play(Said(text, pieces=1))
    assert (reply["content"] == text, reply.get("clipped")) == (True, None)


@pytest.mark.usefixtures("_linear")
@pytest.mark.parametrize(
    ("markup", "end"),
    [("`", ""), ("```x", ""), ("<think>" * 3, "</think>"), ("x</think>" * 3, "")],
    ids=["backticks", "fences", "opens", "closes"],
)
def test_repeated_markup(chat, markup, end, scale):
    replies = chat.play(Said(f"{markup * 10_000 * scale}{end} {LOOK}", pieces=100 * scale))
    assert replies[0]["content"].endswith(LOOK)
    assert [result.ok for result in replay(chat.folder)] == [True]


def test_the_stated_limit(bench_for):
    bench = bench_for("openai")
    [reply] = bench.play(RESIGN + "x" * MAX_REPLY_CHARACTERS)
    assert (len(reply["content"]), reply["clipped"]) == (16_000_000, True)
    assert bench.record()["totals"]["truncated"] == 1


def endless_from_the_mark(chunks):
    start = b"".join(chunks).partition(MARK.encode())[0]
    return itertools.chain([start], itertools.repeat(b"x" * 50_000))


@pytest.mark.usefixtures("_small_limits")
def test_an_endless_body_or_event_is_cut_off_and_marked(bench):
    def respond(request):
        whole = bench.format.answer(request, Said(RESIGN + MARK, pieces=1))
        return Response(endless_from_the_mark(whole.chunks), 200, whole.content_type)

    [reply] = bench.play(respond)
    assert reply["content"] == RESIGN.ljust(SMALL_LIMIT, "x")
    assert (reply["clipped"], reply.get("usage")) == (True, None)
    assert [result.ok for result in replay(bench.folder)] == [True]


@pytest.mark.usefixtures("_small_limits")
def test_an_endless_stream_is_cut_off_and_marked(streamed):
    def respond(request):
        start = streamed.format.unfinished(request, RESIGN)
        more = streamed.format.unfinished(request, "x" * 1000)[-1]
        return as_stream(streamed.format.encode(itertools.chain(start, itertools.repeat(more))))

    [reply] = streamed.play(respond)
    assert reply["content"] == RESIGN.ljust(SMALL_LIMIT, "x")
    assert (reply["clipped"], reply.get("usage")) == (True, None)


@pytest.mark.usefixtures("_small_limits")
def test_an_endless_response_that_is_no_reply_is_retried(plain):
    starts = [(b"<html>", 200), (b'{"padding": "', 200), (b'data: {"id": "', 200), (b"<p>", 500)]
    answers = [Response(endless_from_the_mark([start]), status) for start, status in starts]
    replies = plain.play(*answers)
    assert [reply["content"] for reply in replies] == [RESIGN]


async def payloads_of(data, size):
    async def chunks():
        for at in range(0, len(data), size):
            yield data[at : at + size]

    response = httpx2.Response(200, content=chunks())
    return [payload async for payload in read_payloads(response)]


@pytest.mark.usefixtures("_linear")
@pytest.mark.parametrize("form", [b"%b", b"data: %b\n\n"], ids=["body", "event"])
async def test_a_reply_that_arrives_in_crumbs(form, scale):
    text = "x" * 1_000_000 * scale
    [payload] = await payloads_of(form % json.dumps(text).encode(), 32)
    assert len(payload.data) == len(text)


@given(
    st.lists(st.text(), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", ": a comment\n\n"]),
    st.integers(1, 40),
)
async def test_events_are_the_same_however_the_bytes_are_split(texts, newline, opening, size):
    events = (
        f'event: e\ndata: {{"text":\ndata:{json.dumps(t, ensure_ascii=False)}}}' for t in texts
    )
    data = (opening + "\n\n".join(events)).replace("\n", newline).encode()
    read = [(payload.data, payload.event) for payload in await payloads_of(data, size)]
    assert read == [({"text": text}, "e") for text in texts]
