import pytest

from agentarena import UserError, load_cases, run_suite, score
from tests.analysis.scores.test_scoring import play
from tests.cli.display.conftest import HIGH, LOW, ODD_NAME
from tests.cli.display.helpers import as_json, as_rows, line_of, shown
from tests.support.needs import ROOT, shared
from tests.support.running import Scripted, quick_config

SMALL_SEARCH = ("--case-nodes", 3000, "--nodes", 300)


def labels(*paths, **keywords):
    return sorted(row.label for row in score(paths, **keywords).rows)


def test_rows_hold_only_the_settings_that_tell_them_apart(study):
    rows = as_json("score", study, "--setting", "sighted")["rows"]
    assert {(row["pass_at_k"]["1"], row["model"], *row["settings"].items()) for row in rows} == {
        (0.5, "m", ("reasoning_effort", "high")),
        (0, "m", ("reasoning_effort", "low")),
        (0, ODD_NAME),
    }


@pytest.mark.parametrize("form", ["table", "md", "latex", "csv"])
@pytest.mark.parametrize(
    "command", [["score"], ["diagnose", *SMALL_SEARCH], ["compare", "--models", "m"]]
)
def test_every_format_shows_them(study, command, form):
    text = shown(command[0], study, *command[1:], "--format", form).replace("\\_", "_")
    assert "reasoning_effort=high" in text
    assert "reasoning_effort=low" in text
    assert "agentarena solver" in text


@pytest.mark.parametrize(
    ("keys", "ours", "theirs"),
    [
        ({"model.temperature": 1}, "temperature=default", "temperature=1"),
        ({"budgets.max_turns": 9}, "budgets.max_turns=40", "budgets.max_turns=9"),
        (
            {"edition": 2},
            "edition=3,observation.legal_moves=shuffled",
            "edition=2,observation.legal_moves=listed",
        ),
        ({"cases.mirror": True}, "mirror=false", "mirror=true"),
        (
            {"model.extra_body": {"a": {"b": [1, 2]}}},
            "extra_body.a.b=default",
            "extra_body.a.b=[1,2]",
        ),
        ({"model.top_p": 0.5, "mode": "restricted"}, "top_p=default", "top_p=0.5"),
    ],
)
def test_a_label_picks_its_row(tmp_path, keys, ours, theirs):
    play(tmp_path / "a", "resign")
    play(tmp_path / "b", "resign", **keys)
    wanted = sorted([f"scripted[{ours}]", f"scripted[{theirs}]"])
    assert labels(tmp_path) == wanted
    assert [labels(tmp_path, models=each) for each in wanted] == [[each] for each in wanted]


def test_templates_go_by_their_files_and_then_by_their_text(tmp_path, saved):
    for folder, name in (("a", "one"), ("b", "two"), ("c", "two")):
        template = saved(f"Play well, {folder}.", name=f"{folder}/{name}.jinja")
        play(tmp_path / "runs" / folder, "resign", **{"model.template": template})
    one, *two = labels(tmp_path / "runs")
    assert one == "scripted[template=one.jinja]"
    assert all(each.startswith("scripted[template=two.jinja,template_text=") for each in two)
    assert labels(tmp_path / "runs", models=two[0]) == two[:1]


def test_rows_with_equal_settings_go_by_their_folders(tmp_path):
    for folder, case in zip("ab", load_cases(limit=2), strict=True):
        cases = [{"id": "mine", "fen": case.fen}]
        run_suite(quick_config(tmp_path / folder), agent=Scripted(), cases=cases)
    assert labels(tmp_path) == ["scripted[folder=a]", "scripted[folder=b]"]
    assert labels(tmp_path, models="scripted[folder=b]") == ["scripted[folder=b]"]


def test_the_entries_of_a_sweep_are_namesakes_that_keep_their_names(tmp_path):
    names = ["s[think=false]", "s[think=true]"]
    for name, value in zip(names, (False, True), strict=True):
        play(tmp_path, "resign", name=name, **{"model.extra_body": {"think": value}})
    assert labels(tmp_path, models="s") == names
    assert [row.settings for row in score(tmp_path, models="s[think=True]").rows] == [
        {"extra_body.think": True}
    ]


def test_a_name_or_value_that_no_row_has_is_a_mistake(study):
    with pytest.raises(UserError, match="unknown model 'n'"):
        score(study, models="n")
    with pytest.raises(
        UserError, match=r"have m\[reasoning_effort=high\], m\[reasoning_effort=low"
    ):
        score(study, models="m[reasoning_effort=max]")
    assert labels(study, models=[LOW, ODD_NAME], settings="sighted") == [ODD_NAME, LOW]
    assert shown("score", study, "--model", HIGH).endswith("\n8 scored trials.\n")


def test_an_entrant_keeps_its_standing_and_its_own_settings():
    folder = ROOT / "records" / "tournaments"
    whole = score(folder).rows
    assert {row.model: row.model_settings["provider"] for row in whole}["random"] == "random"
    assert score(folder, models="random").rows == [r for r in whole if r.model == "random"]


def test_the_papers_records_are_told_from_ours(tmp_path):
    play(tmp_path, "win", name="gpt-5.5", mode="R-T")
    paths = tmp_path, shared("reference-records")
    assert labels(*paths, settings="R-T") == [
        "gpt-5.5[records=agentarena]",
        "gpt-5.5[records=archive]",
    ]
    text = shown("score", *paths, "--setting", "R-T")
    assert line_of(text, "gpt-5.5[records=archive]").endswith("defender not recorded")


def test_compare_takes_any_number_of_names_before_or_after_the_paths(study):
    def pairs(*words):
        found = as_json("compare", "--setting", "sighted", *words)
        return [(p["a"]["settings"], p["b"]["model"], p["difference"]) for p in found]

    high, low = {"reasoning_effort": "high"}, {"reasoning_effort": "low"}
    wanted = [(high, "m", 0.5), (high, ODD_NAME, 0.5), (low, ODD_NAME, 0)]
    assert pairs(study, "--models", HIGH, LOW, ODD_NAME) == wanted
    assert pairs("--models", HIGH, LOW, ODD_NAME, study) == wanted
    assert pairs(study / "low", f"--models={HIGH}", LOW, study / "high") == wanted[:1]


def test_a_further_name_may_also_be_a_folder_among_the_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        for mode in ("sighted", "S", "R")[: 3 if name == "a" else 1]:
            play(name, "win" if mode == "S" else "resign", name=name, mode=mode)
    assert len(as_json("compare", ".", "--models", "a", "b", "c")) == 3
    play("d", "win", name="d", mode="R-T")
    with pytest.raises(UserError, match="d shares no case"):
        shown("compare", ".", "--models", "a", "b", "d")
    rows = as_rows(shown("compare", "a", "--modes", "sighted", "S", "R", "--format", "csv"))
    assert [(r["a_setting"], r["b_setting"], r["difference"]) for r in rows] == [
        ("repl-sighted", "repl-abl-S", "-1.0"),
        ("repl-sighted", "repl-abl-R", "0.0"),
        ("repl-abl-S", "repl-abl-R", "1.0"),
    ]
