import json
from pathlib import Path

import pytest

from agentarena import UserError, load_cases, load_config
from agentarena.cli.options import config_from

FEN = "3k1p3/4P4/9/9/6CCR/3n4c/2Pn5/8B/5p3/4K4 w - - 0 1"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="run.yaml"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_config_as_people_save_it(saved, monkeypatch, encoding):
    monkeypatch.setenv("LIMIT", "7")
    text = (
        "Model:\u00a01.10\r\n\r\nbudgets:\r\ndefender: "
        "{backend: Rule, engine_path: '${UNSET:-}'}\r\n"
        "cases:\r\n  limit: ${LIMIT}\r\n  path: 残局.jsonl\r\n"
        'run:\r\n  mode: repl-blind\r\n  workers: "8"\r\n  trials: ${UNSET:-2}\r\n'
    )
    path = saved(text, encoding)
    config = load_config(path)
    assert (config.model.name, config.modes, config.defender.backend) == (
        "1.10",
        ["restricted"],
        "solver",
    )
    assert (config.cases.limit, config.run.workers, config.run.trials) == (7, 8, 2)
    assert (config.cases.path, config.defender.engine_path) == (path.parent / "残局.jsonl", None)


def test_a_config_may_keep_the_fence_that_a_chat_put_around_it(saved):
    assert load_config(saved("```yaml\nrun:\n  trials: 7\n```\n")).run.trials == 7
    with pytest.raises(UserError, match=r":3: .*trails"):
        load_config(saved("```yaml\nrun:\n  trails: 7\n```"))


def test_free_form_values_keep_their_case_and_get_json_types(saved):
    text = (
        "models:\n- &base {name: a, api_key: '${MY_KEY}', api_version: 2024-12-01,\n"
        "    extra_body: {topK: 5, p: 1e-3, on: false, id: '7', stop: [no, null, '']}}\n"
        "- {<<: *base, name: b}\n"
    )
    _, model = load_config(saved(text)).models
    assert (model.name, model.api_key_env, model.api_version) == ("b", "MY_KEY", "2024-12-01")
    assert model.extra_body == {
        "topK": 5,
        "p": 0.001,
        "on": False,
        "id": "7",
        "stop": ["no", None, ""],
    }


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 28))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run:\n  trails: 3", r":2: run: unknown key 'trails'; did you mean 'trials'\?"),
        ("run:\n  trials: 1\n  trials: 2", ":3: duplicate key 'trials', first on line 2"),
        ("\nrun:\n  trials: 1.5", ":3: run.trials: should be a valid integer, not '1.5'"),
        ("run:\n  workers: 0", ":2: run.workers: should be greater than 0"),
        ("run:\n\ttrials: 1", ":2: YAML is indented with spaces"),
        ("mode: [S, sihgted]", ":1: mode: unknown mode 'sihgted'; did you mean 'sighted'"),
        ("model:\n  name: ${UNSET}", ":2: the environment variable UNSET is not set"),
        ("models:\n- a\n- {name: b, provider: opnai}", ":3: models.1.provider: should be 'openai'"),
        ("models: [a, a]", "two entries of models are named 'a'"),
        ("model: a\nmodels: [b]", "not both"),
        ("model: {name: a, base_url: 'localhost:80'}", "base_url: this is not an address"),
        ("run: fast", ":1: run: this takes keys"),
        ("- a", "a mapping of keys"),
        (LAUGHS, "aliases"),
        ("a: &a [*a]", "levels"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_told_with_its_file_line_and_cause(saved, text, message):
    with pytest.raises(UserError, match=rf"run\.yaml.*{message}"):
        load_config(saved(text))


@pytest.mark.parametrize(
    "line",
    [
        "api_key: sk-hunter2",
        "api_key_env: sk-hunter2",
        "headers: {a: [hunter2]}",
        "headers: {a: hunter2",
    ],
)
def test_a_refused_secret_is_not_repeated(saved, line):
    with pytest.raises(UserError) as refusal:
        load_config(saved(f"model:\n  name: m\n  {line}"))
    assert "hunter2" not in str(refusal.value)


def test_flags_override_the_file_and_set_overrides_both(saved):
    path = saved("model: {name: a, model: id-a, top_p: 0.5}\nrun: {mode: R, trials: 9, workers: 2}")
    sets = ["run.trials=2", "model.extra_body.topK=3"]
    config = config_from(path, {"mode": ["S"], "run.trials": 5, "run.workers": None}, sets, "b")
    assert (config.modes, config.run.trials, config.run.workers) == (["S"], 2, 2)
    model = config.model
    assert (model.name, model.model_id, model.top_p, model.extra_body) == (
        "b",
        "b",
        0.5,
        {"topK": 3},
    )
    with pytest.raises(UserError, match=r"^run\.trials: should be"):
        config_from(path, {}, ["run.trials=x"])


def test_the_model_flag_picks_one_of_several_and_other_flags_reach_all_that_use_them(saved):
    path = saved("models: [{name: a, model: id-a}, random, b]")
    assert [m.model_id for m in config_from(path, {}, [], "a").entrants] == ["id-a"]
    every = config_from(path, {}, ["model.max_tokens=9"]).entrants
    assert [(m.provider, m.max_tokens) for m in every] == [
        ("openai", 9),
        ("random", None),
        ("openai", 9),
    ]


def test_a_config_can_be_changed_in_place_and_is_checked_again():
    config = load_config()
    config.model.name, config.mode, config.run.output_dir = "m", "blind", "out"
    config.defender.backend = "rule"
    assert (config.modes, config.run.output_dir) == (["restricted"], Path("out"))
    assert (config.entrants[0].name, config.defender.backend) == ("m", "solver")
    with pytest.raises(ValueError, match="greater than 0"):
        config.run.trials = 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_file_as_people_save_it(saved, encoding):
    row = {"ID": 7, "FEN": f" {FEN} ", "name": "双炮", "first_move": "G5G9", "level": "easy"}
    bare = FEN.replace("8B", "8E").split()[0]
    text = f"# mine\r\n\r\n{json.dumps(row, ensure_ascii=False)}\r\n {bare} r\r\n"
    first, second = load_cases(path=saved(text, encoding, "cases.txt"))
    assert (first.id, first.title, first.first_move, first.extra) == (
        "7",
        "双炮",
        "g5g9",
        {"level": "easy"},
    )
    assert first.fen == second.fen == FEN


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FEN.replace("k", "1"), "black has no king"),
        ("9/4P4/3kC4/9/9/9/9/9/4K4/9 b", "already over"),
        ('{"id": "x"}', 'no "fen"'),
        ('{"id": "x", ', "is not valid JSON"),
        (json.dumps({"fen": FEN, "id": "x", "first_move": "a0a1"}), "'a0a1' is not legal"),
    ],
)
def test_a_bad_case_is_named_with_its_line(saved, line, message):
    with pytest.raises(UserError, match=rf"cases\.txt:3: .*{message}"):
        load_cases(path=saved(f"{FEN}\n\n{line}", name="cases.txt"))


def test_setting_one_key_leaves_the_others_as_they_were():
    config = load_config({"task": "puzzle", "model": "random"})
    config.run.trials, config.model.temperature, config.mode = "2", 1, "R"
    changes = {"run.trials": 2, "model.temperature": 1, "mode": "R"}
    assert (
        config.model_dump()
        == load_config({"task": "puzzle", "model": "random"}, changes).model_dump()
    )
