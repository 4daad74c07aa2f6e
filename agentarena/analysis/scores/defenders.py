"""Names the engine that a row's trials faced, and says whether rows faced the same one."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from agentarena.analysis.scores.namesakes import differing_values, format_settings
from agentarena.core.digest import digest
from agentarena.core.errors import DamagedFileError
from agentarena.core.plugins import engine_class
from agentarena.metrics.benchmarks import benchmark_of
from agentarena.metrics.row import Fields
from agentarena.records.reading import read_record
from agentarena.records.summary import TrialSummary


class DefenderName(Fields):
    key: str
    """A digest that is equal for rows that faced the same defender."""
    engine: str
    name: str
    """What the engine calls itself."""
    depth: int | None
    published_build: bool | None
    """Whether the build and network are the paper's. Null where no paper used this engine."""
    unlike_published_build: list[str]
    settings: dict[str, Any]
    """All that decides its moves, as its trials record it."""


def defender_key(settings: Mapping[str, Any]) -> str:
    """Return a key that is equal for what counts as the same defender."""
    return digest(settings)[:12]


def defender_of(trials: Sequence[TrialSummary]) -> DefenderName | None:
    """Return the defender of a row's trials, or None if they had none or do not record it."""
    if not trials or not trials[0].settings.defender:
        return None
    for trial in trials:
        with suppress(DamagedFileError):  # Scoring reads less of a record than this does.
            return _read_defender(trial)
    return None


def _read_defender(trial: TrialSummary) -> DefenderName | None:
    record = read_record(trial.path)
    settings, identity = record.settings.defender, record.opponent.engine
    name, files = (identity.name, identity.sha256) if identity else (None, {})
    depth = identity and identity.options.get("depth")
    if not (engine := settings.get("backend")):
        return None
    engine, name = str(engine), str(name or engine)
    # A summary's settings name like builds by one hash.
    pooled = trial.settings.defender
    unlike = _unlike_published_build(trial.game, engine, name, files)
    return DefenderName(
        key=defender_key(pooled),
        engine=engine,
        name=name,
        depth=depth if isinstance(depth, int) else None,
        published_build=None if unlike is None else not unlike,
        unlike_published_build=unlike or [],
        settings={**pooled, **settings},
    )


def _unlike_published_build(
    game: str, engine: str, name: str, files: Mapping[str, str]
) -> list[str] | None:
    benchmark = benchmark_of(game)
    if not (benchmark and benchmark.published and engine == benchmark.defender.get("backend")):
        return None
    # Its `__init__` would look for the program, which a machine that only scores need not have.
    uninstalled = object.__new__(engine_class(engine))
    return uninstalled.unlike_published_build(name, {"network": "", **files})


class _HasDefender(Protocol):
    @property
    def defender(self) -> DefenderName | None: ...


@dataclass(frozen=True)
class Defenders:
    """The defenders of the rows of one table, in words."""

    names: dict[str, str]
    """Each defender's description, by its key."""

    @classmethod
    def of(cls, rows: Iterable[_HasDefender]) -> "Defenders":
        by_key = {row.defender.key: row.defender for row in rows if row.defender}
        names = {}
        for key, defender in by_key.items():
            names[key] = words = _describe(defender)
            alike = [each.settings for each in by_key.values() if _describe(each) == words]
            if len(alike) > 1:
                names[key] += f" with {format_settings(differing_values(defender.settings, alike))}"
        return cls(names)

    @property
    def sentences(self) -> list[str]:
        """Return what stands under the table: the defender's name, or else a warning."""
        if len(self.names) > 1:
            return ["Warning: these rows faced different defenders, so they are not comparable."]
        return [f"Defender: {name}." for name in self.names.values()]

    def notes(self, row: _HasDefender) -> list[str]:
        """Return a note on a row's defender, unless `sentences` has named it."""
        if row.defender is None:
            return ["defender not recorded"] if self.names else []
        return [f"against {self.names[row.defender.key]}"] if len(self.names) > 1 else []


def _describe(defender: DefenderName) -> str:
    words = defender.name + (f" at depth {defender.depth}" if defender.depth is not None else "")
    if defender.published_build:
        return f"{words} (the paper's build and network)"
    unlike = "; ".join(defender.unlike_published_build)
    return f"{words} (not the paper's: {unlike})" if unlike else words
