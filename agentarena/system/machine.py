"""What this machine, container or cluster job really allows: cores, memory and open files."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from agentarena.core.errors import UserError

if sys.platform != "win32":
    import resource

_CGROUP = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEGABYTE = 1 << 20

_SYNCING_THREADS = 64
"""The threads that sync journals. Each may have a folder open."""
_WRITING_THREADS = 40
"""anyio's worker threads. A record that one writes takes the place of an open journal."""
_ENGINES_A_CORE = 4
_FILES_AN_ENGINE = 4
_SPARE_FILES = 16
"""Descriptors kept free for starting an engine, importing a module or reading the cache."""

_SMALL_STACK = 1 * _MEGABYTE
_MEMORY_A_CALL = 4 * _MEGABYTE
"""A reply of 128,000 tokens has half a megabyte, and is copied as it is read and stored."""
_SPARE_MEMORY = 64 * _MEGABYTE
_M_ARENA_MAX = -8


def cores() -> int:
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
    for group in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in _words(group / name))
                if quota > 0:
                    count = min(count, math.ceil(quota / period))
    return count


def free_memory_mb() -> int:
    """Return the least that the machine, or any group that this process is in, has left."""
    free = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                free = min(free, int(*_words(group / name)) - _memory_in_use(group))
    return max(0, free) // _MEGABYTE


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and its ancestors, in cgroups of either version.

    A cluster job's limit is on an ancestor. A container may see its own group as the root.
    """
    yield from (_CGROUP, _CGROUP / controller)
    with suppress(OSError):
        for line in os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, own = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, group = _CGROUP / (controllers and controller), PurePosixPath(own[1:])
                yield from (root / each for each in (group, *group.parents))


def _memory_in_use(group: Path) -> int:
    """Return what a group uses, less its cache of files, which the kernel gives back on demand."""
    for name, prefix in (("memory.current", ""), ("memory.usage_in_bytes", "total_")):
        with suppress(OSError, ValueError, KeyError):
            words = _words(group / "memory.stat")
            sizes = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            cached = sizes[f"{prefix}active_file"] + sizes[f"{prefix}inactive_file"]
            return max(0, int(*_words(group / name)) - cached)
    return 0


def _words(path: Path) -> list[str]:
    return path.read_text("ascii").split()


def engines_allowed() -> int:
    """Return how many engine processes may exist, so that their pipes leave files for the rest."""
    wanted = _ENGINES_A_CORE * cores()
    limit = _allow_open_files(4 * _FILES_AN_ENGINE * wanted)
    return max(1, min(wanted, limit // 4 // _FILES_AN_ENGINE))


def workers_allowed(wanted: int, *, endpoints: int = 1) -> tuple[int, str | None]:
    """Return how many calls can be in flight with room to store every reply, and why if fewer.

    It raises the limit on open files first. A worker holds its trial's journal open, and each of
    the `endpoints` that it calls in turn keeps a socket for it. Raises `UserError` if there is no
    room for even one call.
    """
    prepare_threads()
    taken = _SPARE_FILES + _FILES_AN_ENGINE * engines_allowed()
    if sys.platform != "win32":
        taken += psutil.Process().num_fds()
    limit = _allow_open_files(taken + (endpoints + 1) * wanted + _SYNCING_THREADS)
    by_files = _calls_within(limit - taken, endpoints + 1, _SYNCING_THREADS, 1)
    room, threads = _address_space_left() - 2 * _SPARE_MEMORY, _SYNCING_THREADS + _WRITING_THREADS
    by_memory = _calls_within(room, _MEMORY_A_CALL, threads, _SMALL_STACK)
    allowed = min(wanted, by_files, by_memory)
    if allowed == wanted:
        return wanted, None
    cause = _memory_limit() if by_memory < by_files else f"only {limit:,} open files (ulimit -n)"
    if allowed < 1:
        raise UserError(f"this process may have {cause}, too little to store a reply; raise that")
    return allowed, (
        f"{allowed:,} calls will be in flight at most, not {wanted:,}, since this process may "
        f"have {cause}; raise that for more"
    )


def _calls_within(room: int, a_call: int, threads: int, a_thread: int) -> int:
    """Return how many calls fit, where each may also keep one of the `threads` busy."""
    return max(room // (a_call + a_thread), (room - threads * a_thread) // a_call)


def _allow_open_files(count: int) -> int:
    """Raise the soft limit on open files towards `count` as far as it goes, and return it."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
        while soft != resource.RLIM_INFINITY and soft < wanted:
            try:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
            except (OSError, ValueError):  # macOS allows less than its hard limit says.
                wanted = (soft + wanted) // 2
        if soft != resource.RLIM_INFINITY:
            return soft
    return sys.maxsize


def prepare_threads() -> None:
    """Make threads small if address space is limited. It saves most before numpy loads.

    Each would otherwise set aside 8 MB for its stack and 64 MB for glibc's heap, and each of
    OpenBLAS's over 100 MB. That is never used, but `ulimit -v` counts it.
    """
    if _address_limit():
        threading.stack_size(_SMALL_STACK)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def memory_is_short() -> str | None:
    """Return why no further call should start, if its reply might not fit in memory."""
    if _address_space_left() >= _SPARE_MEMORY:
        return None
    return f"this process may have {_memory_limit()}, and has nearly used it up; raise that"


def _memory_limit() -> str:
    return f"only {_address_limit() // _MEGABYTE:,} MB of address space (ulimit -v)"


def _address_space_left() -> int:
    limit = _address_limit()
    return limit - psutil.Process().memory_info().vms if limit else sys.maxsize


def _address_limit() -> int:
    """Return the limit in bytes, or 0 for none. Only Linux enforces one."""
    if sys.platform == "linux":
        return max(0, resource.getrlimit(resource.RLIMIT_AS)[0])
    return 0
