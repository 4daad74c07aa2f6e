"""Where engines run."""

from agentarena.running.engines.pool import EnginePool


def open_pool(executor: str) -> EnginePool:
    """Use it with `async with`."""
    return EnginePool()
