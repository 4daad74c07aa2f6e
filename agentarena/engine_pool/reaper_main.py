"""The reaper's process, which ends the engines once their parent is gone, however it went.

It reads process ids until its input closes, which the operating system does even after `kill -9`.
A hung engine would not notice that its own input had closed. Most runs end well, so until then it
imports only what Python has loaded anyway.
"""

import os
import sys
import time

END = "end\n"
"""The line by which a pool says that it has ended its engines itself."""

_GRACE_SECONDS = 1
_CLOCK_ERROR_SECONDS = 2


def main(psutil_folder: str) -> None:
    # Ray kills the children of a worker that ends, so a grandchild does the work.
    if sys.platform != "win32" and (child := os.fork()):
        os.waitpid(child, 0)
        return
    told_at: dict[int, float] = {}
    for line in sys.stdin:
        if line == END:
            return
        told_at[int(line)] = time.monotonic()
    sys.path.append(psutil_folder)
    _end_survivors(told_at)


def _end_survivors(told_at: dict[int, float]) -> None:
    from contextlib import suppress

    import psutil

    survivors: set[psutil.Process] = set()
    for pid, when in told_at.items():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            age = time.time() - process.create_time()
            # A younger process has only inherited the id of an engine that has ended.
            if age + _CLOCK_ERROR_SECONDS >= time.monotonic() - when:
                survivors |= {process, *process.children(recursive=True)}
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in survivors:
            with suppress(psutil.Error):
                end(process)
        psutil.wait_procs(list(survivors), timeout=_GRACE_SECONDS)


if __name__ == "__main__":
    main(sys.argv[1])
