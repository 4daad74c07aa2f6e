"""What a reader must know before setting a row against others. Every output shows these."""

from collections.abc import Iterator, Sequence

from agentarena.analysis.scores.defenders import Defenders
from agentarena.analysis.scores.rows import Row
from agentarena.config.providers import PROGRAMS
from agentarena.core.text import counted, dollars
from agentarena.metrics.row import Fields
from agentarena.tasks.base import Task, task_or_base


def notes_beside(rows: Sequence[Row]) -> list[list[str]]:
    """Return the notes of each of the rows that are shown together."""
    defenders, editions = Defenders.of(rows), {row.edition for row in rows if row.edition}
    found = [[*_own_notes(row), *defenders.notes(row)] for row in rows]
    cases = {case for row in rows if row.scoring.pairs_cases for case in row.group.by_case}
    for row, notes in zip(rows, found, strict=True):
        if not row.partial and (own := len(row.group.by_case)) < len(cases):
            notes.append(f"{own:,} of these {len(cases):,} cases")
        if row.edition and len(editions) > 1:
            notes.append(f"edition {row.edition}")
    return found


def _own_notes(row: Row) -> Iterator[str]:
    if task_or_base(row.task) is Task:
        yield "its task is not installed, so its own metrics are missing"
    if not row.standard:
        yield "non-standard"
    if program := PROGRAMS.get(row.agent):
        yield {True: "fenced ", False: "unfenced ", None: ""}[row.fenced] + program
    if row.partial:
        yield "partial"
    if row.unfinished_trials:
        yield unfinished_note(row)
    if row.failed_calls_cost:
        yield f"{dollars(row.failed_calls_cost)} more in failed calls"
    yield from row.scoring.notes(row)
    if row.uncounted_cost:
        yield f"{dollars(row.uncounted_cost)} more in {row.scoring.noun}s that do not count"
    if row.mirrored:
        yield "mirrored"
    rates = {
        "replies truncated": row.truncated_rate,
        "replies refused": row.refused_rate,
        "moves guessed from prose": row.guessed_rate,
    }
    yield from (f"{rate:.1%} of {what}" for what, rate in rates.items() if rate)
    if row.mixed_serving:
        yield f"mixed serving ({'; '.join(row.served_by)})"


def unfinished_note(row: Fields) -> str:
    reasons = "; ".join(f"{n} {why.replace('_', ' ')}" for why, n in row.unfinished_reasons.items())
    cost = f", {dollars(row.unfinished_cost)}" if row.unfinished_cost else ""
    return f"{counted(row.unfinished_trials, 'unfinished trial')} ({reasons}{cost})"
