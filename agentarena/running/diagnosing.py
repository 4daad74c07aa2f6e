"""Hands the diagnosis its records and its prover."""

from collections.abc import Sequence
from functools import partial

from agentarena.analysis import diagnosis, proving
from agentarena.running.engines.prover import with_provers
from agentarena.running.pace import pace_logger
from agentarena.storage.summary import TrialSummary


def diagnose(
    trials: Sequence[TrialSummary],
    *,
    per_case: int | None = None,
    nodes: int | None = None,
    case_nodes: int | None = None,
) -> list[diagnosis.Diagnosis]:
    return with_provers(
        partial(
            diagnosis.diagnose,
            trials,
            per_case=per_case,
            nodes=nodes or diagnosis.DEFAULT_NODES,
            case_nodes=case_nodes or proving.DEFAULT_NODES,
            on_progress=pace_logger("trials diagnosed"),
        )
    )
