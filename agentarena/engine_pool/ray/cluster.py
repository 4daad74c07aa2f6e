"""Follows Ray's list of nodes, and has each node check its copy of each engine."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import anyio

from agentarena.core.errors import ArenaError, UserError
from agentarena.core.text import one_line
from agentarena.engine_pool.ray.builds import EngineSpec, RefusedError
from agentarena.engine_pool.ray.connection import Connection, RayFailedError, open_connection
from agentarena.system.extras import how_to_install
from agentarena.system.log import log

CONNECTING_SECONDS = 60.0
SPARE_SECONDS = 180.0
"""How long a node may take beyond an engine's own time limit, as for starting a worker."""

_POLL_SECONDS = 1
_MOST_NODES_NAMED = 5


@dataclass
class Node:
    connection: Connection
    id: str
    label: str
    cores: int
    busy_cores: int = 0
    search_cores: list[int] = field(default_factory=list)
    """The cores that one search takes, for each engine that the node has checked."""
    last_search_failed: bool = False
    why_dropped: str | None = None


class Cluster:
    def __init__(self) -> None:
        self.address, self._runtime_env = _find_cluster()
        self.specs: list[EngineSpec] = []
        self.nodes: dict[str, Node] = {}
        self.has_connected = False
        self.last_drop_time = 0.0
        self.queue = anyio.Lock()
        """Makes searches take free nodes in the order in which they were asked for."""
        self._changed = anyio.Event()

    def __str__(self) -> str:
        return f"the Ray cluster at {self.address}"

    @property
    def live_nodes(self) -> list[Node]:
        return [node for node in self.nodes.values() if not node.why_dropped]

    def nodes_for(self, spec: EngineSpec) -> list[Node]:
        return [node for node in self.live_nodes if spec.number < len(node.search_cores)]

    def why_no_node(self) -> str:
        last_nodes = list(self.nodes.values())[-_MOST_NODES_NAMED:]
        return "; ".join(str(node.why_dropped) for node in last_nodes)

    def notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            with anyio.move_on_after(_POLL_SECONDS):
                await self._changed.wait()

    async def call(self, node: Node, method: str, spec: EngineSpec, *arguments: object) -> Any:
        """Call a method of a node's `EngineActor`. A node that is refused or lost is dropped."""
        request = node.id, node.cores, method, spec, *arguments
        try:
            return await node.connection.call(spec.timeout + SPARE_SECONDS, "call", *request)
        except (RefusedError, RayFailedError) as error:
            await self._drop(node, error)
            raise

    async def follow(self) -> None:
        """Stay connected until cancelled. Raises `UserError` only if the first connection fails."""
        while True:
            async with open_connection() as connection:
                try:
                    # The address is kept, since `auto` could find another cluster the next time.
                    request = "connect", self.address, self._runtime_env
                    self.address = await connection.call(CONNECTING_SECONDS, *request)
                    await self._poll_nodes(connection)
                except RayFailedError as error:
                    if not self.has_connected:
                        raise _unreachable(self.address, error) from None
                    for node in self.live_nodes:
                        await self._drop(node, error)
            await anyio.sleep(_POLL_SECONDS)

    async def _poll_nodes(self, connection: Connection) -> None:
        checks: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                alive = {n["NodeID"]: n for n in await connection.call(CONNECTING_SECONDS, "nodes")}
                for node in self.live_nodes:
                    if node.id not in alive:
                        await self._drop(node, RayFailedError("it left the cluster"))
                for key, entry in alive.items():
                    if key not in checks and (cores := int(entry["Resources"].get("CPU", 0))):
                        self.nodes[key] = Node(connection, key, _label(entry), cores)
                        checks[key] = asyncio.create_task(self._check_engines(self.nodes[key]))
                self.has_connected = True
                self.notify()
                await anyio.sleep(_POLL_SECONDS)
        finally:
            for check in checks.values():
                check.cancel()

    async def _check_engines(self, node: Node) -> None:
        checked = node.search_cores
        while True:
            await self.wait_until(lambda: node.why_dropped or len(checked) < len(self.specs))
            if node.why_dropped:
                return
            try:
                # Added together, so that a node that joins answers nothing until all have passed.
                unchecked = self.specs[len(checked) :]
                checked.extend([await self.call(node, "check", spec) for spec in unchecked])
            except ArenaError as error:
                await self._drop(node, error)
            self.notify()

    async def _drop(self, node: Node, error: ArenaError) -> None:
        if node.why_dropped:
            return
        verb = "lost" if isinstance(error, RayFailedError) and node.search_cores else "refused"
        node.why_dropped = f"{verb} Ray node {node.label}: {one_line(str(error), 800)}"
        log.warning("{reason}", reason=node.why_dropped)
        self.last_drop_time = anyio.current_time()
        self.notify()
        with suppress(RayFailedError):  # Its other searches then fail, and are asked elsewhere.
            await node.connection.call(_POLL_SECONDS, "kill", node.id)


def _find_cluster() -> tuple[str, dict[str, Any] | None]:
    """Return the address and runtime environment: the calling program's, or else RAY_ADDRESS."""
    address = os.environ.get("RAY_ADDRESS") or "auto"
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        context = ray.get_runtime_context()
        is_client = address.startswith("ray://") and ray.util.client.ray.is_connected()
        return address if is_client else context.gcs_address, dict(context.runtime_env)
    if not find_spec("ray"):
        raise UserError(f"ray is not installed; {how_to_install('ray')}")
    if address == "local":
        raise UserError(
            "RAY_ADDRESS=local would start a cluster of this one machine; "
            "give a running cluster's address, or use the local executor"
        )
    return address, None


def _unreachable(address: str, error: RayFailedError) -> UserError:
    cause = one_line(str(error)).partition(" Please ")[0].rstrip(".")  # Ray advises its own flags.
    return UserError(
        f"cannot reach {'a Ray cluster' if address == 'auto' else f'Ray at {address}'}: {cause}. "
        "Set RAY_ADDRESS to the head's HOST:PORT, and run this on a machine that has joined it "
        "with `ray start`"
    )


def _label(entry: dict[str, Any]) -> str:
    address = entry["NodeManagerAddress"]
    name = entry["NodeManagerHostname"] if entry["NodeName"] == address else entry["NodeName"]
    return one_line(f"{name} ({address}, id {entry['NodeID'][:8]})")
