"""The one Ray test of the default suite. The others are opt-in, since a node is slow to start."""

from agentarena.engine_pool.executors import open_pool
from tests.engine_pool.helpers import START, scripted_move, until
from tests.engine_pool.ray.helpers import Cluster, has_nothing_running, open_engine


async def test_a_node_answers_with_its_own_engine_which_ends_with_the_pool(
    coordinator, monkeypatch
):
    with Cluster() as cluster:
        for name, value in cluster.variables.items():
            monkeypatch.setenv(name, value)
        async with open_pool("ray") as pool:
            engine = await open_engine(pool)
            assert (await engine.search(START)).move == scripted_move(START)
        assert len(cluster.head.pikafish.searches()) == 1
        assert not coordinator.pikafish.searches()
        await until(lambda: has_nothing_running(cluster))
