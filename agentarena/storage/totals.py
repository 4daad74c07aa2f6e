"""What some replies add up to."""

import math
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from agentarena.core.messages import Message, Usage


class Totals(Struct, frozen=True):
    """Sums over replies. Tokens and cost cover only the replies for which they are known."""

    replies: int = 0
    usage: Usage = Usage(0, 0)
    without_usage: int = 0
    cost: float = 0.0
    without_cost: int = 0
    truncated: int = 0
    refused: int = 0
    served_by: tuple[str, ...] = ()

    @classmethod
    def of(cls, messages: Iterable[Message]) -> "Totals":
        return cls.sum(cls.of_reply(reply) for reply in messages if reply.role == "assistant")

    @classmethod
    def of_reply(cls, reply: Message) -> "Totals":
        served_by = " via ".join(filter(None, (reply.served_model, reply.served_provider)))
        return cls(
            replies=1,
            usage=reply.usage or Usage(0, 0),
            without_usage=int(reply.usage is None),
            cost=reply.cost or 0.0,
            without_cost=int(reply.cost is None),
            truncated=int(reply.truncated),
            refused=int(reply.refused),
            served_by=(served_by,) if served_by else (),
        )

    @classmethod
    def sum(cls, parts: Iterable["Totals"]) -> "Totals":
        # A column for each field, in their order.
        columns = zip(*map(astuple, (cls(), *parts)), strict=True)
        replies, usage, without_usage, cost, without_cost, truncated, refused, served_by = columns
        return cls(
            replies=sum(replies),
            usage=Usage(*map(sum, zip(*map(astuple, usage), strict=True))),
            without_usage=sum(without_usage),
            cost=math.fsum(cost),
            without_cost=sum(without_cost),
            truncated=sum(truncated),
            refused=sum(refused),
            served_by=tuple(sorted(set().union(*served_by))),
        )
