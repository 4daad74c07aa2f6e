"""The process between the arena and a command's program. It imports nothing of ours.

It ends the program and all its descendants once its own input has a line or closes, which the
operating system does even after `kill -9`. Inside the fence, whose loopback is its own, it also
carries connections from the arena's port to the arena's Unix socket.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

_GRACE_SECONDS = 1
_PR_SET_CHILD_SUBREAPER = 36


def main(port: str, path: str, *command: str) -> int:
    """Run a command. `path` is the socket behind `port`, or with no port, psutil's folder."""
    if port:
        _in_thread(_forward, socket.create_server(("127.0.0.1", int(port))), path)
    elif sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Daemons stay our children.
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.exit(f"cannot start {command[0]}: {error.strerror}")
    is_over = Event()

    def wait_for(event: Callable[[], object]) -> None:
        event()
        is_over.set()

    _in_thread(wait_for, program.wait)
    _in_thread(wait_for, lambda: os.read(0, 1))
    is_over.wait()
    program.terminate()
    with suppress(subprocess.TimeoutExpired):
        program.wait(_GRACE_SECONDS)
    if not port:  # A fence's processes end with its first.
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(program.pid, signal.SIGKILL)
        sys.path.append(path)
        _kill_descendants()
    status = program.returncode or 0
    return status if status >= 0 else 128 - status


def _kill_descendants() -> None:
    import psutil

    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        if psutil.wait_procs(left, _GRACE_SECONDS)[1]:
            return


def _forward(listener: socket.socket, path: str) -> None:
    while True:
        _in_thread(_join, listener.accept()[0], path)


def _join(inner: socket.socket, path: str) -> None:
    if sys.platform == "win32":  # No fence is there.
        return
    with suppress(OSError), inner, socket.socket(socket.AF_UNIX) as outer:
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outer.connect(path)
        upward = _in_thread(_copy, inner, outer)
        _copy(outer, inner)
        upward.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _in_thread(function: Callable[..., object], *arguments: object) -> Thread:
    thread = Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
