"""Tool calls and images on each API's wire, against servers that enforce its rules."""

import json

import pytest

from agentarena import UserError, replay, run_suite
from agentarena.core.messages import Message
from tests.agents.formats import Said
from tests.agents.server import as_json, as_stream
from tests.agents.strict_apis import STRICT_APIS, Calls
from tests.support.chat_server import completion
from tests.support.running import MATE_IN_TWO, MATE_IN_TWO_LINE, arena, quick_config

FIRST, _, MATING = MATE_IN_TWO_LINE
IMAGE_ALONE = {"board": "image", "fen": False, "legal_moves": "none"}
RESIGNS = Calls([("resign", {})])
UNTIDY_WIN = [
    Calls([("view_board", {}), ("resign", {})], "Let me look."),
    Calls(text=f"```bash\nmove {FIRST}\n```"),
    Calls([("move", '{"move": "g5')]),
    Calls([("functions.fly<|channel|>", {})], thinks=False),
    Calls([("simulate", {"moves": [FIRST]})], thinks=False),
    Calls([("move", {"move": FIRST.upper(), "why": "将军"})]),
    Calls([("move", {"move": MATING}), ("history", "")]),
]
TOLD = [
    *("board_shown", "no_command", "move_refused", "unknown_command", "simulated"),
    *("moved", "opponent_moved", "moved", "game_over"),
]


def strict(bench, *replies):
    left = list(replies)
    api = STRICT_APIS[bench.provider](bench.provider, lambda _: left.pop(0) if left else RESIGNS)
    bench.server.respond = api
    return api


def run(bench, keys=None, **model):
    own = {"protocol": "tools", "model": bench.model(**model), "cases.ids": MATE_IN_TWO}
    return run_suite(quick_config(bench.folder, own | (keys or {})))


def test_an_untidy_game_keeps_every_rule_of_the_api(bench):
    api = strict(bench, *UNTIDY_WIN)
    assert (run(bench, {"observation": IMAGE_ALONE}).passes, api.refusals) == (
        1,
        [],
    )
    record = bench.record()
    assert [event["type"] for event in record["events"][1:]] == TOLD
    assert api.offered == ["move", "simulate", "view_board", "history", "resign"]
    calls = [call for reply in bench.replies() for call in reply.get("tool_calls", ())]
    results = [message for message in record["messages"] if message["role"] == "tool"]
    assert [call["id"] for call in calls] == [result["call_id"] for result in results]
    assert "was not run" in results[1]["content"]
    assert [reply.get("reasoning") for reply in bench.replies()[2:4]] == ["I think", None]
    if bench.streams or bench.provider != "anthropic":
        assert calls[2]["arguments"] == '{"move": "g5'
    # The start and its view are alike; then come a simulation and two moves.
    assert [len(sent) for sent in api.images] == [1, 2, 2, 2, 2, 3, 5]
    assert [len(set(api.images[at])) for at in (1, 5, 6)] == [1, 2, 3]
    assert [(each.ok, each.notes) for each in replay(bench.folder)] == [(True, ())]


def test_signed_reasoning_survives_a_resume(bench):
    api = strict(bench, *UNTIDY_WIN[:3], bench.format.error(400, "not now"), *UNTIDY_WIN[3:])
    assert not run(bench).finished
    assert '"opaque"' in bench.journals()[0].read_text("utf-8")
    assert (run(bench).passes, api.refusals, len(bench.requests)) == (1, [], len(UNTIDY_WIN) + 1)


def test_the_servers_do_refuse_a_history_that_lacks_it(plain, monkeypatch):
    monkeypatch.setattr(Message, "opaque_for", lambda *_: None)
    api = strict(plain, *UNTIDY_WIN)
    assert (run(plain).finished, len(api.refusals)) == (False, 1)


@pytest.mark.parametrize("protocol", ["repl", "tags"])
def test_images_go_with_text_protocols_and_unasked_calls_are_ignored(plain, protocol):
    said = "```\nhistory\n```<uci_move>a0a0</uci_move>"
    api = strict(plain, *[Calls([("resign", {})], said)] * 9)
    assert run(plain, {"protocol": protocol, "observation.board": "image"}).finished
    assert (api.refusals, api.offered, {len(sent) for sent in api.images}) == ([], [], {1})
    assert not any("tool_calls" in reply or "opaque" in reply for reply in plain.replies())


def test_reasoning_that_is_bound_to_a_dropped_image_is_left_out(bench_for, caplog):
    bench = bench_for("anthropic")
    api = strict(bench, *UNTIDY_WIN)
    api.binds_thinking = True
    assert run(bench, {"observation": {"board": "image", "images": 2}}).passes == 1
    assert (len(api.refusals), caplog.text.count("raise observation.images")) == (1, 1)
    assert "signature" in json.dumps(bench.requests[4].body)


def test_a_server_that_wants_reasoning_in_every_reply_is_sent_it(chat):
    api = strict(chat, *UNTIDY_WIN)
    api.wants_reasoning = True
    assert (run(chat).passes, len(api.refusals)) == (1, 1)


def calling(*calls, end="tool_calls"):
    body = completion(None, end)
    body["choices"][0]["message"]["tool_calls"] = list(calls)
    return as_json(body)


def test_calls_with_no_id_or_the_same_id_each_get_their_own(bench_for):
    bench, look = bench_for("openai"), {"function": {"name": "history", "arguments": {}}}
    same = look | {"id": "call_0"}
    api = strict(bench, calling(look, look), calling(same), calling(same, end="stop"))
    assert (run(bench).finished, api.refusals) == (True, [])
    ids = [call["id"] for reply in bench.replies() for call in reply["tool_calls"]]
    assert (len(set(ids)), ids[2]) == (5, "call_0")
    assert replay(bench.folder)[0].ok


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_whole_calls_in_a_stream_are_not_run_together(bench_for, index):
    bench = bench_for("openai", True)
    calls = [{"function": {"name": name, "arguments": "{}"}} for name in ("history", "resign")]
    events = [{"choices": [{"delta": {"tool_calls": [call | index]}}]} for call in calls]
    events.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    strict(bench, as_stream(bench.format.encode(events)))
    run(bench)
    assert [call["name"] for call in bench.replies()[0]["tool_calls"]] == ["history", "resign"]


def test_a_call_that_the_server_could_not_read_is_the_models(bench_for):
    bench = bench_for("openai")
    error = {"message": "Failed", "code": "tool_use_failed", "failed_generation": "<function=mo"}
    gemini = calling(end="function_call_filter: MALFORMED_FUNCTION_CALL")
    strict(bench, as_json({"error": error}, 400), gemini)
    assert run(bench).finished
    assert [reply["content"] for reply in bench.replies()] == ["<function=mo", "", ""]
    assert [event["type"] for event in bench.record()["events"][1:3]] == ["no_command"] * 2


@pytest.mark.parametrize(
    ("status", "said", "lacks"),
    [
        (400, "registry.ollama.ai/library/gemma:2b does not support tools", "tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set', "tools"),
        (500, "tools param requires --jinja flag", "tools"),
        (404, "No endpoints found that support tool use.", "tools"),
        (404, "No endpoints found that support image input", "images"),
        (400, "m is not a multimodal model", "images"),
        (500, "image input is not supported - hint: you may need to provide the mmproj", "images"),
        (422, "unknown variant `image_url`, expected `text`", "images"),
    ],
)
def test_a_server_that_takes_no_tools_or_images_gets_one_message(bench_for, status, said, lacks):
    bench = bench_for("openai")
    bench.on_request(lambda _: bench.format.error(status, said))
    with pytest.raises(UserError, match=f"takes no {lacks}"):
        run(bench, {"observation.board": "image", "cases": {"limit": 4}})
    assert len(bench.requests) == 1


def test_such_words_from_a_server_that_has_answered_stop_only_that_trial(bench_for):
    bench = bench_for("openai")
    strict(bench, UNTIDY_WIN[0], bench.format.error(400, "unknown tool in message 2"))
    report = run(bench, {"cases": {"limit": 2}, "run.workers": 1})
    assert (len(report.unscored), len(bench.records())) == (1, 1)


def test_a_server_that_ignores_tools_is_warned_of(bench_for):
    bench = bench_for("openai")
    bench.on_request(lambda _: Said('<tool_call>{"name": "resign"}</tool_call>'))
    done = bench.command("--protocol", "tools", "--limit", 1, "--trials", 1)
    assert "replies held no command" in done.stderr


def test_show_prints_the_calls_and_writes_the_images_that_were_sent(bench_for, tmp_path):
    bench = bench_for("openai")
    api = strict(bench, *UNTIDY_WIN)
    run(bench, {"observation.board": "image"})
    [record] = bench.folder.rglob("*.json")
    assert f'move({{"move": "{MATING}"}})' in arena("show", record, "--images", tmp_path).stdout
    written = [path.read_bytes() for path in sorted(tmp_path.glob("*.png"))]
    assert (len(written), written[:4]) == (5, api.images[-1])
