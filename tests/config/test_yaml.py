from pathlib import Path

import pytest

from agentarena import UserError, load_config
from agentarena.cli.options import config_from


@pytest.mark.parametrize(
    "name", ["1.10", "007", "1e3", "no", "0x1F", "1_000", "2026-01-02", "1:30"]
)
def test_a_name_keeps_its_spelling(saved, name):
    text = (
        f"models:\n- name: {name}\n  headers:\n    X-Version: {name}\n"
        f"cases:\n  ids:\n  - {name}\ntournament:\n  baseline: {name}\n"
        f"match:\n  opponents:\n  - name: {name}\n"
    )
    config = config_from(saved(text), {}, [f"model.model={name}"], name)
    [model], [opponent] = config.entrants, config.match.opponents
    spelled = (model.name, model.model, model.headers["X-Version"], opponent.label)
    assert {*spelled, *config.cases.ids, config.tournament.baseline} == {name}


@pytest.mark.parametrize(
    "text",
    [
        "run: {workers: ${UNSET:-8}, trials: ${TRIALS}}",
        "run:\t\n\t\n  workers:\t8\t# eight\n\t# two\n  trials: 2 \t\n",
        '{\n\t"run": {\n\t\t"workers": 8,\n\t\t"trials": 2.0\n\t}\n}',
        "---\nRUN :\n\u3000\u3000Workers: ' 8 '\n  trials: '${TRIALS:-3}'\n...\n",
    ],
    ids=range(4),
)
def test_numbers_variables_and_stray_white_space(saved, monkeypatch, text):
    monkeypatch.setenv("TRIALS", "2")
    run = load_config(saved(text)).run
    assert (run.workers, run.trials) == (8, 2)


def test_paths_are_relative_to_the_config(saved, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    text = (
        "# 配置\ncases: {path: cases}\nmatch: {openings: '开局 库\\book.pgn'}\n"
        "model: {name: m, template: ~/my prompts}\nrun: {output_dir: ../结果}\n"
        "defender: {engine_path: pikafish}"
    )
    folder = saved(text, "utf-8-sig", "home/我的 配置/run.yaml").parent
    config = load_config("~/我的 配置/run.yaml")
    assert config.cases.path == folder / "cases"
    assert config.match.openings == folder / "开局 库" / "book.pgn"
    assert config.model.template == tmp_path / "home" / "my prompts"
    assert config.run.output_dir == folder / ".." / "结果"
    assert config.defender.engine_path == Path("pikafish")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("run:\n  trials: 1\n \tworkers: 2", "3: YAML is indented with spaces"),
        ("run:\n    trials: 1\n  workers: 2", "3: this line is not indented like"),
        ("task: match\ngame:chess\nmode: S\n", "2: a key needs a plain colon"),
        ("task: match\ngame\uff1achess\nmode: S\n", "2: a key needs a plain colon"),
        ("task: match\nmodel: 'm\nmode: S\n", "2: a quote is never closed"),
        ("mode: [S, R\nrun:\n  trials: 1", "1: a bracket is never closed"),
        ('\ncases: {path: "C:\\Users\\me"}', "2: in double quotes a backslash"),
        ('\nrun: {output_dir: "C:\\new\\runs"}', "2: run.output_dir: the path has a control"),
        ("mode: S\n---\nmode: R", "2: a config is one document"),
        (
            "task: match\nmodel: my-model\x07\nmode: S\n",
            r"2: YAML cannot hold the character U\+0007",
        ),
        ("\ngame: xianqi", "2: unknown game 'xianqi'; did you mean 'xiangqi'"),
        ("\ndefender: pikafsh", "2: unknown engine 'pikafsh'"),
        ("match:\n  opponents:\n  - random\n  - stokfish", "4: unknown engine 'stokfish'"),
        ('model:\n  name: "a\\udcff"', "2: model: name is not Unicode text"),
        ("models:\n- a\n- b\n- a", "4: two entries of models"),
        ("match:\n  opponents:\n  - stockfish\n  - stockfish", "4: match: two opponents"),
        ("mode: S\nrun:\n  mode: R", "3: mode and run.mode differ"),
        ("model:\n  name: m\n  api_key: abc", "3: model: a literal api_key"),
        ("a: " + "[" * 100_000, "1: the file is over the limit of 100,000 values or 32 levels"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a,' * 1000}]", "1: with its aliases expanded.* 16 MB"),
        ("#" * (4 << 20) + "\n", " is over the limit of 4 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_told_with_its_line_and_cause(saved, text, said):
    with pytest.raises(UserError, match=f"f:{said}"):
        load_config(saved(text))


@pytest.mark.parametrize("path", ["~nobody-at-all/run.yaml", "x" * 5000], ids=range(2))
def test_a_path_that_cannot_exist_is_the_users_mistake(path):
    with pytest.raises(UserError, match="cannot be read"):
        load_config(path)


def test_a_tab_or_a_variables_punctuation_within_text_is_kept(saved):
    text = (
        "model:\n  name:\tm\n  extra_body:\n    quoted:\t'a\tb'\n    block: |\n      c\td\n"
        "    flow: [${UNSET:-e, f: [g] #h}, i]\n"
    )
    body = load_config(saved(text)).model.extra_body
    assert body == {"quoted": "a\tb", "block": "c\td\n", "flow": ["e, f: [g] #h", "i"]}
