"""The pool that sends each search to a free node of a Ray cluster."""

import asyncio
from dataclasses import dataclass
from typing import Self, TypeVar

import anyio

from agentarena.core.engine import Engine, EngineCrashedError, PositionRefusedError
from agentarena.core.errors import EngineError, UserError
from agentarena.core.text import counted
from agentarena.engine_pool.choosing import options_of
from agentarena.engine_pool.pool import EnginePool, Question, Runner
from agentarena.engine_pool.ray.builds import EngineSpec, RefusedError, describe_build
from agentarena.engine_pool.ray.cluster import Cluster, Node
from agentarena.engine_pool.ray.connection import RayFailedError
from agentarena.records.record import EngineIdentity
from agentarena.system.log import log

_T = TypeVar("_T")

NO_NODE_SECONDS = 60.0
"""How long searches wait for a node, once there is none."""

_SLOW_NODE_SECONDS = 20


class ClusterPool(EnginePool):
    """This machine's copy of an engine is started only to learn what the nodes must match."""

    def __init__(self) -> None:
        super().__init__()
        self._cluster = Cluster()

    @property
    def cores(self) -> int:
        return max(1, sum(node.cores for node in self._cluster.live_nodes))

    async def __aenter__(self) -> Self:
        cluster = self._cluster
        # Not in a task group, which would wrap the errors of the caller's block.
        self._following = asyncio.create_task(cluster.follow())
        self._following.add_done_callback(lambda _: cluster.notify())
        try:
            await cluster.wait_until(lambda: cluster.has_connected or self._following.done())
            if self._following.done():
                self._following.result()
            if not cluster.nodes:
                raise UserError(f"{cluster} has no node with a CPU")
        except BaseException:
            await self.__aexit__()
            raise
        nodes, cpus = counted(len(cluster.nodes), "node"), counted(self.cores, "CPU")
        log.info("engines run on {ray}: {nodes}, {cpus}", ray=str(cluster), nodes=nodes, cpus=cpus)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._following.cancel()
        await super().__aexit__()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._following])

    async def place(
        self, engine: Engine, identity: EngineIdentity, timeout: float, here: Runner
    ) -> Runner:
        await self.end_idle()
        cluster, options, build = self._cluster, options_of(engine), describe_build(engine)
        spec = EngineSpec(len(cluster.specs), engine.game.name, options, identity, timeout, build)
        cluster.specs.append(spec)
        cluster.notify()
        with anyio.move_on_after(_SLOW_NODE_SECONDS):
            await cluster.wait_until(lambda: cluster.nodes_for(spec) == cluster.live_nodes)
        await cluster.wait_until(lambda: cluster.nodes_for(spec) or not cluster.live_nodes)
        if not cluster.live_nodes:
            raise UserError(f"no node of {cluster} can run {engine.name}: {cluster.why_no_node()}")
        return _ClusterRunner(cluster, spec)


@dataclass(frozen=True)
class _ClusterRunner:
    cluster: Cluster
    spec: EngineSpec

    async def attempt(self, question: Question[_T], *, is_retry: bool) -> _T:
        """Ask one node after another. A dropped node uses up none of the engine's attempts."""
        while True:
            async with self.cluster.queue:
                await self.cluster.wait_until(lambda: self._free_nodes(is_retry))
                node = min(self._free_nodes(is_retry), key=lambda n: n.busy_cores / n.cores)
            node.busy_cores += node.search_cores[self.spec.number]
            try:
                answer: _T = await self.cluster.call(node, "attempt", self.spec, question, is_retry)
            except (RefusedError, RayFailedError):
                continue
            except PositionRefusedError:
                raise
            except EngineError as error:
                node.last_search_failed = True
                kind = EngineCrashedError if isinstance(error, EngineCrashedError) else EngineError
                raise kind(f"{error}, on Ray node {node.label}") from None
            finally:
                node.busy_cores -= node.search_cores[self.spec.number]
                self.cluster.notify()
            node.last_search_failed = False
            return answer

    def _free_nodes(self, is_retry: bool) -> list[Node]:
        """Return the nodes with room for a search. Raises `EngineError` if all are long gone."""
        cluster, nodes = self.cluster, self.cluster.nodes_for(self.spec)
        if (
            not cluster.live_nodes
            and anyio.current_time() > cluster.last_drop_time + NO_NODE_SECONDS
        ):
            waited = f"has had no usable node for {NO_NODE_SECONDS:g} s"
            raise EngineError(f"{cluster} {waited}: {cluster.why_no_node()}")
        if is_retry:
            nodes = [node for node in nodes if not node.last_search_failed] or nodes
        return [n for n in nodes if n.busy_cores + n.search_cores[self.spec.number] <= n.cores]
