"""A new task takes one file and an entry point."""

import csv
import json
import tomllib

import pytest
from typer.testing import CliRunner

from agentarena import (
    InfrastructureError,
    UserError,
    load_config,
    make_env,
    replay,
    run_suite,
    score,
)
from agentarena.cli import app
from agentarena.core.plugins import load_task
from agentarena.metrics import Metric, Scoring
from agentarena.tasks.base import task_or_base
from tests.engine_pool.helpers import installed
from tests.engine_pool.test_third_game import register
from tests.report.helpers import unpacked
from tests.support.needs import ROOT
from tests.support.running import records_in
from tests.tasks.survival import Survival


@pytest.fixture(autouse=True)
def _entered(monkeypatch, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    register(site, {"survival": "tests.tasks.survival:Survival"}, "tasks")
    monkeypatch.syspath_prepend(site)
    yield
    for cached in (load_task, task_or_base):
        cached.cache_clear()


def survival(output, trials=2, **section):
    run = {"output_dir": output, "trials": trials, "workers": 1}
    run |= {"api_attempts": 1, "max_extra_attempts": 0}
    defender = {"backend": "solver", "fallback_depth": 0}
    return load_config({"task": "survival", "survival": section, "defender": defender, "run": run})


class Pawns:
    """Pushes a pawn at each turn, but for the calls that are to fail or to resign."""

    name = "pawns"

    def __init__(self, fail=(), resign=()):
        self.fail, self.resign, self.asked = fail, resign, []

    def complete(self, messages):
        self.asked.append(messages)
        if len(self.asked) in self.fail:
            raise InfrastructureError("down")
        if len(self.asked) in self.resign:
            return "<answer>resign</answer>"
        file = "abcd"[len(messages) // 2 - 1]
        return f"<answer>{file}2{file}3</answer>"


def arena(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_it_runs_resumes_scores_replays_and_is_reported(tmp_path):
    config, first, second = survival(tmp_path, plies=6), Pawns(fail=[6]), Pawns(resign=[1])
    assert len(run_suite(config, agent=first).unscored) == 1
    assert first.asked[0][0]["content"].startswith("Last 6 plies.")
    assert run_suite(config, agent=second).trials_played == 1
    assert second.asked == first.asked[-1:]

    records = records_in(tmp_path)
    assert [record["result"]["reason"] for record in records] == ["survived", "resignation"]
    assert records[0]["settings"]["task_settings"] == {"plies": 6}
    assert load_config(records[0]["config"]).survival.plies == 6
    assert [(result.ok, result.notes) for result in replay(tmp_path)] == [(True, ())] * 2

    [row] = score(tmp_path).rows
    assert (row.pass_at_k["1"], row.mean_plies) == (0.5, 5)
    assert row.reward == pytest.approx((1 + 4 / 6) / 2)
    assert "chess survival, plain-sighted" in arena("score", tmp_path)
    [line] = csv.DictReader(arena("score", tmp_path, "--format", "csv").splitlines())
    assert line["mean_plies"] == "5.0"

    arena("report", tmp_path, "-o", tmp_path / "report.html")
    index = unpacked(tmp_path / "report.html")
    assert [(row["score"]["mean_plies"], row["trials"]) for row in index["rows"]] == [(5, [0, 1])]
    assert index["not_replayed"] == {}


def test_its_setting_is_checked_remembered_and_replayed(tmp_path):
    with pytest.raises(UserError, match=r"survival\.plies: should be greater than 0"):
        survival(tmp_path, plies=0)
    run_suite(survival(tmp_path, 1), agent=Pawns())
    with pytest.raises(UserError, match=r"plies \(was 4, now 6\)"):
        run_suite(survival(tmp_path, 1, plies=6), agent=Pawns())
    [record] = records_in(tmp_path)
    record["settings"]["task_settings"]["plies"] = 2
    assert not replay(record)[0].ok


def test_it_chooses_what_to_play_next_and_that_resumes(tmp_path):
    config = survival(tmp_path, 9, plies=2, until_a_failure=True)
    assert not run_suite(config, agent=Pawns(fail=[2])).finished
    assert run_suite(config, agent=Pawns(resign=[2])).finished
    assert [record["result"]["status"] for record in records_in(tmp_path)] == [
        "pass",
        "pass",
        "fail",
    ]
    assert run_suite(config, agent=Pawns()).trials_played == 0


def test_a_row_says_so_where_its_task_is_not_installed(tmp_path):
    run_suite(survival(tmp_path, 1), agent=Pawns())
    assert not any("not installed" in note for note in score(tmp_path).rows[0].notes)
    for record in tmp_path.rglob("*.json"):
        record.write_text(record.read_text().replace('"survival"', '"unheard-of"'))
    [row] = score(tmp_path).rows
    assert (row.headline, "not installed" in row.notes[0]) == ("pass_at_1", True)


def test_a_metric_may_not_take_the_name_of_a_field(tmp_path, monkeypatch):
    run_suite(survival(tmp_path, 1), agent=Pawns())
    monkeypatch.setattr(Survival, "scoring", Scoring(Metric("cost", "Cost", lambda trial: 1)))
    with pytest.raises(UserError, match="has a metric named cost"):
        score(tmp_path)


def test_the_shipped_example_is_the_manuals_and_works_as_it_says(tmp_path, monkeypatch):
    example, runs = ROOT / "examples" / "survival", tmp_path / "runs"
    assert (example / "arena_survival.py").read_text() in (ROOT / "docs/extending.md").read_text()
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    register(tmp_path / "site", project["entry-points"]["agentarena.tasks"], "tasks")
    for folder in (tmp_path / "site", example):
        monkeypatch.syspath_prepend(folder)
    installed("stockfish")
    arena("run", "-c", example / "run.yaml", "--limit", 6, "-o", runs)
    compared = arena("compare", runs, "--models", "depth-1", "random", "--format", "json")
    [pair], rows = json.loads(compared), score(runs).rows
    assert [row.model for row in rows] == ["depth-1", "random"]
    assert pair["metric"] == rows[0].headline == "plies_lasted"
    assert pair["difference"] == pytest.approx(rows[0].plies_lasted - rows[1].plies_lasted)
    assert all(result.ok for result in replay(runs))


def test_its_reward_trains(tmp_path):
    with make_env(survival(tmp_path)) as env:
        episode = env.reset()
        steps = [episode.step(f"<answer>{move}</answer>") for move in ("a2a3", "b2b3")]
    assert [(step.reward, step.done) for step in steps] == [(0.5, False), (0.5, True)]
