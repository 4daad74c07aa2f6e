"""A run on nodes that each have a network namespace, with Ray's own time-outs."""

import os
import re
import subprocess

import pytest

from tests.engine_pool.ray.helpers import Cluster, has_nothing_running, retrain
from tests.engine_pool.ray.network import Network
from tests.support.running import ARENA, arena, records_in, wait_until

pytestmark = pytest.mark.opt_in

RUN = ["run", "--model", "random", "--limit", "4", "--trials", "1"]


def games_in(folder):
    return [(r["case"], r["moves"], r["result"], r["opponent"]) for r in records_in(folder)]


def test_a_run_survives_a_killed_node_and_one_that_is_cut_off(tmp_path):
    with Network() as network, Cluster(network, head_cpus=0) as cluster:
        killed, cut, other, joiner = map(cluster.new_node, ["killed", "cut", "other", "joiner"])
        for node in (killed, cut):
            node.pikafish.will("-", "hang")
            node.start()
        retrain(other.pikafish)

        log = tmp_path / "log"
        command = [*cluster.head.on_its_machine, *ARENA, *RUN, "-o", tmp_path / "ray"]
        environment = os.environ | cluster.variables | {"ARENA_CACHE_DIR": str(tmp_path / "cold")}
        with (
            log.open("w") as output,
            subprocess.Popen(
                [*command, "--set", "run.executor=ray"], env=environment, stderr=output
            ) as run,
        ):
            try:
                wait_until(lambda: killed.pikafish.has_hung() and cut.pikafish.has_hung(), 200)
                killed.kill()
                network.cut_off("cut")
                other.start()
                wait_until(lambda: "refused Ray node other" in log.read_text(), 200)
                joiner.start()
                assert run.wait(400) == 0, log.read_text()
            finally:
                run.kill()

        for node in (killed, cut):
            assert re.search(f"lost Ray node {node.name} .{node.ip}.*it left the", log.read_text())
        assert "restarting" not in log.read_text()
        assert joiner.pikafish.searches()
        assert not other.pikafish.searches()
        wait_until(lambda: has_nothing_running(cluster), 600)

    assert arena(*RUN, "-o", tmp_path / "local").returncode == 0
    assert len(games_in(tmp_path / "ray")) == 4
    assert games_in(tmp_path / "ray") == games_in(tmp_path / "local")
