"""Python agents that take a `trial`, and the example scaffolds."""

import asyncio
import json
import os
import signal
import sys
import threading
from contextlib import suppress

import pytest

from agentarena import (
    Completion,
    UserError,
    load_config,
    play_trial,
    replay,
    run_suite,
    score,
    table,
)
from agentarena.agents.base import ForfeitError, RejectedCallError
from agentarena.agents.python import PythonProvider
from agentarena.core.results import Reason
from agentarena.storage.journal import Stop
from tests.cli.in_process import arena
from tests.running.paid import A_DOLLAR, DOWN, TOO_LONG, journals_in, saved_as, three_calls
from tests.support.chat_server import chat_server, completion
from tests.support.forked import fork_arena
from tests.support.needs import ROOT
from tests.support.running import MATE_IN_TWO, Scripted, fenced, quick_config, records_in
from tests.support.seeing import Sees

RESIGN = fenced("resign")
ONCE = {"run.api_attempts": 1, "run.max_extra_attempts": 0, "run.max_wait_s": 0}


@pytest.fixture(autouse=True)
def _in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)


def used(server, **keys):
    return {"name": "m", "base_url": server.url, "price": A_DOLLAR} | keys


def config_for(folder, server, keys=None, **main):
    model = {"name": "s", "uses": {"main": used(server, **main)}}
    return quick_config(folder, {"model": model, **(keys or {})})


def agent_of(complete):
    return type("Scaffold", (), {"name": "s", "complete": staticmethod(complete)})()


def asked(text):
    return [{"role": "user", "content": text}]


def numbered():
    numbers = iter(range(1000))
    return lambda request: str(next(numbers))


def twice(messages, trial):
    trial.call(asked("first"))
    return trial.call(messages)


def test_a_reply_costs_what_its_calls_cost_once_in_every_output(tmp_path):
    with chat_server(three_calls) as server:
        run_suite(config_for(tmp_path, server), agent=agent_of(twice))
    [row], [record], [path] = score(tmp_path).rows, records_in(tmp_path), tmp_path.rglob("*.json")
    assert (row.cost, row.output_tokens, len(server.requests)) == (6, 600, 6)
    assert (row.agent, row.fenced, row.standard, "Python agent" in row.notes) == (
        *("python", None, False, True),
    )
    assert (record["agent"], "model.provider" in record["departures"]) == ("python", True)
    lines = table(tmp_path, per="call")
    assert [line["cost"] for line in lines] == [2, 2, 2]
    inner = json.loads(lines[2]["inner_calls"])
    assert [(call["uses"], call["text"], call["cost"]) for call in inner] == [
        *(("main", fenced("think"), 1), ("main", RESIGN, 1)),
    ]
    headings = [line.split(" (")[0] for line in arena("show", path).stdout.split("\n")]
    assert [line for line in headings if "--- assistant" in line or "--- call" in line] == [
        *("--- assistant", "> --- call to main", "> --- call to main")
    ] * 3

    assert replay(record)[0].ok
    record["inner_calls"][0]["received"]["cost"] = 0.5
    assert "the cost of reply 1" in replay(record)[0].mismatch


def test_tokens_that_the_meter_did_not_see_make_the_cost_unknown(tmp_path):
    def complete(messages, trial):
        trial.call(messages)
        return Completion(RESIGN, usage={"input_tokens": 5000, "output_tokens": 500})

    with chat_server(three_calls) as server:
        run_suite(config_for(tmp_path, server), agent=agent_of(complete))
    assert score(tmp_path).rows[0].cost is None


def test_an_unpriced_model_has_no_cost_and_no_cap_until_it_is_priced(tmp_path):
    capped = {"run.max_cost": 6, "cases.limit": 2}
    with chat_server(three_calls) as server:
        for _ in range(2):
            run_suite(config_for(tmp_path, server, price=None), agent=agent_of(twice))
        with pytest.raises(UserError, match=r"price of s \(uses.main\)"):
            run_suite(config_for(tmp_path, server, capped, price=None), agent=agent_of(twice))
        assert not run_suite(config_for(tmp_path, server, capped), agent=agent_of(twice)).finished
    assert (score(tmp_path).rows[0].cost, len(server.requests)) == (6, 6)
    assert [line["cost"] for line in table(tmp_path, per="call")] == [2, 2, 2]


def test_id_seed_and_state_last_through_a_resume_and_a_failed_try_changes_none(tmp_path):
    seen, failures = [], [ConnectionError()]

    def complete(messages, trial):
        trial.state.setdefault("turns", []).append((len(messages),))
        if len(messages) == 4 and failures:
            raise failures.pop()
        seen.append((trial.id, trial.seed, trial.state))
        return three_calls({"messages": messages})

    config = quick_config(tmp_path, {"run.trials": 2, "run.workers": 1, **ONCE})
    assert not run_suite(config, agent=agent_of(complete)).finished
    assert run_suite(config, agent=agent_of(complete)).finished
    assert [len({each[part] for each in seen}) for part in (0, 1)] == [2, 2]
    assert seen[0][:2] == seen[-1][:2]
    assert seen[-1][2] == seen[3][2] == {"turns": [[2], [4], (6,)]}

    seen.clear()
    play_trial(MATE_IN_TWO, "sighted", agent_of(complete), "solver")
    assert seen[-1][2] == {"turns": [[2], [4], (6,)]}


class SlowBestOf:
    """Its reply names the answers that it got to three identical requests, and to a last one."""

    def __init__(self, repeats_itself):
        self.salt = "" if repeats_itself else os.urandom(8).hex()

    async def complete(self, messages, trial):
        drafts = await asyncio.gather(*(trial.acall(asked(f"go{self.salt}")) for _ in range(3)))
        last = await trial.acall(asked("last"))
        return f"{sorted(draft.text for draft in drafts)} {last.text}\n{RESIGN}"


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(
    ("repeats_itself", "said", "cost"),
    [(True, "['0', '1', '2'] 3", 4), (False, "['3', '4', '5'] 6", 7)],
)
def test_after_a_kill_no_call_is_paid_again_and_none_is_forgotten(
    tmp_path, repeats_itself, said, cost
):
    answer, running, log = numbered(), [], tmp_path / "log"

    def respond(request):
        if request["messages"] == asked("last") and running:
            os.kill(running.pop().pid, signal.SIGKILL)
            return DOWN
        return answer(request)

    keys = {"model.provider": "python", "model.model": f"{__name__}:SlowBestOf"}
    keys["model.options"] = {"repeats_itself": repeats_itself}
    with chat_server(respond) as server:
        config = config_for(runs := tmp_path / "runs", server, keys)
        path = saved_as(config, tmp_path / "run.yaml")
        running.append(process := fork_arena(["run", "-c", path], log, log))
        process.join()
        assert json.loads(arena("status", runs, "--format", "json").stdout)[0]["cost"] == 3
        assert arena("show", journals_in(runs)[0].path).stdout.count("> --- call to main") == 3
        assert run_suite(config).finished
    [record] = records_in(runs)
    assert record["messages"][2]["content"] == f"{said}\n{RESIGN}"
    assert record["totals"]["cost"] == len(server.requests) - 1 == cost


def test_a_journalled_answer_that_breaks_the_scaffold_is_not_given_to_it_for_ever(tmp_path):
    answers = iter(["not JSON", json.dumps(RESIGN)])
    agent = agent_of(lambda messages, trial: json.loads(trial.call(messages).text))
    with chat_server(lambda request: next(answers)) as server:
        assert not run_suite(config_for(tmp_path, server, ONCE), agent=agent).finished
        assert run_suite(config_for(tmp_path, server), agent=agent).finished
    assert score(tmp_path).rows[0].cost == 2


def swallows(messages, trial):
    try:
        return twice(messages, trial)
    except Exception:
        return RESIGN


def wraps(messages, trial):
    try:
        return twice(messages, trial)
    except Exception:
        raise KeyError("no answer") from None


async def insists(messages, trial):
    while True:
        try:
            await trial.acall(asked("first"))
            return await trial.acall(messages)
        except Exception:
            continue


@pytest.mark.parametrize("complete", [swallows, wraps, insists])
@pytest.mark.parametrize("trouble", ["server", "cap"])
def test_a_failing_server_or_the_cap_is_not_the_agents_loss_or_bug(tmp_path, complete, trouble):
    is_down = threading.Event()
    keys = ONCE | {"run.api_attempts": 2} | ({"run.max_cost": 1} if trouble == "cap" else {})

    def respond(request):
        return DOWN if is_down.is_set() and len(request["messages"]) > 1 else RESIGN

    with chat_server(respond) as server:
        is_down.set()
        [left] = run_suite(config_for(tmp_path, server, keys), agent=agent_of(complete)).unscored
        assert ("503" if trouble == "server" else "cap of $1") in left.reason
        assert len(server.requests) == (3 if trouble == "server" else 1)
        is_down.clear()
        assert run_suite(config_for(tmp_path, server), agent=agent_of(complete)).finished
    assert score(tmp_path).rows[0].cost == 2


def test_an_overflow_is_the_scaffolds_to_mend_and_otherwise_the_trials(tmp_path):
    with chat_server(lambda request: TOO_LONG if request["messages"][1:] else "short") as server:
        assert run_suite(config_for(tmp_path / "a", server), agent=agent_of(swallows)).finished
        [left] = run_suite(config_for(tmp_path / "b", server), agent=agent_of(twice)).unscored
    assert left.cause == Stop.CONTEXT_OVERFLOW
    assert score(tmp_path / "b").rows[0].unfinished_cost == 1


def test_a_used_model_that_has_changed_since_the_last_run_stops_the_next(tmp_path):
    with chat_server(lambda request: RESIGN) as server:
        run_suite(config_for(tmp_path, server), agent=agent_of(swallows))
        server.respond = lambda request: (200, completion(RESIGN, model="another"))
        with pytest.raises(UserError, match="now reports another, and not served"):
            run_suite(config_for(tmp_path, server, {"cases.limit": 2}), agent=agent_of(swallows))
    assert len(records_in(tmp_path)) == 1


async def blocks(messages, trial):
    return trial.call(messages)


@pytest.mark.parametrize(
    ("complete", "said"),
    [
        (lambda messages, trial: trial.call(messages, "mian"), "did you mean 'main'"),
        (lambda messages, trial: trial.call("hello"), "takes Chat Completions' dicts"),
        (lambda messages, trial: trial.state.update(a={1}) or RESIGN, "a dict of JSON values"),
        (lambda messages: RESIGN, r"complete\(messages, trial\)"),
        (blocks, "awaits trial.acall"),
    ],
)
def test_a_misuse_stops_the_run_with_its_cause(tmp_path, complete, said):
    with chat_server(three_calls) as server, pytest.raises(UserError, match=said):
        run_suite(config_for(tmp_path, server), agent=agent_of(complete))
    assert not server.requests


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"model.uses.main": "random"}, "a model behind an API"),
        ({"model.uses.main.protocol": "tags"}, "protocol"),
        ({"model.price": A_DOLLAR}, "give price there"),
        ({"model.uses.main.provider": "anthropic"}, "needs max_tokens"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(tmp_path, keys, said):
    with chat_server(three_calls) as server, pytest.raises(UserError, match=said):
        run_suite(config_for(tmp_path, server, keys), agent=agent_of(twice))


def test_a_sampling_key_reaches_a_call_and_is_refused_for_the_relay(tmp_path):
    def complete(messages, trial):
        trial.call(messages)
        trial.endpoint()

    with chat_server(three_calls) as server, pytest.raises(UserError, match="not use temperature"):
        run_suite(config_for(tmp_path, server, temperature=0.5), agent=agent_of(complete))
    assert [request["temperature"] for request in server.requests] == [0.5]


@pytest.mark.parametrize("providers", ["AA", "AB"])
def test_serving_is_mixed_only_if_one_used_model_has_two_servers(tmp_path, providers):
    def complete(messages, trial):
        return [trial.call(messages, role) for role in ("main", "main", "critic")][-1]

    def respond(request):
        return 200, completion(RESIGN, model=request["model"], provider=next(serving))

    serving = iter(f"{providers}C")
    with chat_server(respond) as server:
        keys = {"model.uses.critic": used(server, name="cheap")}
        run_suite(config_for(tmp_path, server, keys), agent=agent_of(complete))
    [row] = score(tmp_path).rows
    main = {f"m via {provider} as uses.main" for provider in providers}
    assert set(row.served_by) == {"cheap via C as uses.critic", *main}
    assert row.mixed_serving == (providers == "AB")
    assert replay(tmp_path)[0].ok


def test_tools_and_images_reach_a_used_model_as_they_reach_a_bare_one(tmp_path):
    def respond(request):
        name = "resign" if len(request["messages"]) > 2 else "view_board"
        call = {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
        return 200, {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "stop"}]}

    keys = {"protocol": "tools", "observation.board": "image"}
    agent = agent_of(lambda messages, tools, trial: trial.call(messages, tools=tools))
    with chat_server(respond) as server:
        run_suite(quick_config(tmp_path, {"model": used(server, stream=False), **keys}))
        run_suite(config_for(tmp_path, server, keys, stream=False), agent=agent)
    assert len(server.requests) == 4
    assert server.requests[2:] == server.requests[:2]


SOURCE = """
class Scaffold:
    def __init__(self, n=1):
        pass

    def complete(self, messages, trial):
        return trial.call(messages)


class Plain:
    def complete(self, messages):
        return "```\\nresign\\n```"
"""


def test_a_changed_scaffold_is_not_pooled_with_the_old_but_a_plain_agent_goes_on(
    tmp_path, monkeypatch
):
    (source := tmp_path / "changing_agents.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    keys = {"model.provider": "python", "model.model": "changing_agents:Scaffold"}
    plain = {"model": {"provider": "python", "model": "changing_agents:Plain"}}
    runs, secret = tmp_path / "runs", "hidden-0123456789abcdef"
    with chat_server(lambda request: RESIGN) as server:
        run_suite(config_for(runs, server, keys, headers={"X-Key": secret}))
        run_suite(quick_config(runs, plain))
        for change in ({"model.options.n": 2}, {"model.uses.main.temperature": 0}, {}):
            source.write_text(SOURCE + "# Changed.\n" * (not change))
            with pytest.raises(
                UserError, match=next(iter(change), "model.source").removesuffix(".n")
            ):
                run_suite(config_for(runs, server, keys | change))
    assert run_suite(quick_config(runs, plain | {"cases.limit": 2})).trials_played == 1
    assert secret not in json.dumps(records_in(runs))


def test_an_older_record_of_a_python_agent_replays_and_shares_the_row_of_a_new_one(tmp_path):
    config = load_config({"task": "puzzle", "puzzles": {"path": tmp_path / "p.csv"}})
    (tmp_path / "p.csv").write_text("FEN,Moves\n6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1,a1a8")
    config.run.output_dir, config.run.trials = tmp_path / "runs", 2
    run_suite(config, agent=Scripted("<answer>a1a8</answer>"))
    path, _ = tmp_path.rglob("*.json")
    old = json.loads(path.read_text())
    assert (old.pop("agent"), old["departures"]) == ("python", ["model.provider"])
    path.write_text(json.dumps(old | {"standard": True, "departures": []}))
    assert [result.ok for result in replay(tmp_path / "runs")] == [True, True]
    [row] = score(tmp_path / "runs").rows
    assert (row.n_trials, row.standard, row.standard_rules) == (2, False, True)


def example(folder, server, names, keys):
    models = []
    for model in load_config(ROOT / "examples/scaffolds.yaml").models:
        own = model.model_dump(exclude_unset=True)
        for section in own.get("uses", {"": own}).values():
            section.update(base_url=server.url, price=A_DOLLAR)
        models += [own] if model.name in names else []
    return quick_config(folder, {"mode": "restricted", "models": models, **keys})


def test_notes_win_where_a_model_that_forgets_the_board_loses_and_compare_shows_the_cost(tmp_path):
    keys = {"cases": {"from_mate": [3], "limit": 10}}
    with chat_server(lambda request: Sees(3).complete(request["messages"])) as server:
        assert run_suite(example(tmp_path, server, ("bare", "notes"), keys)).finished
    compared = "compare", tmp_path, "--models", "notes", "bare", "--metric", "pass_at_1"
    [pair] = json.loads(arena(*compared, "--format", "json").stdout)
    a, b = pair["a"], pair["b"]
    assert (a["value"], b["value"], pair["better"]) == (1, 0, "a")
    assert (a["agent"], b["agent"], a["cost_per_trial"]) == ("python", "model", 2)
    assert sum(side["cost_per_trial"] * side["n_trials"] for side in (a, b)) == len(server.requests)
    assert "A: $2.00 a trial" in " ".join(arena(*compared).stdout.split())
    assert all(result.ok for result in replay(tmp_path))


def test_best_of_n_plays_the_draft_that_its_critic_chooses(tmp_path):
    drafts = iter([fenced("history"), RESIGN, fenced("think")])
    with chat_server(lambda r: "2" if r["model"] == "gpt-5-mini" else next(drafts)) as server:
        run_suite(example(tmp_path, server, ["best-of-3"], {}))
    [record] = records_in(tmp_path)
    assert [call["uses"] for call in record["inner_calls"]] == ["main"] * 3 + ["critic"]
    assert (record["result"]["reason"], record["totals"]["cost"]) == ("resignation", 4)


def test_the_summariser_keeps_its_requests_short(tmp_path):
    def respond(request):
        return "SUMMARY" if "Summarise" in request["messages"][-1]["content"] else fenced("think")

    with chat_server(respond) as server:
        run_suite(example(tmp_path, server, ["summariser"], {"model.options.most_messages": 4}))
    assert len(records_in(tmp_path)[0]["messages"]) > 16
    assert max(len(request["messages"]) for request in server.requests) == 6
    assert "SUMMARY" in server.requests[-1]["messages"][1]["content"]


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_provider_may_forfeit_and_cleans_up_unless_its_model_refused_it(
    tmp_path, monkeypatch, is_refused
):
    closed = []

    async def reply(self, prompt, accepted):
        prompt.session.cleanup.callback(closed.append, True)
        with suppress(RejectedCallError):
            await prompt.session.call("main", "hash", messages=prompt.messages)
        raise ForfeitError(Reason.FORFEIT_LEFT)

    monkeypatch.setattr(PythonProvider, "reply", reply)
    with chat_server(lambda request: (400, {"error": "no"}) if is_refused else "hm") as server:
        report = run_suite(config_for(tmp_path, server), agent=agent_of(twice))
    assert (closed, [t.cause for t in report.unscored]) == ([True], [Stop.REJECTED] * is_refused)
    if not is_refused:
        [row] = score(tmp_path).rows
        assert (row.endings, row.cost) == ({"forfeit_left_early": 1}, 1)
        assert [(line["uses"], line["cost"]) for line in table(tmp_path, per="call")] == [
            ("main", 1)
        ]
        assert replay(tmp_path)[0].ok
