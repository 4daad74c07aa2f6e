"""Every key takes effect or is refused."""

import json
import shutil

import pytest

from agentarena import UserError, load_config, run_suite
from agentarena.config.model_schema import ModelConfig
from agentarena.config.providers import PROVIDERS
from tests.support.running import Scripted, fenced, quick_config, records_in
from tests.tasks.match.helpers import match_config

SECRET = "hunter2hunter2"
pytestmark = pytest.mark.usefixtures("nothing_installed")


def test_each_key_of_a_model_has_a_provider_that_takes_it():
    for key in ModelConfig.model_fields:
        assert any(entry.takes(key) for entry in PROVIDERS.values()), key


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ({"name": "gpt"}, {"options": {"n": 3}}),
        ({"name": "gpt"}, {"api_version": "1"}),
        ({"name": "claude", "provider": "anthropic"}, {"depth": 3}),
        ({"name": "local", "provider": "transformers"}, {"stream": True}),
        ({"name": "a:B", "provider": "python"}, {"temperature": 0}),
        ({"name": "random"}, {"max_tokens": 9}),
        ({"provider": "solver"}, {"model": "pikafish"}),
        ({"name": "solver"}, {"skill": 3}),
        ({"name": "stockfish"}, {"temperature": 1}),
        ({"provider": "engine"}, {"threads": 2}),
    ],
    ids=str,
)
def test_an_idle_key_is_refused_of_an_entrant_and_of_an_opponent(tmp_path, model, key):
    said = f"does not use (model.)?{next(iter(key))}; remove it"
    with pytest.raises(UserError, match=said):
        run_suite(quick_config(tmp_path, {"model": model | key}))
    opponents = [{"name": "rival", "model": model | key}]
    with pytest.raises(UserError, match=said):
        run_suite(match_config(tmp_path, opponents=opponents), agent=Scripted())
    assert not list(tmp_path.rglob("*.j*"))


@pytest.mark.parametrize("backend", ["auto", "solver"])
@pytest.mark.parametrize(
    "key", [{"skill": 1}, {"threads": 2}, {"hash_mb": 1}, {"nnue": "a"}, {"options": {"a": 1}}]
)
def test_the_solver_refuses_an_engines_keys_in_each_role(tmp_path, backend, key, monkeypatch):
    (tmp_path / "a").touch()
    monkeypatch.chdir(tmp_path)
    for config in (
        quick_config(tmp_path, {"defender": {"backend": backend} | key}),
        match_config(tmp_path, opponents=[{"engine": backend} | key]),
    ):
        with pytest.raises(UserError, match=f"solver.* does not use {next(iter(key))}"):
            run_suite(config, agent=Scripted())


def test_the_solver_defends_at_the_depth_that_is_given(tmp_path):
    run_suite(quick_config(tmp_path, {"defender": {"depth": 3}}), agent=Scripted())
    assert records_in(tmp_path)[0]["opponent"]["engine"]["options"]["depth"] == 3
    with pytest.raises(UserError, match="does not use depth beside fallback_depth"):
        run_suite(quick_config(tmp_path, {"defender.depth": 3}), agent=Scripted())


def test_a_key_at_its_default_and_a_price_do_no_harm(tmp_path):
    model = {"name": "random", "threads": 1, "extra_body": {}, "price": {"input": 1, "output": 1}}
    assert run_suite(quick_config(tmp_path, {"model": model, "defender.hash_mb": 256})).finished


def test_an_engine_as_the_agent_keeps_an_engines_time_out():
    def timeout(**keys):
        return load_config({"model": keys}).model.resolved().timeout

    assert [timeout(name=name) for name in ("stockfish", "solver", "gpt")] == [600, 600, 7200]
    assert timeout(name="stockfish", timeout=7200) == 7200


class Configured:
    name = "configured"

    def __init__(self, n, api_key, more=()):
        if n < 0:
            raise ValueError(f"cannot use {api_key}")
        self.told = [n, api_key == SECRET, more]

    def complete(self, messages):
        return f"{json.dumps(self.told)}\n{fenced('resign')}"


@pytest.mark.parametrize("is_passed_in", [False, True])
def test_options_are_a_factorys_arguments_and_part_of_its_settings(tmp_path, saved, is_passed_in):
    path = saved(
        f"model:\n  name: configured\n  provider: python\n  model: {__name__}:Configured\n"
        f"  options: {{n: 3, api_key: {SECRET}, more: [0.5, '7', true, {{password: 12345678}}]}}"
    )
    options, runs = load_config(path).model.options, tmp_path / "runs"

    def run(**changes):
        model = load_config(path).model.model_copy(update={"options": options | changes})
        factory = Configured if is_passed_in else None
        return run_suite(quick_config(runs, {"model": model}), agent_factory=factory)

    assert run().finished
    [record] = records_in(runs)
    assert record["messages"][2]["content"].startswith('[3, true, [0.5, "7", true, {')
    stored = {"n": 3, "api_key": "[hidden]", "more": [0.5, "7", True, {"password": "[hidden]"}]}
    assert record["settings"]["model"]["options"] == record["config"]["model"]["options"] == stored
    assert run(api_key="another-key-1").trials_played == 0
    with pytest.raises(UserError, match=r"model.options.n \(was 3, now 4\)"):
        run(n=4)
    shutil.rmtree(runs)
    with pytest.raises(UserError, match=r"cannot use \[hidden\]"):
        run(n=-1)


@pytest.mark.parametrize(("key", "value"), [("temperature", 0), ("options", {"n": 1})])
def test_an_agent_that_is_passed_in_takes_no_idle_key(tmp_path, key, value):
    with pytest.raises(UserError, match=f"model.{key}"):
        run_suite(quick_config(tmp_path, {f"model.{key}": value}), agent=Scripted())
