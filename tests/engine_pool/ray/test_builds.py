"""A node finds its own copy of an engine, and answers only if it is the coordinator's build."""

import asyncio
import os
import shutil

import pytest

from agentarena.core.engine import EngineOptions
from agentarena.engine_pool.choosing import find_engine
from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.ray.actor import EngineActor
from agentarena.engine_pool.ray.builds import EngineSpec, RefusedError, describe_build
from agentarena.engine_pool.searcher import PooledEngine
from tests.engine_pool.helpers import START, XIANGQI, scripted_move, until
from tests.engine_pool.ray.helpers import OPENINGS, Installation, open_engine, retrain
from tests.engine_pool.scripted_pikafish import NAME
from tests.support.needs import ROOT
from tests.support.running import arena

pytestmark = pytest.mark.opt_in


class Elsewhere:
    """A node's actor, without Ray, on a machine where the coordinator's files do not exist."""

    def __init__(self, coordinator, monkeypatch):
        self.pikafish = Installation(coordinator.folder.with_name("node")).pikafish
        self.actor = EngineActor(1)
        self._coordinator, self._monkeypatch = coordinator, monkeypatch

    async def check(self, backend="pikafish", variable="PIKAFISH_PATH"):
        own = self._coordinator.pikafish
        options = EngineOptions(str(own.path), str(own.network))
        self.engine = find_engine(XIANGQI, backend, options, options)
        async with EnginePool() as pool:
            identity = (await PooledEngine.open(pool, XIANGQI, self.engine, 600)).identity
        self.spec = EngineSpec(0, "xiangqi", options, identity, 600, describe_build(self.engine))
        shutil.rmtree(self._coordinator.folder)
        self._monkeypatch.delenv("PIKAFISH_PATH")
        path = self.pikafish.folder if variable == "PATH" else self.pikafish.path
        self._monkeypatch.setenv(variable, str(path))
        return await self.actor.check(self.spec)

    async def search(self, is_retry=False):
        def question(engine, channel):
            return engine.search(channel, START)

        return await self.actor.attempt(self.spec, question, is_retry)


@pytest.fixture
async def elsewhere(coordinator, monkeypatch):
    node = Elsewhere(coordinator, monkeypatch)
    yield node
    await node.actor.close()


def first_on_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def rebuild(pikafish):
    pikafish.path.write_text(f"{pikafish.path.read_text()}# rebuilt\n")


def rename(pikafish):
    pikafish.call_itself("Pikafish 2")


@pytest.mark.parametrize("variable", ["PIKAFISH_PATH", "PATH"])
async def test_a_node_uses_its_own_files(elsewhere, variable):
    assert await elsewhere.check(variable=variable) == 1
    assert (await elsewhere.search()).move == scripted_move(START)
    network = f"setoption name EvalFile value {elsewhere.pikafish.network}"
    assert network in elsewhere.pikafish.commands()


async def test_an_engine_with_no_variable_is_found_by_its_files_name(elsewhere, monkeypatch):
    monkeypatch.chdir(elsewhere.pikafish.folder)
    with pytest.raises(RefusedError, match="the network's SHA-256 is absent"):
        await elsewhere.check("uci", "PATH")


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (retrain, "the network's SHA-256 is "),
        (rename, f"calls itself 'Pikafish 2', not '{NAME}'"),
        (lambda pikafish: pikafish.path.unlink(), "which does not exist"),
        (lambda pikafish: pikafish.network.unlink(), "needs its network"),
    ],
)
async def test_each_difference_is_named_before_any_search(elsewhere, change, difference):
    change(elsewhere.pikafish)
    with pytest.raises(RefusedError, match=difference):
        await elsewhere.check()
    assert not any(command.startswith("go") for command in elsewhere.pikafish.commands())


async def test_another_binary_answers_if_it_behaves_alike(elsewhere):
    rebuild(elsewhere.pikafish)
    assert await elsewhere.check() == 1
    assert (await elsewhere.search()).move == scripted_move(START)


async def test_other_node_counts_are_refused_even_from_the_same_file(elsewhere):
    elsewhere.pikafish.counts(10)
    with pytest.raises(RefusedError, match="does not search the fixed positions alike"):
        await elsewhere.check()


@pytest.mark.parametrize("change", [rebuild, retrain, rename])
async def test_a_build_that_changes_in_mid_run_is_refused(elsewhere, change):
    await elsewhere.check()
    change(elsewhere.pikafish)
    with pytest.raises(RefusedError):
        await elsewhere.search(is_retry=True)
    assert not elsewhere.pikafish.searches()


async def test_a_restarted_actor_checks_the_build_again(elsewhere):
    await elsewhere.check()
    await elsewhere.actor.close()
    retrain(elsewhere.pikafish)
    elsewhere.actor = EngineActor(1)
    with pytest.raises(RefusedError, match="the network's SHA-256 is "):
        await elsewhere.search()


async def test_a_node_whose_files_change_hands_its_searches_on(cluster, caplog):
    cluster.second.pikafish.will("wait")  # So that its next search needs a new process.
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        retrain(cluster.second.pikafish)
        answers = await asyncio.gather(*map(engine.search, OPENINGS))
    assert [answer.move for answer in answers] == list(map(scripted_move, OPENINGS))
    assert "refused Ray node second" in caplog.text
    assert "pikafish's files changed during the run" in caplog.text


async def test_a_node_that_cannot_import_agentarena_is_named(cluster, caplog, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['agentarena'] = None")
    await asyncio.to_thread(cluster.new_node("bare", PYTHONPATH=first_on_path(tmp_path)).start)
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        await until(lambda: "Ray node bare" in caplog.text)
        assert (await engine.search(START)).move == scripted_move(START)
    [warning] = (line for line in caplog.messages if "Ray node bare" in line)
    assert "No module named 'agentarena" in warning


async def test_other_builds_never_answer_and_a_good_node_that_joins_does(cluster, caplog, tmp_path):
    solver = shutil.copytree(ROOT / "engines/agentarena_solver", tmp_path / "old/agentarena_solver")
    (solver / "choice.py").write_text(f"{(solver / 'choice.py').read_text()}# older\n")
    stale = cluster.new_node("stale", PYTHONPATH=first_on_path(solver.parent))
    good = cluster.new_node("good", cpus=4)
    retrain(cluster.second.pikafish)
    cluster.head.pikafish.will("wait")
    async with open_pool("ray") as pool:
        engine = await open_engine(pool)
        await open_engine(pool, "solver")
        assert pool.cores == 1
        searches = asyncio.gather(*map(engine.search, OPENINGS))
        await asyncio.to_thread(stale.start)
        await until(lambda: "refused Ray node stale" in caplog.text)
        assert not searches.done()
        await asyncio.to_thread(good.start)
        await until(lambda: len(good.pikafish.searches()) == len(OPENINGS) - 1)
        assert pool.cores == 5
        cluster.head.pikafish.release()
        assert [answer.move for answer in await searches] == list(map(scripted_move, OPENINGS))
    second, late = (line for line in caplog.messages if line.startswith("refused"))
    assert "Ray node second (127.0.0.1" in second
    assert "the network's SHA-256 is " in second
    assert "the code of agentarena_solver is " in late
    assert cluster.second.pikafish.commands() == stale.pikafish.searches() == []


def test_a_run_that_no_node_can_serve_stops_before_it_starts(cluster, tmp_path):
    rebuild(cluster.head.pikafish)
    cluster.head.pikafish.counts(10)
    rename(cluster.second.pikafish)
    run = arena("run", "--model", "random", "--set", "run.executor=ray", "-o", tmp_path / "runs")
    assert (run.returncode, run.stdout) == (2, "")
    error = run.stderr.splitlines()[-1]
    assert f"no node of the Ray cluster at {cluster.address} can run pikafish" in error
    for part in ("node head", "binary's SHA-256", "node second", "calls itself 'Pikafish 2'"):
        assert part in error
    assert not list(tmp_path.glob("runs/**/*.json*"))
