"""A model is never blamed for its server, and a server never excuses its model."""

import json
import random

import pytest

from agentarena import UserError, replay, run_suite
from agentarena.agents.http.draft import Draft
from agentarena.agents.http.tool_calls import add_piece, whole_calls
from tests.agents.server import as_json, as_stream
from tests.agents.strict_apis import Calls
from tests.agents.test_tool_calls import FIRST, RESIGNS, run, strict
from tests.support.chat_server import completion
from tests.support.running import quick_config, records_in

A, B = '{"move": "a1a8"}', '{"move": "a1a7"}'


def piece(arguments=None, name=None, index=0, id=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


def opening(arguments="", name="move", index=0, id="c1"):
    return piece(arguments, name, index, id)


def assembled(pieces, is_whole=False):
    draft = Draft(takes_calls=True)
    for each in pieces:
        add_piece(each, draft, is_whole=is_whole)
    calls = (c for b in draft.calls for c in whole_calls(b, "id", "arguments", "arguments"))
    return [(call.name, call.read_arguments() or call.arguments) for call in calls]


def split_at_random(text, chooser):
    cuts = sorted(chooser.sample(range(1, len(text)), chooser.randint(0, 5)))
    return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def quirky_stream(arguments, chooser):
    """Return one call's pieces, with a random mixture of the faults that servers have."""
    texts = split_at_random(arguments, chooser)
    texts = chooser.choice(
        [
            texts,
            [*texts, arguments],
            [*texts, arguments.replace(" ", "")],
            [*texts[:-1], arguments],
            [*texts, *split_at_random(arguments, chooser)],
            [*texts, arguments[-2:]],
            [*texts, "{}"],
            ["".join(texts[: n + 1]) for n in range(len(texts))],
        ]
    )
    index = chooser.choice([lambda n: 0, lambda n: None, lambda n: 1, lambda n: n + 1])
    again = chooser.choice([{}, {"name": ""}, {"id": "c1"}, {"id": "c1", "name": "move"}, None])
    rest = [piece(t, index=index(n), **again or {"id": f"x{n}"}) for n, t in enumerate(texts)]
    return [opening(chooser.choice(["", None, "{}", {}])), *rest]


def test_a_call_survives_any_mixture_of_faults_in_its_stream():
    for seed in range(2000):
        pieces = quirky_stream(A, random.Random(seed))
        assert assembled(pieces) == [("move", json.loads(A))], pieces


@pytest.mark.parametrize(
    "pieces",
    [
        [opening(), piece(A), piece(B)],
        [opening(A[:5]), piece(A[5:] + "\n" + B[:5]), piece(B[5:])],
        [opening(A), opening(B, id="c2")],
        [opening(A), opening(B)],
        [opening(A, index=None, id=None), opening(B, index=None, id=None)],
        [opening(A), opening(id="c2"), piece(B, index=1)],
        [
            opening(),
            opening(index=1, id="c2"),
            piece(B[:5], index=1),
            piece(A),
            piece(B[5:], index=1),
        ],
    ],
)
def test_two_calls_stay_two_and_in_order(pieces):
    assert assembled(pieces) == [("move", json.loads(each)) for each in (A, B)]


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(A), piece(name="move")],
        [opening(name="mo"), piece(name="ve"), piece(A)],
        [opening(), piece(A[:5], "move", id="c2"), piece(A[5:], "move", id="c3")],
        [opening(json.loads(A))],
    ],
)
def test_a_name_may_come_late_in_pieces_or_again(pieces):
    assert assembled(pieces) == [("move", json.loads(A))]


def test_a_gateway_that_has_joined_the_pieces_is_read_alike():
    assert assembled([opening("{}" + A + A)], is_whole=True) == [("move", json.loads(A))]


@pytest.mark.parametrize("broken", ['{"move": a1a8}', A[:-1], f"{A} it mates", f"[{A}]", "{}"])
def test_arguments_that_the_model_broke_stay_as_it_wrote_them(broken):
    assert assembled([opening(), *map(piece, broken)]) == [("move", broken)]


def test_a_long_stream_of_arguments_is_joined_in_one_pass():
    assert len(assembled([opening("x"), *[piece("{ ")] * 30_000])[0][1]) == 60_000


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic"])
def test_calls_that_are_run_together_are_parted_on_every_api(bench_for, provider):
    bench = bench_for(provider, True)
    both = "{}" + json.dumps({"move": FIRST}) + json.dumps({"move": "a0a1"}) + " "
    api = strict(bench, Calls([("move", both)]))
    assert (run(bench).finished, api.refusals) == (True, [])
    assert (bench.record()["moves"][0], len(bench.replies()[0]["tool_calls"])) == (FIRST, 2)


def says(bench, *calls, end="tool_calls", **message):
    """Return a response of Chat Completions, streamed if it is asked to be."""
    listed = [
        {"index": n, "id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (id, name, arguments) in enumerate(calls)
    ]
    message = {"content": None, "tool_calls": listed, **message}

    def respond(request):
        if not request.body.get("stream"):
            body = completion(None, end)
            body["choices"][0]["message"] |= message
            return as_json(body)
        deltas = [{"delta": {key: value}} for key, value in message.items()]
        events = [{"choices": [each]} for each in (*deltas, {"finish_reason": end})]
        return as_stream(bench.format.encode(events))

    return respond


LOOKS, GIVES_UP = ("c1", "history", {}), ("c9", "resign", {})


def sent_replies(request):
    return [turn for turn in request.body["messages"] if turn["role"] == "assistant"]


@pytest.mark.parametrize(
    ("name", "edition", "is_played"),
    [
        ("move<|channel|>commentary", 3, True),
        ("functions.move<|channel|>analysis<|constrain|>json", 3, True),
        ("assistant<|channel|>commentary to=functions.move", 3, True),
        ("movecommentary", 3, True),
        ("functions.move:0", 3, True),
        ("move<|channel|>commentary", 2, False),
        ("remove<|channel|>commentary", 3, False),
        ("move_piece", 3, False),
    ],
)
def test_a_name_is_read_without_its_chat_format(bench_for, name, edition, is_played):
    bench = bench_for("openai", False)
    bench.script(says(bench, ("c1", name, {"move": FIRST})), says(bench, GIVES_UP))
    assert run(bench, {"edition": edition}).finished
    [call] = sent_replies(bench.requests[-1])[0]["tool_calls"]
    assert (FIRST in bench.record()["moves"], call["function"]["name"] == "move") == (
        is_played,
    ) * 2
    assert replay(bench.folder)[0].ok


def test_kimis_ids_keep_their_form(bench_for):
    bench = bench_for("openai", False)
    bench.script(*[says(bench, ("functions.history:0", "history", {}))] * 3, says(bench, GIVES_UP))
    assert run(bench).finished
    ids = [turn["tool_calls"][0]["id"] for turn in sent_replies(bench.requests[-1])]
    assert ids == [f"functions.history:{n}" for n in range(3)]
    assert replay(bench.folder)[0].ok


@pytest.mark.parametrize("text", [None, "I will move the rook."])
@pytest.mark.parametrize("calls", [(), (("c1", "", {"move": FIRST}),)], ids=["none", "nameless"])
def test_a_call_that_the_server_lost_is_retried_and_not_scored(chat, text, calls):
    chat.script(says(chat, *calls, content=text), says(chat, GIVES_UP))
    assert run(chat).finished
    assert (len(chat.replies()), len(chat.requests)) == (1, 2)


def test_anthropic_too_may_lose_a_call(bench_for):
    bench = bench_for("anthropic")
    lost = bench.changed(
        lambda part: part | {"stop_reason": "tool_use"} if part.get("stop_reason") else part
    )
    bench.script(*[lost] * 99)
    assert (run(bench).finished, bench.records()) == (False, [])


@pytest.mark.parametrize(
    ("said", "written"),
    [
        (
            "error parsing tool call: raw='no support {\"a\":b}', err=invalid character",
            'no support {"a":b}',
        ),
        ("XML syntax error on line 8: element <function> closed by </parameter>", ""),
        ("expected element type <function> but have <parameter>", ""),
        ("failed to parse JSON: unexpected end of JSON input", ""),
        ("Failed to parse input at pos 18: <tool_call>context size", "<tool_call>context size"),
        ("The model produced output that does not match the expected peg-native format", ""),
        ("litellm.InternalServerError: Failed to parse tool call arguments as JSON: [json]", ""),
    ],
)
def test_a_call_that_the_server_cannot_parse_is_the_models_reply(bench_for, said, written):
    bench = bench_for("openai")
    partial = {"choices": [{"delta": {"tool_calls": [opening('{"mo')]}}]}
    in_stream = as_stream(bench.format.encode([partial, bench.format.error_body(500, said)]))
    bench.script(bench.format.error(500, said), in_stream, says(bench, GIVES_UP))
    assert run(bench).finished
    assert [reply["content"] for reply in bench.replies()] == [written, written, ""]
    assert [event["type"] for event in bench.record()["events"][1:3]] == ["no_command"] * 2


@pytest.mark.parametrize(
    "said",
    [
        "EOF",
        "llama runner process has terminated",
        "failed to parse grammar",
        "proxy: Failed to parse JSON: <html>",
    ],
)
def test_any_other_500_is_the_servers(bench_for, said):
    bench = bench_for("openai")
    bench.script(bench.format.error(500, said), says(bench, GIVES_UP))
    assert (run(bench).finished, len(bench.replies())) == (True, 1)


def test_ollama_is_not_streamed_with_tools_since_its_streams_hide_such_errors(bench_for):
    bench = bench_for("openai")
    chunk = {"system_fingerprint": "fp_ollama", "choices": [{"delta": {"reasoning": "So"}}]}
    unparsed = bench.format.error(500, "error parsing tool call: raw='{', err=EOF")
    bench.script(as_stream(bench.format.encode([chunk])), unparsed, says(bench, GIVES_UP))
    assert run(bench).finished
    assert [bool(request.body.get("stream")) for request in bench.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("message", "is_warned"),
    [
        ({"reasoning": "It mates.\n<tool_call>\n<function=move>"}, True),
        ({"reasoning_content": "<|tool_call_begin|>functions.move:0"}, True),
        ({"content": '[TOOL_CALLS]move{"move": "a1a8"}'}, True),
        ({"content": "I need no tool call."}, False),
    ],
)
def test_a_call_that_is_left_in_the_text_brings_advice_at_once(
    bench_for, caplog, message, is_warned
):
    bench = bench_for("openai")
    bench.script(says(bench, end="stop", **message), says(bench, GIVES_UP))
    assert run(bench).finished
    assert ("--tool-call-parser" in caplog.text) == is_warned


THOUGHT = [{"type": "thinking", "thinking": [{"type": "text", "text": "A plan"}]}]


@pytest.mark.parametrize(
    "message",
    [
        {"reasoning_content": "A plan"},
        {"reasoning": "A plan"},
        {"reasoning": "A plan", "reasoning_content": "A plan"},
        {"content": "<think>\nA plan\n</think>\n\nA look"},
        {"content": THOUGHT},
    ],
    ids=["reasoning_content", "reasoning", "both", "tags", "parts"],
)
def test_reasoning_goes_back_unasked_as_it_came(bench_for, message):
    bench = bench_for("openai", len(message) == 1)
    bench.script(says(bench, LOOKS, **message), bench.format.error(400), says(bench, GIVES_UP))
    assert (run(bench).finished, run(bench).finished) == (False, True)
    for request in bench.requests[1:]:
        [turn] = sent_replies(request)
        assert (
            turn == {"role": "assistant", "content": "", "tool_calls": turn["tool_calls"]} | message
        )
    assert [reply.get("reasoning_sent_back") for reply in bench.replies()] == [None, True]
    assert replay(bench.folder)[0].ok


def test_in_edition_2_it_does_not_and_the_record_says_so(chat):
    chat.script(says(chat, LOOKS, reasoning_content="A plan"), says(chat, GIVES_UP))
    assert run(chat, {"edition": 2}).finished
    assert "A plan" not in json.dumps(chat.requests[-1].body)
    assert chat.replies()[-1]["reasoning_sent_back"] is False


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("reasoning", "'messages.2': property 'reasoning' is unsupported"),
        ("reasoning_content", "this must be satisfied: 'reasoning_content' is unsupported"),
        ("reasoning_content", "Please remove the reasoning_content from your message"),
    ],
)
def test_a_server_that_refuses_reasoning_is_sent_none(bench_for, caplog, key, said):
    bench = bench_for("openai")

    def respond(request):
        if any(key in turn for turn in sent_replies(request)):
            return bench.format.error(400, said)
        return says(bench, GIVES_UP if sent_replies(request)[1:] else LOOKS, **{key: "A plan"})(
            request
        )

    bench.on_request(respond)
    assert run(bench).finished
    assert [reply.get("reasoning_sent_back") for reply in bench.replies()] == [None, False, False]
    assert caplog.text.count("refuses earlier reasoning") == 1


@pytest.mark.parametrize("is_refused", [False, True])
@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic"])
def test_half_an_emoji_in_signed_reasoning_blocks_no_trial(bench_for, provider, is_refused):
    bench = bench_for(provider, False)
    api = strict(bench)

    def respond(request):
        if is_refused and "\ud83d" in json.dumps(request.body, ensure_ascii=False):
            return bench.format.error(400, "The body is not valid JSON: no low surrogate in string")
        calls = [(f"c{request.number}", "resign" if request.number else "history", "{}")]
        body = json.dumps(api.reply(request.body, RESIGNS, calls))
        return as_json(json.loads(body.replace("I think", "I think \\ud83d")))

    bench.on_request(respond)
    assert run(bench).finished
    is_sent = "I think \ud83d" in json.dumps(bench.requests[-1].body, ensure_ascii=False)
    assert is_sent == bench.replies()[-1]["reasoning_sent_back"] == (not is_refused)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "Unexpected role 'user' after role 'tool'"),
        (500, "Jinja Exception: conversation roles must alternate user and assistant roles"),
    ],
)
def test_an_image_reaches_a_server_that_takes_no_user_after_a_result(bench_for, status, said):
    bench = bench_for("openai")

    def respond(request):
        roles = " ".join(turn["role"] for turn in request.body["messages"])
        if "tool user" in roles:
            return bench.format.error(status, said)
        return says(bench, GIVES_UP if "tool" in roles else ("c1", "view_board", {}))(request)

    bench.on_request(respond)
    assert run(bench, {"observation.board": "image"}).finished
    assert json.dumps(bench.requests[-1].body).count("image/png") == 2


@pytest.mark.parametrize(
    "said",
    [
        "At most 1 image(s) may be provided in one request.",
        "Too many images provided. This model supports up to 5 images",
    ],
)
def test_a_limit_on_images_stops_the_run_with_the_key_to_set(bench_for, said):
    bench = bench_for("openai")
    bench.script(says(bench, ("c1", "view_board", {})), bench.format.error(400, said))
    with pytest.raises(UserError, match=r"set observation\.images"):
        run(bench, {"observation.board": "image"})


@pytest.mark.parametrize("provider", ["openai", "azure"])
def test_a_model_that_takes_tools_only_in_responses_is_sent_there(bench_for, provider):
    bench = bench_for(provider)
    said = (
        "Function tools with reasoning_effort are not supported for gpt-5.5 in /v1/chat/"
        "completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    )
    bench.script(bench.format.error(400, said))
    with pytest.raises(UserError, match="set provider: openai-responses; on Azure"):
        run(bench, reasoning_effort="high")
    assert len(bench.requests) == 1


@pytest.mark.parametrize(("edition", "stored"), [(2, None), (3, 3)])
def test_a_folder_remembers_images_where_they_differ_from_its_edition(tmp_path, edition, stored):
    keys = {"model": "random", "edition": edition, "observation": {"board": "image", "images": 3}}
    run_suite(quick_config(tmp_path, keys))
    assert records_in(tmp_path)[0]["settings"]["observation"].get("images") == stored
