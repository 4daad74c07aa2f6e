"""An engine pool on a thread of its own, which an environment can use from any other thread."""

import asyncio
import os
import threading
from concurrent.futures import Future
from functools import partial

import anyio
from anyio.from_thread import BlockingPortal

from agentarena.engine_pool.executors import open_pool
from agentarena.engine_pool.pool import EnginePool
from agentarena.system.stopping import sole_error


class PoolThread:
    """Runs the pool's event loop, so that plain and async callers can share the pool."""

    def __init__(self, executor: str) -> None:
        ready: Future[tuple[BlockingPortal, EnginePool]] = Future()

        # Not `start_blocking_portal`: a forked process would wait for ever to leave its block.
        async def serve() -> None:
            async with open_pool(executor) as pool, BlockingPortal() as portal:
                loop, closing = asyncio.get_running_loop(), asyncio.Event()
                self._stop = partial(loop.call_soon_threadsafe, closing.set)
                ready.set_result((portal, pool))
                await closing.wait()

        def run() -> None:
            try:
                anyio.run(serve)
            except BaseException as error:
                if ready.done():
                    raise
                ready.set_exception(sole_error(error))

        self._process = os.getpid()
        self._thread = threading.Thread(target=run, name="arena-engines", daemon=True)
        self._thread.start()
        self.portal, self.pool = ready.result()

    def close(self) -> None:
        """End the engines, unless they are another process's."""
        if self._process == os.getpid() and self._thread.is_alive():
            self._stop()
            if threading.current_thread() is not self._thread:  # Garbage is collected anywhere.
                self._thread.join()
