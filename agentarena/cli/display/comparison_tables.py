"""Comparisons as text, Markdown, LaTeX, CSV or JSON."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from agentarena.analysis.scores.comparison import Comparison, Side
from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.grouping import mode_place
from agentarena.cli.display.formats import flat_fields, format_tables
from agentarena.cli.display.model_lines import mode_title
from agentarena.cli.display.score_tables import percent
from agentarena.cli.display.tables import Table
from agentarena.cli.options import ScoreFormat
from agentarena.cli.output import as_csv, as_json, as_table
from agentarena.core.text import counted, one_line


def render(pairs: Sequence[Comparison], form: ScoreFormat) -> str:
    if form == ScoreFormat.JSON:
        return as_json(pairs)
    if form == ScoreFormat.CSV:
        return as_csv([dict(_flat(pair)) for pair in pairs])
    is_text = form == ScoreFormat.TABLE
    summary = [] if is_text and len(pairs) == 1 else [_summary(pairs)]
    return "\n\n".join([*map(_in_full, pairs if is_text else ()), *format_tables(summary, form)])


def _flat(pair: Comparison) -> Iterator[tuple[str, object]]:
    for name, value in flat_fields(asdict(pair)):
        if isinstance(value, Side):
            yield from flat_fields(asdict(value), f"{name}_")
        else:
            yield name, value


def _summary(pairs: Sequence[Comparison]) -> Table:
    """Return a line for each pair, under a heading for what the two have in common."""
    defenders = Defenders.of([side for pair in pairs for side in (pair.a, pair.b)])
    games = dict.fromkeys(pair.game for pair in pairs)
    lines, notes, sections, last = [], [], {}, ""
    if all(pair.a.setting == pair.b.setting for pair in pairs):
        pairs = sorted(pairs, key=lambda pair: (pair.game, mode_place(pair.a.setting)))
    for place, pair in enumerate(pairs):
        a, b, shared = _names(pair)
        if (heading := f"{pair.game}, {shared}" if len(games) > 1 else shared) != last:
            sections[place] = last = heading
        sides = {"A": pair.a, "B": pair.b}
        lines.append(
            [
                *(a, b, f"{pair.n_cases:,}"),
                *(percent(side.pass_at_1) for side in sides.values()),
                percent(pair.difference, pair.difference_95ci, sign="+"),
                *(str(len(side.only_solved)) for side in sides.values()),
            ]
        )
        of_a, of_b = ([*_notes(side), *defenders.notes(side)] for side in sides.values())
        own = [n if n in of_b else f"A: {n}" for n in of_a]
        own += [f"B: {n}" for n in of_b if n not in of_a]
        if pair.other_differences:
            own.append(f"they also differ in {', '.join(pair.other_differences)}")
        notes.append(own)
    footnotes = defenders.sentences
    if len(pairs) > 1:
        footnotes.append(f"The intervals are not adjusted for making {len(pairs)} comparisons.")
    return Table(
        f"Paired differences in pass@1, on the {' and '.join(games)} cases that both played",
        ["A", "B", "Cases", "A", "B", "A - B (95% CI)", "A", "B"],
        lines,
        notes=notes,
        spans=[("", 3), ("pass@1 %", 3), ("Solved only by", 2)],
        sections=sections,
        footnotes=footnotes,
    )


def _names(pair: Comparison) -> tuple[str, str, str]:
    """Return what A is, what B is, and what they share."""
    a, b = pair.a, pair.b
    if a.mirrored != b.mirrored:
        return a.label, f"{b.label}, mirrored", a.setting
    if a.setting == b.setting:
        return a.label, b.label, a.setting
    protocols = [side.setting.partition("-")[0] for side in (a, b)]
    if protocols[0] != protocols[1] and a.label == b.label:
        return a.setting, b.setting, a.label
    if protocols[0] != protocols[1]:
        return a.label, b.label, f"{a.setting} against {b.setting}"
    if a.label == b.label:
        return mode_title(a.setting), mode_title(b.setting), a.label
    return f"{a.label}, {mode_title(a.setting)}", f"{b.label}, {mode_title(b.setting)}", a.model


def _in_full(pair: Comparison) -> str:
    sides, defenders = {"A": pair.a, "B": pair.b}, Defenders.of([pair.a, pair.b])
    rows = []
    for name, side in sides.items():
        notes = ", ".join([counted(side.n_trials, "trial"), *_notes(side), *defenders.notes(side)])
        rows.append((name, side.label, side.setting, percent(side.pass_at_1), side.solved, notes))
    difference = percent(pair.difference, pair.difference_95ci, sign="+")
    lines = [
        f"{one_line(pair.game)}, {counted(pair.n_cases, 'common case')}",
        as_table(["", "Model", "Setting", "pass@1 %", "Solved", "Notes"], rows),
        f"A - B in points (95% CI): {difference}",
    ]
    for name, side in sides.items():
        lines.append(f"Only {name} solves: {', '.join(map(one_line, side.only_solved)) or 'none'}")
    if pair.other_differences:
        lines.append(f"They also differ in: {one_line(', '.join(pair.other_differences))}")
    return "\n".join([*lines, *map(one_line, defenders.sentences)])


def _notes(side: Side) -> list[str]:
    notes = ["mirrored"] if side.mirrored else []
    if not side.standard:
        notes.append("non-standard")
    if side.unpaired_cases:
        notes.append(f"{counted(side.unpaired_cases, 'unpaired case')} left out")
    return notes
