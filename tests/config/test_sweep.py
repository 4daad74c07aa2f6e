import json

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from agentarena.cli.options import config_from
from tests.support.chat_server import chat_server
from tests.support.running import fenced, quick_config, records_in


def test_each_combination_is_an_entrant_with_its_own_requests_folder_and_row(tmp_path):
    sweep = {"reasoning_effort": ["low", "high"], "temperature": [None, 0]}
    with chat_server(lambda request: fenced("resign")) as server:
        model = {"name": "m", "base_url": server.url, "temperature": 1, "sweep": sweep}
        assert run_suite(quick_config(tmp_path, {"model": model})).finished
        sweep["reasoning_effort"].append("medium")
        assert run_suite(quick_config(tmp_path, {"model": model})).trials_played == 2
    sent = [
        (r["model"], r["reasoning_effort"], r.get("temperature", "unset")) for r in server.requests
    ]
    assert sorted(sent, key=str) == [
        ("m", e, t) for e in ("high", "low", "medium") for t in ("unset", 0)
    ]
    assert {row.model for row in score(tmp_path).rows} == {
        f"m[reasoning_effort={effort},temperature={temperature}]"
        for effort in sweep["reasoning_effort"]
        for temperature in ("default", 0)
    }
    assert "sweep" not in json.dumps([record["config"] for record in records_in(tmp_path)])
    assert all(result.ok for result in replay(tmp_path))


@pytest.mark.parametrize("swept", ["{extra_body.top_k: [1, 20]}", "{extra_body: {top_k: [1, 20]}}"])
def test_a_key_of_the_request_keeps_its_type_and_its_neighbours(saved, swept):
    config = load_config(saved(f"model: {{name: m, extra_body: {{seed: 1}}, sweep: {swept}}}"))
    assert [(model.name, model.extra_body) for model in config.entrants] == [
        (f"m[top_k={k}]", {"seed": 1, "top_k": k}) for k in (1, 20)
    ]


def test_templates_are_found_beside_the_config_and_named_without_their_folder(saved):
    path = saved("model: {name: m, sweep: {template: [a.jinja, more/b.jinja]}}", name="in/run.yaml")
    assert [(model.name, model.template) for model in load_config(path).entrants] == [
        ("m[template=a.jinja]", path.parent / "a.jinja"),
        ("m[template=b.jinja]", path.parent / "more" / "b.jinja"),
    ]


def test_the_model_flag_picks_a_sweep_or_one_variant(saved):
    path = saved("models: [other, {name: stockfish, sweep: {depth: [1, 02]}}]")
    assert len(config_from(path, {}, [], "stockfish").entrants) == 2
    [picked] = config_from(path, {}, [], "stockfish[depth=2]").entrants
    assert picked == load_config(path).entrants[2]
    assert (picked.model_id, picked.depth) == ("stockfish", 2)


@pytest.mark.parametrize(
    ("sweep", "said"),
    [
        ("{temprature: [1]}", "did you mean 'temperature'"),
        ("{temperature: [1, hot]}", "sweep.temperature: should be a valid number"),
        ("{temperature: [1, 1.0]}", "lists a value twice"),
        ("{temperature: []}", "lists no value"),
        ("{temperature: {low: 0}}", "takes a list"),
        ("{base_url: ['http://a:secret@b']}", "base_url cannot be swept"),
        ("[temperature]", "takes keys and values"),
    ],
)
def test_a_mistake_is_named_with_its_line(saved, sweep, said):
    with pytest.raises(UserError, match=f"f:3: .*{said}"):
        load_config(saved(f"model:\n  name: m\n  sweep: {sweep}"))


def test_a_null_among_swept_ids_sends_the_id_and_not_the_label(tmp_path):
    with chat_server(lambda request: fenced("resign")) as server:
        model = {"name": "base", "base_url": server.url, "sweep": {"model": [None, "tuned"]}}
        assert run_suite(quick_config(tmp_path, {"model": model})).finished
    assert sorted(request["model"] for request in server.requests) == ["base", "tuned"]


@pytest.mark.parametrize(
    "sweep",
    [
        "{extra_body: [{api_key: hunter2hunter2, top_k: 1}, {top_k: 2}]}",
        "{extra_body.api_key: [hunter2hunter2, other]}",
        "{extra_body.gateway: [{routes: [{token: hunter2hunter2}]}]}",
        "{options: {credentials: {value: [hunter2hunter2]}}}",
        "{options.api_keys: [[hunter2hunter2]]}",
        "{options.url: ['https://me:hunter2hunter2@host']}",
        "{options.judge: [sk-hunter2hunter2hunter2]}",
        "{extra_body.user: ['${MY_KEY}']}",
    ],
)
def test_a_swept_secret_is_refused_and_not_repeated(saved, monkeypatch, sweep):
    monkeypatch.setenv("MY_KEY", "hunter2hunter2")
    with pytest.raises(UserError, match="holds a secret") as refusal:
        load_config(saved(f"model: {{name: m, api_key_env: MY_KEY, sweep: {sweep}}}"))
    assert "hunter2" not in str(refusal.value)


def test_a_secret_may_stand_beside_a_sweep(saved):
    swept = "{extra_body.max_tokens: [10000000], extra_body.stop_token: [</s>]}"
    text = f"model: {{name: m, extra_body: {{api_key: hunter2hunter2}}, sweep: {swept}}}"
    [model] = load_config(saved(text)).entrants
    assert model.name == "m[max_tokens=10000000,stop_token=</s>]"
    assert model.extra_body["api_key"] == "hunter2hunter2"


def test_a_sweep_of_a_billion_models_is_refused():
    sweep = {f"extra_body.key{n}": list(range(10)) for n in range(9)}
    with pytest.raises(UserError, match="1,000 combinations at most"):
        load_config({"model": {"name": "m", "sweep": sweep}})
