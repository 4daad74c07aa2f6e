"""What the episodes of one environment share, in whichever process they are played.

Threads and pipes cannot follow an environment into another process. So each process starts engines
of its own when it first needs them, and never touches those that it has inherited.
"""

import itertools
import os
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary, finalize

from agentarena.config.schema import Config
from agentarena.core.cases import Case
from agentarena.core.errors import UserError
from agentarena.core.settings import Settings, differences
from agentarena.records.record import TrialHeader
from agentarena.running.env.engines import Engines
from agentarena.tasks.base import CaseSet


class EpisodeHost:
    """Numbers episodes and keeps their engines. An episode's pickle takes it, and so no case."""

    def __init__(self, config: Config, cases: CaseSet, settings: Settings | None = None) -> None:
        self.config = config
        self.settings = settings
        """The settings under which the first process played, and so every other must."""
        self._cases = CaseSet((), (), cases.split, cases.selection)
        self._engines: dict[int, Engines] = {}
        """The engines, by the id of the process that started them."""
        self.close = finalize(self, _close_own, self._engines)
        self._trials: dict[str, Iterator[int]] = {}
        self._identity = uuid.uuid4().hex
        _hosts[self._identity] = self

    def any_engines(self) -> Engines:
        """Return engines that may be closed or inherited, for what takes no search."""
        return next(iter(self._engines.values()), None) or self.engines()

    def engines(self) -> Engines:
        """Return this process's engines. Raises `UserError` if they cannot be had, or differ."""
        if not self.close.alive:
            raise UserError("the environment is closed")
        if (process := os.getpid()) not in self._engines:
            # No lock, since a fork could inherit it held. Of two threads, the first to finish wins.
            started = self._start()
            if self._engines.setdefault(process, started) is not started:
                started.close()
        return self._engines[process]

    def new_header(self, case: Case) -> TrialHeader:
        number = next(self._trials.setdefault(case.id, itertools.count(1)))
        return self.any_engines().runner.header(case, number)

    def _start(self) -> Engines:
        if self._engines and self.config.run.executor != "local":
            raise UserError(
                "a connection to Ray does not survive a fork; call make_env in the worker, "
                "or start the workers with spawn"
            )
        engines = Engines(self.config, self._cases)
        self.settings = self.settings or engines.runner.settings
        if changed := differences(self.settings, engines.runner.settings):
            engines.close()
            raise UserError(
                f"the environment was made with another {changed[0][0]}; this process needs the "
                "same engines, templates and version of agentarena"
            )
        return engines

    def __reduce__(self) -> tuple[Any, ...]:
        return _host_here, (self._identity, self.config, self._cases, self.settings)


_hosts: WeakValueDictionary[str, EpisodeHost] = WeakValueDictionary()
# A worker that is sent one episode at a time should not start its engines again for each.
_kept_for_episodes: deque[EpisodeHost] = deque(maxlen=4)


def _close_own(engines: dict[int, Engines]) -> None:
    if own := engines.get(os.getpid()):
        own.close()


def _host_here(identity: str, config: Config, cases: CaseSet, settings: Settings) -> EpisodeHost:
    """Return the open host of an unpickled episode, or else one like it."""
    host = _hosts.get(identity)
    if host is None or not host.close.alive:
        host = _hosts[identity] = EpisodeHost(config, cases, settings)
        host._identity = identity
        _kept_for_episodes.append(host)
    return host
