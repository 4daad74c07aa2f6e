"""Concurrent work whose results do not depend on which part finishes first."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


async def map_in_order(
    work: Callable[[_Item], Awaitable[_Result]],
    items: Sequence[_Item],
    at_once: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[_Result]:
    """Return `work` of each item, with at most `at_once` of them under way.

    The first error cancels the rest, and is raised.
    """
    results: dict[int, _Result] = {}
    waiting = enumerate(items)

    async def take_turns() -> None:
        for index, item in waiting:
            results[index] = await work(item)
            on_progress(len(results), len(items))

    try:
        async with anyio.create_task_group() as tasks:
            for _ in range(min(at_once, len(items))):
                tasks.start_soon(take_turns)
    except* Exception as failures:
        raise failures.exceptions[0] from None
    return [results[index] for index in range(len(items))]
