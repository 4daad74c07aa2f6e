"""A figure that is measured on trials: how it is worked out, and how it is written."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from agentarena.core.text import dollars
from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import (
    LEVEL,
    RATE,
    Bounds,
    Estimate,
    Interval,
    Tally,
    mean_of,
    open_bounds,
    unpaired_difference,
)
from agentarena.metrics.row import NOTHING, Column, Fields
from agentarena.records.summary import TrialSummary

UNKNOWN = math.nan
"""A trial's value where it has one that is not known yet. The row's figure is then null."""

_MOST_DIGITS = 6
_ROUNDING = 1e-9


@dataclass(frozen=True)
class BaseMetric(ABC):
    name: str
    """The field of a row. Its interval is in the same name with `_95ci` added."""
    title: str
    _: KW_ONLY
    unit: Literal["", "%", "$"] = ""
    """With `%`, values are fractions."""
    lower_is_better: bool = False
    digits: int = 1
    about: str = ""
    """A sentence that explains it."""
    applies: Callable[[Group], bool] = lambda group: True
    """Whether these trials can ever have a value. Otherwise it is null, and is not compared."""

    @abstractmethod
    def estimate(self, group: Group, level: float = LEVEL) -> Estimate: ...

    @abstractmethod
    def difference(self, a: Group, b: Group, level: float, *, paired: bool) -> Estimate:
        """Return its value in `a` less that in `b`. Paired groups have the same cases."""

    def merit(self, row: Fields) -> float:
        """Return a key that sorts the best row first, and one without a value last."""
        value: float | None = row.get(self.name)
        return math.inf if value is None else value if self.lower_is_better else -value

    @property
    def heading(self) -> str:
        return f"{self.title} %" if self.unit == "%" else self.title

    def written(
        self, value: float | None, interval: Interval = (None, None), sign: str = ""
    ) -> str:
        """Return a value and its interval as every table shows them."""

        def figure(number: float, digits: int) -> str:
            if self.unit == "$":
                return ("-" if number < 0 else sign) + dollars(abs(number))
            return f"{100 * number if self.unit == '%' else number:{sign}.{digits}f}"

        text, (low, high) = NOTHING if value is None else figure(value, self.digits), interval
        if low is None:
            return text if high is None else f"{text} (up to {figure(high, self.digits)})"
        if high is None:
            return f"{text} ({figure(low, self.digits)} or more)"
        for digits in range(self.digits, _MOST_DIGITS):
            if len({*(ends := (figure(low, digits), figure(high, digits)))}) > 1:
                break
        return f"{text} ({(' to ' if sign or low < 0 else '-').join(ends)})"

    def column(self, *, with_interval: bool = True) -> Column:
        def cell(row: Fields) -> str:
            interval = row.get(f"{self.name}_95ci") if with_interval else None
            return self.written(row.get(self.name), interval or (None, None))

        about = f"{self.about} Lower is better.".lstrip() if self.lower_is_better else self.about
        return Column(f"{self.heading} (95% CI)" if with_interval else self.heading, cell, about)


@dataclass(frozen=True, kw_only=True)
class MeanMetric(BaseMetric):
    """A mean over cases, whose interval counts the independent units among them."""

    bounds: Bounds | None = None
    """The least and the most that a value can be, if that is known. A `%` has its own."""

    @abstractmethod
    def tally(self, trials: Sequence[TrialSummary]) -> Tally:
        """Return what the trials of one case add to the mean."""

    def estimate(self, group: Group, level: float = LEVEL) -> Estimate:
        units = _by_unit(self._tallies(group), group.units)
        return mean_of(units, self._known_bounds() or open_bounds(units), level)

    def difference(self, a: Group, b: Group, level: float, *, paired: bool) -> Estimate:
        sides = [_by_unit(self._tallies(group), group.units) for group in (a, b)]
        low, high = self._known_bounds() or open_bounds([*sides[0], *sides[1]])
        ours, theirs = (mean_of(units, (low, high), level) for units in sides)
        if not paired or ours.value is None or theirs.value is None:
            return unpaired_difference(ours, theirs, are_independent=True)
        first, second = self._parts(a, ours.value), self._parts(b, theirs.value)
        coarser = min(a.units, b.units, key=lambda units: len(set(units.values())))
        units = _by_unit({name: (first[name] - second[name], 1) for name in first}, coarser)
        largest = 0 if self._known_bounds() else max(abs(total / size) for total, size in units)
        reach = 2 * largest if largest > _ROUNDING * (high - low) else high - low
        found = mean_of(units, (-reach, reach), level)
        return found._replace(value=ours.value - theirs.value)

    def _tallies(self, group: Group) -> dict[str, Tally]:
        """Return each case's tally, or none while a value is unknown."""
        tallies = {name: self.tally(own) for name, own in group.by_case.items()}
        return tallies if all(math.isfinite(total) for total, _ in tallies.values()) else {}

    def _parts(self, group: Group, mean: float) -> dict[str, float]:
        """Return a value for each case whose plain mean is `mean`, although their weights vary."""
        tallies = self._tallies(group)
        usual = sum(size for _, size in tallies.values()) / len(tallies)
        return {name: mean + (total - mean * n) / usual for name, (total, n) in tallies.items()}

    def _known_bounds(self) -> Bounds | None:
        return RATE if self.unit == "%" else self.bounds


def _by_unit(tallies: Mapping[str, Tally], units: Mapping[str, Hashable]) -> list[Tally]:
    found: dict[Hashable, Tally] = {}
    for name, (total, size) in tallies.items():
        earlier = found.get(units[name], (0, 0))
        found[units[name]] = earlier[0] + total, earlier[1] + size
    return list(found.values())


@dataclass(frozen=True)
class Metric(MeanMetric):
    """A number that each trial has. Every case weighs the same, whatever its trials."""

    of: Callable[[TrialSummary], float | None]
    """Returns a trial's value, None if it has none, or `UNKNOWN`."""

    def tally(self, trials: Sequence[TrialSummary]) -> Tally:
        values = [value for value in map(self.of, trials) if value is not None]
        return (math.fsum(values) / len(values), 1) if values else (0, 0)


@dataclass(frozen=True)
class PooledMetric(MeanMetric):
    """A mean in which a case weighs as it says, such as by its turns."""

    of: Callable[[Sequence[TrialSummary]], Tally]

    def tally(self, trials: Sequence[TrialSummary]) -> Tally:
        return self.of(trials)


@dataclass(frozen=True)
class FittedMetric(BaseMetric):
    """A figure that is no mean, such as a rating."""

    fit: Callable[[Group, float], Estimate]
    """Takes a group, and the level of the interval."""
    are_rows_independent: bool = False

    def estimate(self, group: Group, level: float = LEVEL) -> Estimate:
        return self.fit(group, level)

    def difference(self, a: Group, b: Group, level: float, *, paired: bool) -> Estimate:
        ours, theirs = self.fit(a, level), self.fit(b, level)
        return unpaired_difference(ours, theirs, are_independent=self.are_rows_independent)


def metric_name(spelling: str) -> str:
    """Return the name of a metric that a user may have written as `pass@1`."""
    return spelling.lower().replace("@", "_at_").replace("^", "_hat_").replace("-", "_")


percent = Metric("", "", lambda trial: None, unit="%").written
"""Writes a rate that is no row's metric."""


def _cost(trial: TrialSummary) -> float:
    cost = trial.totals.known_cost if trial.totals else None
    return UNKNOWN if cost is None else cost


COST = Metric("cost", "Cost per trial", _cost, unit="$", lower_is_better=True)
"""Every row can be compared by it. A row's own `cost` is the sum."""
