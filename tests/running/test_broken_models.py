"""A run stops when its replies are not those of the model that it is meant to measure."""

import shlex
from itertools import count

import pytest

from agentarena import UserError, run_suite, score
from agentarena.core.messages import Message
from agentarena.running.calls.served_models import ModelChangedError, ServedModels
from tests.running.paid import journals_in, paid_config, saved_as, three_calls
from tests.support.chat_server import chat_server, completion
from tests.support.running import arena, fenced, records_in

EMPTY = 200, completion(None, "length")


def advised(done, words):
    return shlex.split(done.stderr.partition(f"{words}, run: arena ")[2].splitlines()[0])


@pytest.mark.parametrize("way", ["To start anew with more", "To go on regardless"])
def test_empty_replies_stop_the_run_unscored_and_the_advice_works(tmp_path, way):
    def respond(request):
        return fenced("resign") if request["max_tokens"] > 100 else EMPTY

    runs = tmp_path / "runs"
    with chat_server(respond) as server:
        config = paid_config(server, runs, cases=10, each={"max_tokens": 100}, workers=1)
        stopped = arena("run", "-c", saved_as(config, tmp_path / "run.yaml"))
        assert (stopped.returncode, len(server.requests), records_in(runs)) == (1, 20, [])
        assert not run_suite(config).finished
        assert (len(server.requests), records_in(runs)) == (21, [])
        assert arena(*advised(stopped, way)).returncode == 0
    [row] = score(runs).rows
    if "anew" in way:
        assert row.endings == {"resignation": 10}
    else:
        assert (row.endings, row.cost) == ({"forfeit_no_command": 10}, len(server.requests))


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: fenced("resign") if n % 30 == 0 else EMPTY,
        lambda n: (200, completion("and so on, and", "length")),
    ],
    ids=["seldom-answers", "rambles"],
)
def test_a_weak_model_is_not_stopped(tmp_path, answer):
    numbers = count()
    with chat_server(lambda request: answer(next(numbers))) as server:
        assert run_suite(paid_config(server, tmp_path, cases=12, workers=1)).finished
    assert len(server.requests) > 30


def test_a_model_that_breaks_later_is_stopped_and_the_others_go_on(tmp_path):
    def respond(request):
        is_broken = request["model"] == "a" and any(tmp_path.glob("a/*/*.json"))
        return EMPTY if is_broken else fenced("resign")

    with chat_server(respond) as server:
        config = paid_config(server, tmp_path, "ab", cases=6, workers=1, max_empty_replies=2)
        report = run_suite(config)
    assert {(trial.model, trial.cause) for trial in report.unscored} == {("a", "empty_replies")}
    assert {row.model: row.n_trials for row in score(tmp_path).rows} == {"a": 1, "b": 6}


@pytest.mark.parametrize("before", ["this run", "a journal", "a record"])
def test_another_checkpoint_stops_the_run_and_its_reply_is_kept(tmp_path, before):
    first = 3 if before == "a record" else 1

    def respond(request):
        step = 200 if len(server.requests) == first + 1 else 100
        return 200, completion(three_calls(request), model=f"checkpoint-{step}")

    with chat_server(respond) as server:
        if before != "this run":
            run_suite(paid_config(server, tmp_path, workers=1, max_cost=first))
        config = paid_config(server, tmp_path, workers=1)
        with pytest.raises(UserError, match="now reports checkpoint-200, and not checkpoint-100"):
            run_suite(config)
        [kept] = [call.received for each in journals_in(tmp_path) for call in each.failed_calls]
        assert (kept.served_model, len(server.requests)) == ("checkpoint-200", first + 1)
        assert run_suite(config).finished
    [row] = score(tmp_path).rows
    assert (row.served_by, row.failed_calls_cost) == (("checkpoint-100",), 1)


@pytest.mark.parametrize(
    ("first", "then", "is_same"),
    [
        (("meta/llama-3.3-70b", "North"), ("Llama-v3p3-70B-Turbo", "South"), True),
        (("Qwen/Qwen3-8B", None), ("qwen3:8b", None), True),
        (("gpt-4o", None), ("azure/gpt-4o-2024-11-20", None), True),
        (("claude-opus-4-7", None), ("us.anthropic.claude-opus-4-7-v1:0", None), True),
        (("blue", None), ("green", None), True),
        (("gpt-4o-2024-08-06", None), ("gpt-4o-2024-11-20", None), False),
        (("checkpoint-100", "North"), ("checkpoint-1000", "North"), False),
        (("/runs/a/final", None), ("/runs/b/final", None), False),
        (("qwen3-8b", None), ("qwen3-8b-sft", None), False),
    ],
)
def test_other_spellings_of_one_model_are_not_a_change(tmp_path, first, then, is_same):
    served = ServedModels(["blue", "green"])
    changes = []
    for model, provider in (first, then):
        reply = Message("assistant", "", served_model=model, served_provider=provider)
        try:
            served.check(tmp_path, "m", reply)
        except ModelChangedError:
            changes.append(model)
    assert changes == ([] if is_same else [then[0]])
