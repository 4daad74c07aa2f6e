"""What a command's program may see, as arguments to bubblewrap."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, product
from pathlib import Path

from agentarena.agents.command import launcher
from agentarena.config.schema import Config
from agentarena.config.sections import PATH_KEYS
from agentarena.core.engine import EngineOptions
from agentarena.core.errors import ArenaError, UserError
from agentarena.core.plugins import engine_class, engine_names, load_game, plugin_packages
from agentarena.core.text import one_line
from agentarena.system.paths import cache_folder, state_folder

_HOME, _LAUNCHER, _SOCKET = "/run/arena/home", "/run/arena/launcher.py", "/run/arena/socket"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc may hold credentials.
_ETC = ("alternatives", "ld.so.cache", "passwd", "group", "hosts", "nsswitch.conf", "ssl/certs")
_GAMES = ("/usr/games", "/usr/local/games", "/usr/share/games", "/usr/lib/games")
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    # With a writable /proc, the root user could change the kernel's settings.
    *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
)
_ADVICE = "or set `sandbox: none` for this model, which lets it read the answers"


class Fence:
    """Shows some paths and hides others. Of two that hold a file, the nearer one decides."""

    def __init__(self, readable: Iterable[Path], config: Config) -> None:
        """Raises `UserError` if bubblewrap does not work here, or a path cannot be shown."""
        own = [Path(os.path.abspath(path)) for path in readable]  # noqa: PTH100 (links are kept)
        # The launcher runs on our Python, to which a virtual environment may link as well.
        python = [Path(sys.base_prefix, name) for name in ("bin", "lib", "lib64")]
        system = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _ETC), *python]
        if absent := [path for path in own if not os.path.exists(path)]:  # noqa: PTH110 (Path's may raise)
            raise UserError(f"sandbox.readable names {absent[0]}, which does not exist")
        hidden, named = set(), set(map(Path.resolve, own))
        for path in filter(os.path.exists, _private(config, own)):
            hidden.add(real := path.resolve())
            if real in named:
                raise UserError(f"sandbox.readable names {path}, which the fence must hide")
        self._is_shown: dict[Path, bool] = {}
        for path in sorted(filter(Path.exists, (*system, *own))):
            real = path.resolve()
            inside = [each.relative_to(real) for each in hidden if each.is_relative_to(real)]
            # A link that is not shown as a link shows the same files in a second place.
            for place in (real,) if self.shows(path.parent) else (real, path):
                self._is_shown |= {place: True} | {place / each: False for each in inside}
        self._arguments = [shutil.which("bwrap") or "", "--tmpfs", "/tmp", *self._mounts()]
        self._arguments += _ISOLATION
        self._check()

    def shows(self, path: Path) -> bool:
        nearest = (each for each in (path, *path.parents) if each in self._is_shown)
        return self._is_shown.get(next(nearest, path), False)

    def launch(self, socket: Path, port: int | None, folder: Path) -> list[str]:
        """Return the arguments that go before a command, to run it in a folder inside the fence."""
        return [
            *(*self._arguments, "--bind", str(folder), _HOME, "--chdir", _HOME),
            *("--setenv", "HOME", _HOME, "--ro-bind", str(socket), _SOCKET),
            *("--ro-bind", launcher.__file__, _LAUNCHER, *_python(), _LAUNCHER, str(port), _SOCKET),
        ]

    def _mounts(self) -> Iterator[str]:
        for path, is_shown in sorted(self._is_shown.items()):
            if is_shown == self.shows(path.parent):
                continue
            if is_shown:
                yield from ("--ro-bind", str(path), str(path))
            elif path.is_dir():
                yield from ("--tmpfs", str(path))
            else:
                yield from ("--ro-bind", os.devnull, str(path))

    def _check(self) -> None:
        try:
            trial = [*self._arguments, *_python(), "-c", "import socket, subprocess"]
            done = subprocess.run(trial, capture_output=True, text=True, errors="replace", env={})
        except OSError:
            raise UserError(
                "a command is fenced in by bubblewrap, which is not installed; on Linux, install "
                f"it (`sudo apt install bubblewrap`), {_ADVICE}"
            ) from None
        if done.returncode:
            raise UserError(
                f"bubblewrap does not work here ({one_line(done.stderr)}); allow it to make user "
                f"namespaces, {_ADVICE}"
            )


def _python() -> list[str]:
    return [os.path.realpath(sys.executable), "-I", "-S"]


def _private(config: Config, readable: list[Path]) -> Iterator[Path]:
    """Yield the paths that hold an answer, an engine or the user's own files."""
    yield from map(Path, ("/", "/proc", tempfile.gettempdir(), str(Path.home()), *_GAMES))
    for folder in (config.run.output_dir, cache_folder(), state_folder()):
        if any(folder.resolve().is_relative_to(each.resolve()) for each in readable):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)  # Only what exists can be covered.
        yield folder
    for _, section in config.walk():
        for key in PATH_KEYS:
            if value := getattr(section, key, None):
                yield from (Path(str(value)), Path(shutil.which(str(value)) or str(value)))
    packages = {*plugin_packages(), "xiangqibench"}
    for spec in filter(None, map(find_spec, packages)):
        yield from map(Path, spec.submodule_search_locations or [spec.origin or os.devnull])
    if ((checkout := Path(__file__).parents[3]) / "pyproject.toml").exists():
        yield checkout  # Its history and its tests hold answers too.
    programs = [kind for kind in map(engine_class, engine_names()) if kind.install_steps]
    for kind in programs:
        with suppress(ArenaError):
            yield from kind(load_game(config.game), EngineOptions()).files.values()
    for parent, names in _listings(readable):
        for name in names:
            is_engine = name.lower().startswith(tuple(kind.name for kind in programs))
            if name in packages or (is_engine and not name.endswith(".py")):
                yield Path(parent, name)


def _listings(readable: list[Path]) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that may hold another copy of an engine or a package, with its names."""
    for folder, folders, files in chain.from_iterable(map(os.walk, readable)):
        yield folder, folders + files
    prefixes = [Path(each) for each in ("/usr", "/usr/local", sys.base_prefix)]
    usual = (top.glob(each) for top, each in product(prefixes, ("*bin", "lib*/python*/*-packages")))
    for each in (*os.get_exec_path(), *map(str, chain(*usual))):
        with suppress(OSError):
            yield each, os.listdir(each)  # noqa: PTH208
