"""Xiangqi for agentarena: the rules, and the 119 XiangqiBench endgames."""

from agentarena_xiangqi.game import Xiangqi

__all__ = ["Xiangqi"]
