"""`arena status`."""

import time
from collections import defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING

from agentarena.cli import options
from agentarena.cli.options import TextOrJson
from agentarena.cli.output import as_json, as_table, name_damaged, show
from agentarena.core.text import counted, dollars, one_line

if TYPE_CHECKING:
    from agentarena.analysis.status import Status

_COLUMNS = ["Model", "Task", "Setting", "Finished", "Passed", "Under way", "Stuck", "Cost", "Idle"]
_MOST_ERRORS = 8


def status(paths: options.RecordPaths, form: options.Format = TextOrJson.TABLE) -> None:
    """Show how far each model is, in a running or stopped folder."""
    from agentarena.analysis.scores.unfinished import unfinished_trials
    from agentarena.analysis.status import statuses
    from agentarena.storage.summary import Summaries

    loaded = Summaries.load(paths)
    rows = statuses(loaded, unfinished_trials(loaded, loaded.damaged))
    name_damaged(loaded.damaged)
    if form == TextOrJson.JSON:
        show(as_json(rows))
        return
    show(as_table(_COLUMNS, map(_line, rows)))
    by_error: dict[str, dict[str, None]] = defaultdict(dict)
    for stuck in (each for row in rows for each in row.stuck_trials):
        by_error[stuck.error][stuck.path] = None
    for error, stuck_at in list(by_error.items())[:_MOST_ERRORS]:
        example = one_line(next(iter(stuck_at)))
        show(
            f"\n{counted(len(stuck_at), 'trial')} stuck at: {one_line(error)}\n  such as {example}"
        )


def _line(row: "Status") -> list[object]:
    cost = "unknown" if row.cost is None else dollars(row.cost)
    if row.opponents_cost:
        cost += f" + {dollars(row.opponents_cost)} for opponents"
    idle = timedelta(seconds=max(0, round(time.time() - row.last_activity)))
    counts = (row.finished, row.passed, row.under_way, row.stuck)
    task = f"{row.game} {row.task}{' forks' if row.of_forks else ''}"
    return [row.model, task, row.setting, *counts, cost, idle]
