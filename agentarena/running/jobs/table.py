"""The lines of `arena export`, with the search that finds why endgames were lost."""

from collections.abc import Iterator

from agentarena.analysis.export.exporter import LineExport
from agentarena.analysis.export.lines import Line
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.text import counted
from agentarena.records.files import Paths
from agentarena.running.jobs.diagnose import losses_within
from agentarena.storage.summary import Summaries
from agentarena.system.log import log


def table(
    paths: Paths,
    per: str = "trial",
    *,
    trials: int = 3,
    depth: int | None = None,
    search_seconds: float = 300,
) -> list[Line]:
    """Return a line for each `trial`, `move` or `call` in the records under some paths.

    The earliest `trials` of each case count. `depth` picks the judgements, in place of the
    deepest. The search for the causes of lost endgames stops after `search_seconds`.
    """
    loaded = Summaries.load(paths)
    exported = LineExport(loaded, None, depth, trials)
    lines = list(table_lines(exported, per, search_seconds))
    for path, cause in (loaded.damaged | exported.left_out).items():
        log.warning("{path} is left out: {cause}", path=path, cause=cause)
    return lines


def table_lines(
    exported: LineExport, per: str, seconds: float, **limits: int | None
) -> Iterator[Line]:
    if per == "move":
        return exported.move_lines()
    if per == "call":
        return exported.call_lines()
    if per != "trial":
        raise UserError(f"per: {unknown_name('unit', per, ['trial', 'move', 'call'])}")
    losses, unsearched = losses_within(seconds, exported.trials, **limits)
    if unsearched and seconds:
        log.warning(
            "The search stopped after {seconds:,} s, so {trials} will have no cause. "
            "Run this again to go on, or raise --search-seconds.",
            seconds=seconds,
            trials=counted(unsearched, "failed trial"),
        )
    return exported.trial_lines(losses)
