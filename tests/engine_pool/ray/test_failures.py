"""Searches, actors, clusters and coordinators that end badly."""

import asyncio
import os
import re
import signal

import psutil
import pytest

from agentarena.core.engine import PositionRefusedError
from agentarena.core.errors import EngineError
from agentarena.core.game import Position
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.ray import cluster as ray_cluster
from agentarena.engine_pool.ray import pool as cluster_pool
from tests.engine_pool.helpers import CASES, REFUSED, START, is_alive, scripted_move, until
from tests.engine_pool.ray.helpers import OPENINGS, Cluster, has_nothing_running, open_engine
from tests.engine_pool.test_pool import launcher_for
from tests.support.running import start_arena, wait_until

pytestmark = pytest.mark.opt_in


async def test_searches_fill_the_cluster_and_fail_as_they_do_locally(cluster, coordinator, caplog):
    head, second = cluster.head.pikafish, cluster.second.pikafish
    head.will("wait")
    second.will("wait", "wait")
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        assert pool.cores == 3

        searches = asyncio.gather(*map(engine.search, OPENINGS))
        await until(lambda: (len(head.searches()), len(second.searches())) == (1, 2))
        searches.cancel()
        await asyncio.gather(searches, return_exceptions=True)
        await until(lambda: not any(map(is_alive, head.searches() + second.searches())))
        assert len(head.searches() + second.searches()) == 3

        # Of two idle nodes the same is always chosen, unless its engine has just crashed.
        for pikafish in (head, second):
            pikafish.will(*["-"] * len(pikafish.searches()), "crash", "-", "illegal")
        assert (await engine.search(START)).move == scripted_move(START)
        for name in ("head", "second"):
            assert f", on Ray node {name}" in caplog.text
        with pytest.raises(EngineError, match=r"a0i9, which is not a legal move .* on Ray node"):
            await engine.search(OPENINGS[0])
        with pytest.raises(PositionRefusedError):
            await engine.search(Position(CASES[REFUSED[0]].fen))
    assert not coordinator.pikafish.searches()


async def test_ray_restarts_a_dead_actor_and_repeats_its_searches(cluster, coordinator, caplog):
    """Each engine reads nothing, and is a launcher's child, so only the reaper can end it."""
    for machine in (coordinator, *cluster.nodes):
        launcher_for(machine.pikafish)
        machine.pikafish.path.write_text('#!/bin/sh\n"${0%/*}/program"\nexit $?\n')
    cluster.head.pikafish.will("wait")
    cluster.second.pikafish.will("wait", "wait")
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        searches = asyncio.gather(*map(engine.search, OPENINGS[:3]))
        await until(lambda: [len(node.pikafish.searches()) for node in cluster.nodes] == [1, 2])
        stuck = cluster.second.pikafish.searches()
        [actor] = cluster.second.named("ray::EngineActor")
        actor.kill()
        await until(lambda: len(cluster.second.pikafish.searches()) == 4)
        await until(lambda: not any(map(is_alive, stuck)))
        cluster.head.pikafish.release()
        assert [answer.move for answer in await searches] == list(map(scripted_move, OPENINGS[:3]))
        assert pool.cores == 3
    assert "Ray node" not in caplog.text


async def test_a_node_whose_actor_freezes_is_dropped(cluster, caplog, monkeypatch):
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        [actor] = cluster.second.named("ray::EngineActor")
        actor.suspend()
        monkeypatch.setattr(ray_cluster, "SPARE_SECONDS", -595)  # The engine's own limit is 600 s.
        answers = await asyncio.gather(*map(engine.search, OPENINGS[:3]))
        assert [answer.move for answer in answers] == list(map(scripted_move, OPENINGS[:3]))
        assert pool.cores == 1
    assert re.search("lost Ray node second .*: it gave no answer for 5 s", caplog.text)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_engine_on_any_node_outlives_the_run(cluster, tmp_path, number, status):
    for node in cluster.nodes:
        node.pikafish.will("hang")
    flags = ["--model", "random", "--limit", 6, "--set", "run.executor=ray", "-o", tmp_path / "out"]
    with start_arena("run", *flags, start_new_session=True) as run:
        try:
            wait_until(lambda: all(node.pikafish.has_hung() for node in cluster.nodes), 120)
            children = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
            assert all(node.ours() for node in cluster.nodes)
            os.killpg(run.pid, number)
            run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == status
    wait_until(lambda: has_nothing_running(cluster) and not any(map(is_alive, children)))


async def test_a_node_whose_ray_dies_ends_its_engines(cluster, caplog):
    cluster.second.pikafish.will("hang")
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        searches = asyncio.gather(*map(engine.search, OPENINGS[:3]))
        await until(cluster.second.pikafish.has_hung)
        [raylet] = cluster.second.named("raylet/raylet")
        raylet.kill()
        await until(lambda: not cluster.second.ours())
        assert [answer.move for answer in await searches] == list(map(scripted_move, OPENINGS[:3]))
    cluster.second.kill()
    assert "lost Ray node second" in caplog.text


async def test_losing_the_whole_cluster_is_an_error_that_this_process_survives(monkeypatch):
    monkeypatch.setattr(cluster_pool, "NO_NODE_SECONDS", 1)
    with Cluster() as doomed:
        for name, value in doomed.variables.items():
            monkeypatch.setenv(name, value)
        doomed.head.pikafish.will("hang")
        async with open_pool("ray") as pool:
            engine = await open_engine(pool)
            searches = asyncio.gather(*map(engine.search, OPENINGS[:3]), return_exceptions=True)
            await until(doomed.head.pikafish.has_hung)
            for process in doomed.head.named("raylet/raylet", "gcs/gcs_server"):
                process.kill()
            errors = await asyncio.wait_for(searches, 100)
        await until(lambda: has_nothing_running(doomed))
    for error in errors:
        assert isinstance(error, EngineError)
        assert "has had no usable node for 1 s: lost Ray node head" in str(error)
