"""`arena doctor`."""

import hashlib
import json

import pytest
from typer.testing import CliRunner

from agentarena import load_config
from agentarena.cli import app
from agentarena.running.jobs.doctor import check_up
from tests.engine_pool.helpers import ScriptedPikafish, installed
from tests.support.chat_server import chat_server
from tests.support.running import arena


def check(config=None):
    return check_up(load_config(config), ["xiangqi"], depth=2)


def doctor_of(pikafish):
    """Run the command in this process, where the installed engines can be hidden from it."""
    flags = ["--game", "xiangqi", "--engine-path", str(pikafish.path), "--depth", "2"]
    return CliRunner().invoke(app, ["doctor", *flags])


def test_it_searches_with_each_engine_and_calls_the_endpoint_once(pikafish, monkeypatch):
    monkeypatch.setenv("PIKAFISH_PATH", str(pikafish.path))  # Not the machine's own.
    installed("stockfish")
    installed("fairy-stockfish")
    with chat_server(lambda request: "OK") as server:
        flags = ["--model", "m", "--base-url", server.url, "--defender", "fairy-stockfish"]
        ran = arena("doctor", "--depth", 2, "--format", "json", *flags)
    report = json.loads(ran.stdout)
    assert (ran.returncode, report["ok"]) == (0, True)
    moved = {(engine["game"], engine["backend"]) for engine in report["engines"] if engine["move"]}
    assert moved >= {("xiangqi", "fairy-stockfish"), ("chess", "stockfish"), ("chess", "solver")}
    assert report["defender"]["differences"] == ["backend is fairy-stockfish, not pikafish"]
    assert report["models"][0]["served_model"] == "served"
    (request,) = server.requests
    assert request["max_tokens"] == 16
    assert len(json.dumps(request["messages"])) < 100


@pytest.mark.usefixtures("nothing_installed")
def test_a_bad_network_fails_with_its_cause_and_no_endpoint_is_called(pikafish, monkeypatch):
    pikafish.network.write_bytes(b"junk")
    with chat_server(lambda request: "OK") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ran = doctor_of(pikafish)
    assert (ran.exit_code, server.requests) == (1, [])
    assert "[FAIL]    pikafish for xiangqi: pikafish cannot load its network" in ran.stdout
    assert all(f"{system}: " in ran.stdout for system in ("Debian", "macOS", "Windows"))
    assert "for chess" not in ran.stdout


@pytest.mark.usefixtures("nothing_installed")
@pytest.mark.parametrize(("backend", "ok"), [("auto", True), ("pikafish", False)])
async def test_a_missing_engine_has_install_steps_and_fails_only_if_named(backend, ok):
    report = await check({"defender": backend})
    missing = {e.backend: list(e.install) for e in report.engines if e.status == "missing"}
    assert missing == {
        name: ["Debian", "macOS", "Windows"] for name in ("pikafish", "fairy-stockfish")
    }
    assert report.ok is ok


@pytest.mark.usefixtures("nothing_installed")
async def test_the_papers_defender_is_its_build_network_and_settings(tmp_path, monkeypatch):
    later = ScriptedPikafish(tmp_path / "later")
    defender = (await check({"defender": {"engine_path": later.path}})).defender
    assert (defender.standard, defender.is_papers) == (True, False)
    assert defender.differences == [
        "the build is not fd168f68",
        "the network's SHA-256 does not begin a2f41d4d",
    ]

    papers = ScriptedPikafish(tmp_path / "papers", name="Pikafish dev-20260601-fd168f68")
    digest = hashlib.sha256(papers.network.read_bytes()).hexdigest()
    monkeypatch.setattr("agentarena_uci.profiles._PAPERS_NETWORK", digest[:8])
    assert (await check({"defender": {"engine_path": papers.path}})).defender.is_papers
    defender = (await check({"defender": {"engine_path": papers.path, "depth": 9}})).defender
    assert (defender.standard, defender.differences) == (False, ["depth is 9, not 18"])
    assert papers.commands().count("go depth 2") == 2  # The cache answered neither.


@pytest.mark.usefixtures("nothing_installed")
async def test_a_refused_key_fails_and_is_not_shown(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-secret-value")
    refusal = (401, {"error": {"message": "Incorrect key sk-very-secret-value"}})
    with chat_server(lambda request: refusal) as server:
        model = {"name": "m", "base_url": server.url, "api_key_env": "MY_KEY"}
        report = await check({"models": [model, "random"]})
    assert [model.status for model in report.models] == ["failed", "ok"]
    assert (report.ok, len(server.requests)) == (False, 1)
    assert "401" in report.models[0].problem
    assert "very-secret" not in repr(report)
