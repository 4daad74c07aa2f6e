"""The Ray driver: the one process that imports Ray, with an actor on each node that it calls."""

import asyncio
import os
import pickle
import socket
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import ActorUnschedulableError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from agentarena.core.errors import ArenaError, EngineError
from agentarena.engine_pool.ray.actor import EngineActor
from agentarena.engine_pool.ray.connection import CLOSING_SECONDS, LENGTH_BYTES, RayFailedError


class Driver:
    def __init__(self) -> None:
        # No CPU is reserved, so that neither the actors nor the calling program wait for the other.
        remote = ray.remote(num_cpus=0, max_restarts=10, max_task_retries=10)
        self._actor_class: Any = remote(EngineActor)
        self._actors: dict[str, Any] = {}

    async def connect(self, address: str, runtime_env: dict[str, Any] | None) -> str:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if runtime_env:  # It already holds whatever `ray job submit` gave.
            os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"
        # Ray would go on trying an address where nothing listens for minutes.
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and parts.port:
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
        ray.init(address, runtime_env=runtime_env, log_to_driver=False)
        return address if "://" in address else str(ray.get_runtime_context().gcs_address)

    async def nodes(self) -> list[dict[str, Any]]:
        return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]

    async def call(self, node: str, cores: int, method: str, *arguments: object) -> object:
        if node not in self._actors:
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            self._actors[node] = self._actor_class.options(scheduling_strategy=there).remote(cores)
        result = getattr(self._actors[node], method).remote(*arguments)
        try:
            return await result
        except asyncio.CancelledError:
            ray.cancel(result)
            raise

    async def kill(self, node: str) -> None:
        ray.kill(self._actors[node])

    async def close(self) -> None:
        """Have the actors end their engines gently, since Ray would kill them outright."""
        closing = [actor.close.remote().future() for actor in self._actors.values()]
        wait(closing, CLOSING_SECONDS - 1)
        ray.shutdown()


def _without_ray(error: Exception) -> ArenaError:
    """Return an error that the coordinator can unpickle without importing Ray."""
    if isinstance(error, RayTaskError):
        cause = error.cause
        return cause if isinstance(cause, ArenaError) else EngineError(repr(cause))
    print(error, file=sys.stderr, flush=True)
    if isinstance(error, ActorUnschedulableError):
        return RayFailedError("it left the cluster")
    lines = str(error).strip().splitlines() or [repr(error)]
    is_traceback = any(line.lstrip().startswith('File "') for line in lines)
    return RayFailedError(lines[-1] if is_traceback else lines[0])


def main() -> None:
    """Serve requests until the input closes, as it does however the coordinator ends."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    driver, loop, running = Driver(), asyncio.new_event_loop(), dict[int, Future[None]]()

    async def serve(number: int, method: str, *arguments: object) -> None:
        try:
            data = pickle.dumps((number, await getattr(driver, method)(*arguments)))
        except Exception as error:
            data = pickle.dumps((number, _without_ray(error)))
        replies.write(len(data).to_bytes(LENGTH_BYTES) + data)
        replies.flush()

    # The main thread never calls Ray, so it sees the end of its input even while Ray is stuck.
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            number, *request = pickle.load(sys.stdin.buffer)
            if request:
                running[number] = asyncio.run_coroutine_threadsafe(serve(number, *request), loop)
                running[number].add_done_callback(partial(running.pop, number))
            elif cancelled := running.get(number):
                cancelled.cancel()
    if ray.is_initialized():
        wait([asyncio.run_coroutine_threadsafe(driver.close(), loop)], CLOSING_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main()
