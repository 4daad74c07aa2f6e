"""Chooses where engines run: on this machine, or on a Ray cluster."""

from agentarena.engine_pool.pool import EnginePool


def open_pool(executor: str) -> EnginePool:
    """Return a pool to use with `async with`. Its engines must come from `find_engine`."""
    if executor == "ray":
        from agentarena.engine_pool.ray.pool import ClusterPool

        return ClusterPool()
    return EnginePool()
