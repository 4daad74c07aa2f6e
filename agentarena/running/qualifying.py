"""The match that decides who enters a tournament."""

from collections import defaultdict

from agentarena.analysis.match_scores import MatchRow
from agentarena.analysis.scoring import score
from agentarena.config.schema import Config
from agentarena.core.errors import StorageError
from agentarena.running.driver import Driver
from agentarena.running.log import log
from agentarena.running.plan import Plan
from agentarena.running.players import Entrant
from agentarena.storage.judgements import judge_key
from agentarena.storage.record import EngineIdentity


def qualifying_config(config: Config) -> Config:
    """It is an ordinary match, so one that was played before under `task: match` counts."""
    return config.model_copy(update={"task": "match"})


def qualifiers(plan: Plan, judge: EngineIdentity, baseline: str) -> dict[str, list[Entrant]]:
    """By mode, those whose ACPL is below the baseline's, best first; none unless two are."""
    by_mode: dict[str, dict[Driver, float]] = defaultdict(dict)
    for driver, folder in zip(plan.drivers, plan.folders, strict=True):
        figures = [
            row.acpl
            for row in score(folder).rows
            if isinstance(row, MatchRow) and row.judge and row.judge.key == judge_key(judge)
        ]
        if len(figures) != 1 or figures[0] is None:
            raise StorageError(
                f"{folder} gives {driver.name} no ACPL to qualify by; if it holds games beyond "
                "this match's, `arena analyze` judges them"
            )
        by_mode[driver.settings.mode][driver] = figures[0]
    return {mode: _cut(acpl, baseline) for mode, acpl in by_mode.items()}


def _cut(acpl: dict[Driver, float], baseline: str) -> list[Entrant]:
    [bar] = [figure for driver, figure in acpl.items() if driver.name == baseline]
    through = sorted((driver for driver in acpl if acpl[driver] < bar), key=acpl.__getitem__)
    names = ", ".join(f"{driver.name} ({acpl[driver]:.1f})" for driver in through)
    log.info(f"qualified, with an ACPL below {baseline}'s {bar:.1f}: {names or 'nobody'}")
    if len(through) < 2:
        log.warning("fewer than two qualified, so there is no tournament")
        return []
    return [driver.entrant for driver in through]
