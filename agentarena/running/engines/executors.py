"""Where engines run."""

from agentarena.running.engines.pool import EnginePool


def open_pool(executor: str) -> EnginePool:
    """Use it with `async with`. Its engines must come from `find_engine`."""
    if executor == "ray":
        from agentarena.running.engines.cluster.pool import ClusterPool

        return ClusterPool()
    return EnginePool()
