"""What a run would play and roughly cost. It calls no model and writes to no output folder."""

from collections import Counter

from msgspec import Struct

from agentarena.config.schema import ENDPOINT_PROVIDERS, Config
from agentarena.core.errors import UserError
from agentarena.core.messages import Usage
from agentarena.running.engines.pool import EnginePool
from agentarena.running.log import log
from agentarena.running.plan import Job, make_plan
from agentarena.running.pricing import Pricing
from agentarena.running.spending import Spending

SHORT_CALLS, SHORT_REPLY_TOKENS = 3, 200
LONG_CALLS, LONG_REPLY_TOKENS = 20, 16_000

_CHARACTERS_A_TOKEN = 3
_MOST_VISIBLE_TOKENS = 1000  # The rest of a long reply is reasoning, which is not sent back.
_FEEDBACK_TOKENS = {True: 700, False: 120}  # By whether the mode pushes state.


class Forecast(Struct, frozen=True):
    model: str
    setting: str
    trials: int
    to_play: int
    cost_low: float | None
    cost_high: float | None


async def forecast(config: Config) -> list[Forecast]:
    async with EnginePool() as pool:
        plan = await make_plan(config, pool, None, None, None)
    spending = Spending([driver.entrant.model for driver in plan.drivers], config.run.max_cost)
    to_play = Counter(job.driver for job in plan.jobs)
    sample = {job.driver: job for job in sorted(plan.jobs, key=lambda job: len(job.case.solution))}
    # Making a player sends nothing, and shows a missing key now instead of at the real run.
    for entrant in {driver.entrant.model.name: driver.entrant for driver in to_play}.values():
        if entrant.model.provider in ENDPOINT_PROVIDERS:
            try:
                await entrant.make_player().aclose()
            except UserError as error:
                log.warning(f"the real run will stop at once: {error}")
    rows = []
    for driver in plan.drivers:
        name, count = driver.entrant.model.name, to_play[driver]
        low: float | None = 0.0
        high: float | None = 0.0
        if count and (pricing := spending.pricing[name]):
            job = sample[driver]
            own_moves = len(job.case.solution[::2])
            fewest, most = (1, own_moves) if own_moves else (SHORT_CALLS, LONG_CALLS)
            low = count * _trial_cost(job, pricing, fewest, SHORT_REPLY_TOKENS)
            high = count * _trial_cost(job, pricing, most, LONG_REPLY_TOKENS)
        elif count:
            low = high = None
        trials = plan.total // len(plan.drivers)
        rows.append(Forecast(name, driver.settings.setting, trials, count, low, high))
    return rows


def _trial_cost(job: Job, pricing: Pricing, calls: int, reply_tokens: int) -> float:
    terms = job.driver.terms
    opening = terms.start(job.case).messages(terms.side(job.case))
    read = sum(len(message.content) for message in opening) // _CHARACTERS_A_TOKEN
    written = min(reply_tokens, job.driver.entrant.model.max_tokens or reply_tokens)
    growth = min(written, _MOST_VISIBLE_TOKENS) + _FEEDBACK_TOKENS[terms.seat.mode.pushes_state]
    return sum(pricing.cost(Usage(read + call * growth, written)) for call in range(calls))
