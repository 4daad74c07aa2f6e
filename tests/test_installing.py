"""Installs the package as a stranger would: in a fresh environment, with no constraints."""

import json
import os
import shlex
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.opt_in

SCHEMA = "agentarena/record.schema.json"
SMALL = ("--model", "solver", "--limit", "3", "--trials", "1")


def run(*words, cwd, status=0):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, cwd=cwd, env=variables, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    return done


def environment_with(folder, *target):
    venv.create(folder, with_pip=True)
    programs = folder / ("Scripts" if sys.platform == "win32" else "bin")
    run(programs / "python", "-m", "pip", "install", "--no-compile", *target, cwd=folder)
    return programs


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    return environment_with(tmp_path_factory.mktemp("venv"), wheel)


def test_the_wheel_holds_the_packages_files_and_no_others(wheel):
    tracked = run("git", "ls-files", "agentarena*", "games", "engines", cwd=ROOT).stdout.split()
    expected = {name.removeprefix("games/").removeprefix("engines/") for name in tracked}
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        assert archive.read(SCHEMA) == (ROOT / "records" / "record.schema.json").read_bytes()
    packaged = {name for name in names if ".dist-info/" not in name}
    assert packaged == expected | {SCHEMA}
    assert {f"{name.split('/')[0]}/py.typed" for name in packaged} <= packaged
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


@pytest.mark.parametrize("task", [("--defender", "solver"), ("--task", "puzzle")], ids=" ".join)
def test_the_main_job_runs_from_an_empty_folder(installed, tmp_path, task):
    arena = installed / "arena"
    run(arena, "run", *SMALL, *task, cwd=tmp_path)
    scores = json.loads(run(arena, "score", "runs", "--format", "json", cwd=tmp_path).stdout)
    assert [row["solved"] for row in scores["rows"]] == [3]
    replayed = run(arena, "replay", "runs", cwd=tmp_path)
    assert "3 of 3" in replayed.stdout + replayed.stderr
    run(arena, "report", "runs", "--no-search", "-o", "report.html", cwd=tmp_path)
    assert "<script" in (tmp_path / "report.html").read_text("utf-8")


def test_a_missing_extra_gives_a_command_that_works_without_a_checkout(installed, tmp_path):
    refusal = run(installed / "arena", "mcp", *SMALL, cwd=tmp_path, status=2).stderr
    run(*shlex.split(refusal.partition("anywhere: ")[2]), cwd=tmp_path)
    run(installed / "python", "-c", "import agentarena.integrations.mcp.server", cwd=tmp_path)


def test_an_editable_install_imports_the_checkout(tmp_path):
    """The schema is copied to site-packages/agentarena, which must not hide the package."""
    programs = environment_with(tmp_path / "venv", "--editable", ROOT)
    script = "import agentarena; print(agentarena.__file__)"
    found = run(programs / "python", "-c", script, cwd=tmp_path).stdout.strip()
    assert found == str(ROOT / "agentarena" / "__init__.py")
    run(programs / "arena", "run", *SMALL, "--defender", "solver", cwd=tmp_path)
