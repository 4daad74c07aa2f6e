"""How the cluster is found, and what is said when it is not."""

import socket
import subprocess
import sys

import pytest

from agentarena.core.errors import UserError
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.ray import cluster as ray_cluster
from tests.engine_pool.ray.helpers import LOOPBACK_ONLY
from tests.support.running import arena

pytestmark = pytest.mark.opt_in


@pytest.fixture
def address(monkeypatch):
    """RAY_ADDRESS names a port of ours, where nothing listens yet."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        given = LOOPBACK_ONLY | {"RAY_ADDRESS": f"127.0.0.1:{port.getsockname()[1]}"}
        for name, value in given.items():
            monkeypatch.setenv(name, value)
        yield port


def python(program):
    return subprocess.run([sys.executable, "-c", program], check=True, timeout=200)


def test_an_address_where_nothing_listens_is_the_users_error(address):
    run = arena("generate", "--executor", "ray")
    assert (run.returncode, run.stdout) == (2, "")
    [line] = run.stderr.splitlines()
    assert f"cannot reach Ray at 127.0.0.1:{address.getsockname()[1]}" in line
    assert "refused" in line


async def test_an_address_that_never_answers_is_given_up(address, monkeypatch):
    address.listen()
    monkeypatch.setattr(ray_cluster, "CONNECTING_SECONDS", 3)
    with pytest.raises(UserError, match=r"cannot reach Ray at .* no answer for 3 s"):
        await open_pool("ray").__aenter__()


async def test_a_cluster_of_one_machine_is_never_started(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(UserError, match="would start a cluster of this one machine"):
        await open_pool("ray").__aenter__()


async def test_without_ray_the_install_command_is_given(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r"ray is not installed.*pip install '\.\[ray\]'"):
        await open_pool("ray").__aenter__()


def test_the_runs_own_process_never_imports_ray(address):
    python("""
import sys, agentarena
try:
    agentarena.make_env(agentarena.load_config({"run": {"executor": "ray"}}))
except agentarena.UserError as error:
    assert "cannot reach Ray" in str(error) and "ray" not in sys.modules
else:
    sys.exit("it ran without a cluster")
""")


def test_the_calling_programs_ray_is_used_and_left_running(cluster, address, tmp_path):
    """RAY_ADDRESS leads nowhere, and the program holds every CPU."""
    python(f"""
import ray, agentarena
ray.init({cluster.address!r})
held = ray.util.placement_group([{{"CPU": 1}}] * 3)
assert held.wait(100)
overrides = {{"run.executor": "ray", "run.trials": 1, "run.output_dir": {str(tmp_path / "runs")!r}}}
config = agentarena.load_config({{"model": "random", "cases": {{"limit": 1}}}}, overrides)
assert agentarena.run_suite(config).trials_played == 1
assert ray.get(ray.put("still here")) == "still here"
""")
    assert any(node.pikafish.searches() for node in cluster.nodes)
