"""The one model of results: metrics of trials, their intervals, and the rows that they make."""

from agentarena.metrics.metric import Metric
from agentarena.metrics.pass_rates import PassRates
from agentarena.metrics.scoring import Scoring

__all__ = ["Metric", "PassRates", "Scoring"]
