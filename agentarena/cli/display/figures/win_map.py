"""The map of wins: a line for each row, and a column for each case."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.notes import notes_beside
from agentarena.analysis.scores.rows import Row
from agentarena.cli.display.figures.canvas import MUTED, add_legend_and_notes, legend_entry
from agentarena.cli.display.figures.names import NameAxis, with_footnotes
from agentarena.cli.display.model_lines import Series
from agentarena.core.cases import Case
from agentarena.metrics.benchmarks import full_case, position_of
from agentarena.metrics.pass_rates import largest_k

_SHADES = LinearSegmentedColormap.from_list("wins", ["#e4e4e4", "#6baed6", "#08306b"])
_RATING_BAND = 200
_MOST_OUTLINED = 200
_MOST_LEVELS = 5
_CELL = 0.15

_Position = tuple[str, str]


def win_map(figure: Figure, rows: Sequence[Row]) -> None:
    cases: dict[_Position, Case] = {}
    shares: list[dict[_Position, float]] = [{} for _ in rows]
    for row, own in zip(rows, shares, strict=True):
        for trials in filter(None, row.group.by_case.values()):
            cases.setdefault(position := position_of(trials[0]), full_case(trials[0]))
            own[position] = fmean(trial.passed for trial in trials)
    is_rated = any(case.rating is not None for case in cases.values())
    bands = _bands(cases, shares, is_rated=is_rated)

    series, defenders = Series(rows), Defenders.of(rows)
    labels, notes = with_footnotes([row.label for row in rows], notes_beside(rows))
    axes, names = figure.subplots(), NameAxis(figure, len(rows), least=_CELL + 0.03)
    middles = names.add_under_headings(map(series.name, rows), labels)
    left, gap, ticks = 0.0, max(0.3, len(cases) / 80), {}
    outline = 0.3 if len(cases) <= _MOST_OUTLINED else 0
    for band, positions in bands.items():
        edges = left + np.arange(len(positions) + 1)
        for y, own in zip(middles, shares, strict=True):
            values = np.ma.masked_invalid([[own.get(each, np.nan) for each in positions]])
            across = [y - _CELL / 2, y + _CELL / 2]
            axes.pcolormesh(edges, across, values, cmap=_SHADES, vmin=0, vmax=1, ec="w", lw=outline)
        ticks[left + len(positions) / 2] = band
        left += len(positions) + gap
    axes.set_xlim(0, left - gap)
    axes.set_xticks(list(ticks), list(ticks.values()), rotation=90 if is_rated else 0)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    axes.set_xlabel("Rating" if is_rated else "Plies to mate")
    notes.insert(0, f"A column is one of {len(cases):,} cases, the most often won first.")
    names.apply(axes, has_guides=False)

    swatch = {"marker": "s", "markersize": 7}
    k = largest_k(rows)
    levels = range(k + 1) if k <= _MOST_LEVELS else (0, k // 2, k)
    shown = {f"{won} of {k} won": won / k for won in levels}
    keys = [legend_entry(name, color=_SHADES(share), **swatch) for name, share in shown.items()]
    if any(len(own) < len(cases) for own in shares):
        keys.append(
            legend_entry("Not played", color="white", markeredgecolor=MUTED, mew=0.4, **swatch)
        )
    add_legend_and_notes(
        figure, names.height + 0.5 + (0.2 if is_rated else 0), keys, [*notes, *defenders.sentences]
    )


def _bands(
    cases: dict[_Position, Case], shares: Sequence[dict[_Position, float]], *, is_rated: bool
) -> dict[str, list[_Position]]:
    by_band: dict[int | None, list[_Position]] = defaultdict(list)
    for position in sorted(cases, key=lambda each: -sum(own.get(each, 0) for own in shares)):
        rating = cases[position].rating
        band = None if rating is None else rating - rating % _RATING_BAND
        by_band[band if is_rated else cases[position].mate_plies].append(position)
    ordered = sorted(by_band, key=lambda band: (band is None, band))
    return {"?" if band is None else str(band): by_band[band] for band in ordered}
