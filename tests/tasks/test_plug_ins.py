"""Tasks from other packages, as the command line meets them: sound, broken and removed."""

import json
import shutil

import pytest

from tests.engine_pool.test_third_game import put_on_the_path, register
from tests.support.running import arena, records_in

PLUG_IN = """
from pathlib import Path

from agentarena.config.sections import FilePath, Section
from agentarena.core.cases import Case
from agentarena.tasks.base import CaseSet, Task

Path(__file__).with_suffix(".imported").touch()


class StartsConfig(Section):
    listed_in: FilePath | None = None


class Starts(Task):
    name = "starts"
    defaults = {"game": "chess", "protocol": "plain", "budgets": {"max_turns": 2}}
    sections = {"starts": StartsConfig}

    def cases(self, game, config):
        cases = (Case("start", game.start_fen),)
        return CaseSet(cases, cases)

    def goal(self, game, mode):
        return "Win at once."


class Greedy(Starts):
    name = "greedy"
    sections = {"run": StartsConfig}


class Aimless(Task):
    name = "aimless"
"""
TASKS = {name: f"outsider:{name.capitalize()}" for name in ("starts", "greedy", "aimless")}
QUICK = ["--model", "random", "--defender", "solver", "--set", "defender.fallback_depth=0"]


@pytest.fixture
def site(tmp_path, monkeypatch):
    register(site := tmp_path / "site", TASKS | {"broken": "broken:Broken"}, "tasks")
    (site / "outsider.py").write_text(PLUG_IN)
    (site / "broken.py").write_text("raise RuntimeError('no GPU')")
    put_on_the_path(monkeypatch, site)
    monkeypatch.chdir(tmp_path)
    return site


def succeeds(*arguments):
    done = arena(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_runs_resumes_and_replays_and_is_scored_once_it_is_gone(site, tmp_path):
    run = ["run", "--task", "starts", *QUICK, "--set", f"starts.listed_in={site / 'list.txt'}"]
    succeeds(*run, "--trials", 1)
    [first] = records_in(tmp_path / "runs")
    assert (first["result"]["reason"], len(first["moves"])) == ("turn_cap", 2)
    assert "no result after 2 plies" in first["messages"][0]["content"]
    assert first["config"]["starts"] == {"listed_in": "list.txt"}

    succeeds(*run, "--trials", 2, "--set", "rewards={improvement: 0, top_k: 0}", "-o", "paid")
    succeeds(*run, "--trials", 2)
    assert [each["id"] == first["id"] for each in records_in(tmp_path / "runs")] == [True, False]
    replayed = json.loads(succeeds("replay", "runs", "paid", "--format", "json"))
    assert [(each["ok"], each["notes"]) for each in replayed] == [(True, [])] * 4

    def rows():
        return json.loads(succeeds("score", "runs", "paid", "--format", "json"))["rows"]

    before, note = rows(), "its task is not installed, so its own metrics are missing"
    assert [row["task"] for row in before] == ["starts"] * 2
    noted = [row | {"notes": [note, *row["notes"]]} for row in before]
    (site / "outsider.py").write_text("this is not Python")
    assert rows() == noted
    shutil.rmtree(site)
    assert rows() == noted
    assert "unknown task 'starts'" in arena("replay", "runs").stdout


def test_another_task_neither_imports_it_nor_is_stopped_by_a_broken_one(site):
    succeeds("run", *QUICK, "--limit", 1, "--trials", 1)
    assert not (site / "outsider.imported").exists()


@pytest.mark.usefixtures("site")
@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("task=broken", "the task 'broken' (broken:Broken) cannot be loaded: no GPU"),
        ("task=aimless", "does not define cases, goal"),
        ("task=greedy", "cannot have a section 'run'"),
        ("task=stars", "did you mean 'starts'"),
        ("starts.listed_in=x", "starts is set, but the task is endgame; add task: starts"),
        ("starts.listed=x", "did you mean 'listed_in'"),
    ],
)
def test_a_mistake_is_named(assignment, cause):
    done = arena("cases", "--set", assignment)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
