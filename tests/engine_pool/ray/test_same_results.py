"""A cluster changes where the searches run, and nothing else."""

import json
from contextlib import ExitStack

import pytest
import yaml

from agentarena import score
from tests.support.running import arena, records_in, start_arena, wait_until

pytestmark = pytest.mark.opt_in

ENDGAMES = {
    "model": "random",
    "cases": {"limit": 6},
    "defender": {"backend": "fairy-stockfish", "depth": 5, "hash_mb": 16},
    "run": {"trials": 1, "workers": 6},
}
MATCH = {
    "task": "match",
    "game": "chess",
    "model": {"name": "stockfish", "depth": 2, "hash_mb": 16},
    "match": {
        "opponents": [{"engine": "stockfish", "depth": 3, "games": 2}],
        "judge": {"engine": "stockfish", "depth": 6},
        "max_plies": 20,
    },
}


@pytest.fixture
def cold(monkeypatch, tmp_path):
    """Gives the commands that follow an empty cache."""
    return lambda name: monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path / f"{name}-cache"))


@pytest.mark.parametrize(
    "command",
    [
        ("prove", "--limit", 4, "--nodes", 3000, "--follow-up-nodes", 300, "--trees"),
        ("generate", "--count", 2, "--plies", 3, "--seed", 1, "--format", "json"),
    ],
    ids=lambda command: command[0],
)
def test_proofs_and_fresh_cases_are_the_same(cluster, cold, command, monkeypatch, tmp_path):
    """The cluster is found as after `ray start`, which leaves its address in a file."""
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text(cluster.address)
    cold("local")
    local = arena(*command)
    cold("ray")
    spread = arena(*command, "--executor", "ray", "-v")
    assert any(entry.get("proven") or entry.get("mate_plies") for entry in json.loads(local.stdout))
    assert (spread.returncode, spread.stdout) == (local.returncode, local.stdout)
    assert f"the Ray cluster at {cluster.address}: 2 nodes, 3 CPUs" in spread.stderr


def outcome_of(folder):
    games = [(r["case"], r["moves"], r["result"], r["opponent"]) for r in records_in(folder)]
    return games, [path.read_text() for path in sorted(folder.rglob("*.judgement"))]


def test_a_node_killed_in_mid_run_changes_no_move_verdict_or_acpl(cluster, cold, tmp_path):
    victim = cluster.second
    victim.trap("fairy-stockfish", ENDGAMES["defender"]["depth"])
    victim.trap("stockfish", MATCH["match"]["judge"]["depth"])

    def start_both(executor):
        cold(executor)
        for name, config in (("endgames", ENDGAMES), ("match", MATCH)):
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(config))
            flags = ["-c", tmp_path / f"{name}.yaml", "-o", tmp_path / executor / name]
            run = start_arena("run", *flags, "--set", f"run.executor={executor}")
            stack.enter_context(run)
            stack.callback(run.kill)
            yield run

    with ExitStack() as stack:
        spread = list(start_both("ray"))
        wait_until(
            lambda: victim.has_caught("fairy-stockfish") and victim.has_caught("stockfish"), 200
        )
        victim.kill()
        for run in [*spread, *start_both("local")]:
            _, said = run.communicate(timeout=200)
            assert run.returncode == 0, said
            assert ("lost Ray node second" in said) == (run in spread), said

    for name, count in (("endgames", 6), ("match", 2)):
        games, judgements = outcome_of(tmp_path / "ray" / name)
        assert len(games) == count
        assert len(judgements) == (count if name == "match" else 0)
        assert (games, judgements) == outcome_of(tmp_path / "local" / name)
    [on_ray], [locally] = (score([tmp_path / each / "match"]).rows for each in ("ray", "local"))
    assert on_ray.acpl == locally.acpl > 0


def test_a_data_set_is_the_same(cluster, cold, tmp_path):
    keys = "positions={count: 12, judge: {engine: stockfish, depth: 6}}"
    for executor in ("local", "ray"):
        cold(executor)
        output = tmp_path / f"{executor}.jsonl"
        done = arena("dataset", "--set", keys, "-o", output, "--executor", executor, "-v")
        assert done.returncode == 0, done.stderr
    assert f"the Ray cluster at {cluster.address}" in done.stderr
    assert output.read_bytes() == (tmp_path / "local.jsonl").read_bytes()
    assert output.read_bytes().count(b"\n") == 12
