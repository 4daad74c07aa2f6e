"""An agent's own requests, passed on by the relay to loopback imitations of the three APIs."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import anthropic
import openai
import pytest

from agentarena import replay, run_suite
from agentarena.storage.journal import Stop
from tests.agents.formats import FORMATS, Said
from tests.agents.server import as_json, as_stream, serve
from tests.running.paid import journals_in
from tests.support.running import fenced, quick_config, records_in, wait_until

KEY = "sk-the-real-key-0123456789abcdef"
RESIGN = fenced("resign")
A_DOLLAR = {"input": 500, "output": 10_000}
ASKED = [{"role": "user", "content": "go"}]
PATHS = {
    "openai": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
}


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("USED_KEY", KEY)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)


class Client:
    """Does something with the endpoint, keeps the result, and resigns whatever happens."""

    name = "client"

    def __init__(self, use):
        self.use, self.got = use, []

    def complete(self, messages, trial):
        try:
            self.got.append(self.use(trial.endpoint()))
        except Exception as error:
            self.got.append(error)
        return RESIGN


def run(folder, server, use, provider="openai", used=None, **keys):
    main = {"name": "m", "provider": provider, "base_url": f"{server.url}/v1", "price": A_DOLLAR}
    main |= {"api_key_env": "USED_KEY", **(used or {})}
    keys = {f"run.{key}": value for key, value in keys.items()}
    config = quick_config(folder, {"model": {"name": "client", "uses": {"main": main}}, **keys})
    return run_suite(config, agent=(agent := Client(use))), agent.got


def send(endpoint, body, path=PATHS["openai"], key=None):
    connection = HTTPConnection(urlsplit(endpoint.base_url).netloc)
    data = body if isinstance(body, bytes) else json.dumps({"model": "m"} | body)
    connection.request("POST", path, data, {"Authorization": f"Bearer {key or endpoint.api_key}"})
    return connection


def post(*arguments, **options):
    connection = send(*arguments, **options)
    try:
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def answering(wire="openai", text="hello"):
    return lambda request: FORMATS[wire]().answer(request, text)


def by_sdk(wire, stream, endpoint):
    keys = {"base_url": endpoint.base_url, "api_key": endpoint.api_key}
    asked = {"model": endpoint.model, "stream": stream}
    with (anthropic.Anthropic if wire == "anthropic" else openai.OpenAI)(**keys) as sdk:
        if wire == "anthropic":
            got = sdk.messages.create(messages=ASKED, max_tokens=50, **asked)
            texts = (e.delta.text for e in got if e.type == "content_block_delta")
            return "".join(texts) if stream else got.content[0].text
        if wire == "openai-responses":
            got = sdk.responses.create(input="go", **asked)
            return list(got)[-1].response.output_text if stream else got.output_text
        got = sdk.chat.completions.create(messages=ASKED, **asked)
        texts = (chunk.choices[0].delta.content or "" for chunk in got)
        return "".join(texts) if stream else got.choices[0].message.content


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("provider", "wire"), [*((wire, wire) for wire in PATHS), ("openai", "openai-responses")]
)
def test_a_real_sdks_call_is_answered_and_metered(tmp_path, provider, wire, stream):
    with serve(answering(wire)) as server:
        _, got = run(tmp_path, server, lambda e: by_sdk(wire, stream, e), provider)
    assert got == ["hello"]
    [request], [record] = server.requests, records_in(tmp_path)
    assert (request.path, request.headers["Authorization"]) == (PATHS[wire], f"Bearer {KEY}")
    assert len(request.headers.get_all("anthropic-version", [])) == (wire == "anthropic")
    assert (record["totals"]["cost"], record["totals"]["usage"]["output_tokens"]) == (1, 50)
    assert [call["received"]["content"] for call in record["inner_calls"]] == ["hello"]
    assert replay(tmp_path)[0].ok


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", PATHS)
def test_bytes_pass_unchanged_both_ways(tmp_path, wire, stream):
    body = {"model": "m", "stream": stream, "stream_options": {"include_usage": True}, "x": "将"}
    data, sent = json.dumps(body, indent=3, ensure_ascii=False).encode(), []

    def respond(request):
        response = FORMATS[wire]().answer(request, "将军")
        sent.extend(response.chunks)
        response.chunks = sent
        return response

    with serve(respond) as server:
        _, got = run(tmp_path, server, lambda e: post(e, data, PATHS[wire]), wire)
    assert got == [(200, b"".join(sent))]
    [request] = server.requests
    assert (request.body, int(request.headers["Content-Length"])) == (body, len(data))


def test_a_server_that_refuses_to_be_asked_for_usage_is_sent_the_request_as_it_came(tmp_path):
    def respond(request):
        if "stream_options" in request.body:
            return FORMATS["openai"]().error(400, "unknown field stream_options")
        return answering()(request)

    with serve(respond) as server:
        _, got = run(tmp_path, server, lambda e: by_sdk("openai", True, e))
    assert got == ["hello"]
    assert records_in(tmp_path)[0]["totals"]["without_cost"] == 1


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_call_whose_client_hangs_up_is_paid_once_and_counted(tmp_path, asks_again):
    has_hung_up = threading.Event()

    def use(endpoint):
        connection = send(endpoint, {"stream": True})
        wait_until(lambda: server.requests)
        connection.close()
        time.sleep(0.2)
        threading.Timer(0.2, has_hung_up.set).start()
        return asks_again and post(endpoint, {"stream": True})[0]

    with serve(lambda request: has_hung_up.wait(30) and answering()(request)) as server:
        _, got = run(tmp_path, server, use)
    [record] = records_in(tmp_path)
    assert (got, len(server.requests)) == ([asks_again and 200], 1)
    assert (record["totals"]["cost"], record["totals"]["replies"]) == (1, 1)
    assert record["inner_calls"][0].get("reply") == (0 if asks_again else None)
    assert replay(tmp_path)[0].ok


def test_a_broken_stream_is_retried_unseen_and_its_cost_is_kept(tmp_path):
    def respond(request):
        chat = FORMATS["openai"]()
        if request.number:
            return chat.answer(request, "whole")
        return as_stream(chat.encode(chat.unfinished(request, "half")), breaks=True)

    with serve(respond) as server:
        _, got = run(tmp_path, server, lambda e: by_sdk("openai", True, e))
    [failed] = records_in(tmp_path)[0]["failed_calls"]
    assert got == ["whole"]
    assert (failed["model"], failed["uses"]) == ("client", "main")
    assert failed["received"]["estimated_cost"] > 0


@pytest.mark.parametrize("status", [200, 400])
def test_the_real_key_is_hidden_where_a_server_echoes_it(tmp_path, status):
    def respond(request):
        said = f"you sent {request.headers['Authorization']}"
        if status == 200:
            return answering(text=said)(request)
        return as_json({"error": {"message": said, "code": "odd"}}, status, x_echo=said)

    def use(endpoint):
        response = send(endpoint, {}).getresponse()
        return response.status, f"{endpoint.api_key}{response.headers}{response.read()}"

    with serve(respond) as server:
        _, [(answered, seen)] = run(tmp_path, server, use)
    assert (answered, "you sent" in seen, KEY in seen) == (status, True, False)
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_no_request_for_another_model_or_price_reaches_the_server(tmp_path):
    refused = [
        *({"model": "dear"}, {"model": None}, {"Model": "dear"}, {"models": ["dear"]}),
        *({"service_tier": "priority"}, {"background": True}, {"tools": [{"type": "web_search"}]}),
        *(b'{"model": "dear", "model": "m"}', b"[]", b"{", b"\xff", b"[" * 100_000),
    ]

    def use(endpoint):
        statuses = [post(endpoint, body)[0] for body in refused]
        statuses += [post(endpoint, {}, "/v1/embeddings")[0], post(endpoint, {}, key="guess")[0]]
        allowed = {"speed": "fast", "service_tier": "flex", "tools": [{"type": "function"}]}
        return [*statuses, post(endpoint, allowed)[0]]

    with serve(answering()) as server:
        _, got = run(tmp_path, server, use, used={"extra_body": {"speed": "fast"}})
    assert got == [[*[400] * len(refused), 404, 401, 200]]
    assert len(server.requests) == 1


def test_a_token_ends_with_its_trial(tmp_path):
    endpoints = []

    def use(endpoint):
        endpoints.append(endpoint)
        return post(endpoints[0], {})[0]

    with serve(answering()) as server:
        assert run(tmp_path, server, use, trials=2, workers=1)[1] == [200, 401]


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 50}])
def test_the_cap_holds_however_fast_a_client_calls(tmp_path, limit):
    def use(endpoint):
        with ThreadPoolExecutor(40) as threads:
            return list(threads.map(lambda n: post(endpoint, {"seed": n, **limit}), range(40)))

    with serve(lambda request: time.sleep(0.02) or answering()(request)) as server:
        report, _ = run(tmp_path, server, use, max_cost=5.5)
    assert len(server.requests) == journals_in(tmp_path)[0].cost == 6
    assert "the cap of $5.50 is reached" in report.unscored[0].reason


def test_the_cap_sets_aside_what_a_request_allows(tmp_path):
    def respond(request):
        time.sleep(0.02)
        usage = {"prompt_tokens": 1, "completion_tokens": request.body["max_tokens"]}
        return as_json(FORMATS["openai"]().body(Said("hello")) | {"usage": usage})

    def use(endpoint):
        post(endpoint, {"max_tokens": 1})
        with ThreadPoolExecutor(10) as threads:
            list(threads.map(lambda _: post(endpoint, {"max_tokens": 1000}), range(10)))

    with serve(respond) as server:
        run(tmp_path, server, use, used={"price": {"input": 0, "output": 10_000}}, max_cost=25)
    assert len(server.requests) == 1 + 3  # At $10 each.


def test_a_client_that_gives_up_on_a_failing_server_is_not_scored(tmp_path):
    with serve(lambda request: FORMATS["openai"]().error(500)) as server:
        report, _ = run(
            tmp_path, server, lambda e: post(e, {}), api_attempts=2, max_extra_attempts=0
        )
    assert [trial.cause for trial in report.unscored] == [Stop.SERVER_FAILURE]
    assert (len(server.requests), records_in(tmp_path)) == (2, [])


@pytest.mark.parametrize("is_failing", [True, False])
def test_a_client_that_stops_waiting_loses_only_if_its_server_was_sound(tmp_path, is_failing):
    has_hung_up = threading.Event()

    def respond(request):
        if is_failing and not request.number:
            return FORMATS["openai"]().error(500)
        return has_hung_up.wait(30) and answering()(request)

    def use(endpoint):
        connection = send(endpoint, {})
        wait_until(lambda: len(server.requests) > is_failing)
        connection.close()
        time.sleep(0.2)
        threading.Timer(0.2, has_hung_up.set).start()

    with serve(respond) as server:
        report, _ = run(tmp_path, server, use, max_extra_attempts=0)
    assert [trial.cause for trial in report.unscored] == [Stop.SERVER_FAILURE] * is_failing
