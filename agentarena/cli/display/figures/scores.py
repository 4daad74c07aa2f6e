"""Figures of scores: the leaderboard, pass@k against pass^k, and score against cost."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from agentarena.analysis.scores.published import PublishedScores
from agentarena.analysis.scores.rows import Row
from agentarena.cli.display.figures.canvas import (
    MUTED,
    NARROW,
    add_legend_and_notes,
    legend_entry,
    series_style,
)
from agentarena.cli.display.figures.names import NameAxis, with_footnotes, wrapped
from agentarena.cli.display.model_lines import ModelLines, Series, lines_of
from agentarena.core.errors import UserError
from agentarena.metrics.intervals import Interval
from agentarena.metrics.pass_rates import largest_k

_INTERVALS = "Bars are 95% intervals."
_STEP = 0.1
"""Inches between the points of one line."""


class _Headline:
    """The figure by which some rows are ranked, in the unit of its axis."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._metric = metric = rows[0].scoring.ranked_by(rows)[0]
        self.is_percent = metric.unit == "%"
        remarks = {"%": self.is_percent, "lower is better": metric.lower_is_better}
        self.name = metric.title + "".join(f" ({each})" for each in remarks if remarks[each])

    def of(self, row: Row) -> tuple[Any, Interval]:
        figures = row[self._metric.name], *row[f"{self._metric.name}_95ci"]
        value, low, high = (100 * n if n and self.is_percent else n for n in figures)
        return value, (low, high)


def point(axes: Axes, value: float, interval: Sequence[Any], y: float, **style: Any) -> None:
    """Draw a value with its interval, across."""
    if None not in interval:
        axes.plot(interval, [y, y], color=style["color"], solid_capstyle="butt")
    axes.plot([value], [y], clip_on=False, zorder=3, **style)


def percent_axis(axes: Axes, name: str) -> None:
    """Label an axis of percentages, which starts at 0 and ends at 100 or before."""
    axes.set_xlim(0, min(100, max(5, axes.dataLim.x1 * 1.05)))
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.set_xlabel(name)
    axes.grid(axis="x")


def _labels_and_notes(measured: ModelLines) -> tuple[list[str], list[str]]:
    return with_footnotes(
        [line.label for line in measured.lines], [line.notes for line in measured.lines]
    )


def leaderboard(figure: Figure, rows: Sequence[Row], published: PublishedScores | None) -> None:
    headline, series = _Headline(rows), Series(rows)
    if all(headline.of(row)[0] is None for row in rows):
        raise UserError(f"no row has a figure for {headline.name} yet; see `arena score`")
    measured, axes = lines_of(rows, series.name), figure.subplots()
    labels, notes = _labels_and_notes(measured)
    names = NameAxis(figure, len(labels), least=0.1 + _STEP * len(series.names))

    def shift(row: Row) -> float:
        return _STEP * (series.place(row) - (len(series.names) - 1) / 2)

    if published:
        names.add_heading("Measured")
    for label, line in zip(labels, measured.lines, strict=True):
        y = names.add(label)
        for row in line.rows:
            value, interval = headline.of(row)
            if value is not None:
                point(axes, value, interval, y + shift(row), **series_style(series.place(row)))
    keys = [legend_entry(name, **series_style(place)) for place, name in enumerate(series.names)]
    notes = [_INTERVALS, *notes, *measured.footnotes]
    if published:
        axes.axhline(names.height, color=MUTED, linewidth=0.6, linestyle="--")
        names.add_heading(f"Published in {published.benchmark}")
        # Among the series of one mode, the paper's figure takes the look of its own protocol.
        beside = sorted(filter(published.stands_beside, rows), key=lambda row: row.paper_exact)
        by_mode = {row.mode: row for row in beside}
        for entry in published.rows:
            y = names.add(entry.model)
            for mode, row in by_mode.items():
                value, style = (
                    entry.modes[mode]["pass_at_1"],
                    series_style(series.place(row), hollow=True),
                )
                point(axes, 100 * value, (None, None), y + shift(row), **style)
        keys.append(legend_entry("Published", color=MUTED, marker="o", markerfacecolor="white"))
        notes += [f"Hollow marks are from {published.source}.", *published.caveats]
    names.apply(axes)
    if headline.is_percent:
        percent_axis(axes, headline.name)
    else:
        axes.set_xlabel(headline.name)
        axes.grid(axis="x")
    add_legend_and_notes(figure, names.height + 0.5, keys, notes)


def consistency(figure: Figure, rows: Sequence[Row]) -> None:
    k = largest_k(rows)
    if k < 2:
        raise UserError("pass@k and pass^k differ only with two or more trials of a case")
    series, axes = Series(rows), figure.subplots()
    measured = lines_of(rows, series.name)
    labels, notes = _labels_and_notes(measured)
    names = NameAxis(figure, len(labels), least=0.1 + _STEP * len(series.names))
    for label, line in zip(labels, measured.lines, strict=True):
        middle = names.add(label)
        for row in (row for row in line.rows if row.most_trials >= k):
            place = series.place(row)
            y = middle + _STEP * (place - (len(series.names) - 1) / 2)
            every, some = (100 * rates[str(k)] for rates in (row.pass_hat_k, row.pass_at_k))
            axes.plot(
                [every, some], [y, y], color=series_style(place)["color"], linewidth=2, alpha=0.45
            )
            point(axes, some, (None, None), y, **series_style(place, hollow=True), markersize=6)
            point(axes, every, (None, None), y, **series_style(place), markersize=3.8)
    names.apply(axes)
    percent_axis(axes, "Cases won (%)")
    keys = [
        legend_entry(f"pass^{k}: in all {k} trials", color=MUTED, marker="o", markersize=3.8),
        legend_entry(
            f"pass@{k}: in any", color=MUTED, marker="o", markerfacecolor="white", markersize=6
        ),
        *(
            legend_entry(name, **series_style(n), linestyle="-")
            for n, name in enumerate(series.names)
        ),
    ]
    if any(row.most_trials < k for row in rows):
        notes.append(f"Rows with fewer than {k} trials of every case are not drawn.")
    add_legend_and_notes(figure, names.height + 0.5, keys, [*notes, *measured.footnotes])


def against_cost(figure: Figure, rows: Sequence[Row]) -> None:
    headline = _Headline(rows)
    known = [row for row in rows if row.cost is not None and headline.of(row)[0] is not None]
    if not known:
        raise UserError("no row has both a score and a cost; model.price gives a model its price")
    series = Series(known)
    measured = lines_of(known, series.name)
    labels, notes = _labels_and_notes(measured)
    across = min(len(series.names), 1 if figure.get_figwidth() < NARROW else 2)
    down = -(-len(series.names) // across)
    panels = list(figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).flat)
    for place, line in enumerate(measured.lines):
        for row in line.rows:
            (value, interval), x = headline.of(row), row.cost / len(row.group.trials)
            axes = panels[series.place(row)]
            if None not in interval:
                axes.plot(
                    [x, x], interval, color=series_style(place)["color"], linewidth=0.8, alpha=0.6
                )
            axes.plot([x], [value], **series_style(place), markersize=5.5, clip_on=False, zorder=3)
    _cost_axis(panels[0], [row.cost / len(row.group.trials) for row in known])
    if headline.is_percent:
        panels[0].set_ylim(0, min(100, max(5, panels[0].get_ylim()[1])))
    scale = ", log scale" if panels[0].get_xscale() == "log" else ""
    for place, axes in enumerate(panels):
        if place >= len(series.names):
            axes.remove()
            continue
        axes.set(title=wrapped(series.names[place], figure), xlabel=f"Cost per trial (USD{scale})")
        axes.set_ylabel("" if place % across else headline.name)
        axes.tick_params(labelbottom=True)
        axes.grid()
    if left_out := dict.fromkeys(row.label for row in rows if row not in known):
        notes.append(f"Left out where the cost or the score is unknown: {', '.join(left_out)}.")
    keys = [
        legend_entry(wrapped(label, figure), **series_style(place))
        for place, label in enumerate(labels)
    ]
    add_legend_and_notes(figure, 2.7 * down, keys, [_INTERVALS, *notes, *measured.footnotes])


def _cost_axis(axes: Axes, costs: Sequence[float]) -> None:
    if min(costs) > 0 and (spread := max(costs) / min(costs)) > 10:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if spread > 100 else (1, 3)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.08 * max(costs) or 1)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{cost:g}"))
