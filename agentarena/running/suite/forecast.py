"""What a run would play and roughly cost. It calls no model and writes to no output folder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from agentarena.agents.base import endpoint_provider
from agentarena.config.schema import Config
from agentarena.core.cases import Case
from agentarena.core.errors import UserError
from agentarena.core.messages import Usage
from agentarena.engine_pool.executors import open_pool
from agentarena.running.calls.pricing import Pricing
from agentarena.running.calls.spending import IMAGE_TOKENS, Spending
from agentarena.running.suite.plan import GivenCases, Plan, Planner
from agentarena.running.trial_runner import TrialRunner
from agentarena.system.log import log

SHORT_REPLY_TOKENS, LONG_REPLY_TOKENS = 200, 16_000

_CHARACTERS_A_TOKEN = 3
_MOST_VISIBLE_TOKENS = 1000  # The rest of a long reply is reasoning, which is not sent back.
_FEEDBACK_TOKENS = {True: 700, False: 120}  # By whether the mode pushes state.


class Forecast(Struct, frozen=True):
    task: str
    model: str
    setting: str
    trials: int
    to_play: int
    cost_low: float | None
    cost_high: float | None
    replies_low: int
    """The replies a trial that `cost_low` assumes."""
    replies_high: int


@dataclass(frozen=True)
class _Workload:
    runner: TrialRunner
    trials: int
    to_play: int
    sample: Case
    """The case that may take the most replies."""
    fewest_to_play: int | None = None


async def forecast(
    config: Config, cases: GivenCases = None, *, redo: bool = False
) -> list[Forecast]:
    async with open_pool(config.run.executor) as pool:
        planner = Planner(pool, None, cases=cases, redo=redo)
        loads = [
            load
            for number, stage in enumerate(await planner.stages(config))
            for each in stage
            # Who plays a later stage is not known yet, so its folder may be another field's.
            for load in _loads(await planner.open(each, read_folders=not number))
        ]
    spending = Spending([load.runner.entrant.model for load in loads], config.run.max_cost)
    # Making a provider sends nothing, and shows a missing key now instead of at the real run.
    for entrant in {
        load.runner.name: load.runner.entrant for load in loads if load.to_play
    }.values():
        models = entrant.model, *entrant.model.used_models().values()
        for model in (model for model in models if model.calls_endpoint):
            try:
                await endpoint_provider(model).aclose()
            except UserError as error:
                log.warning("the real run will stop at once: {error}", error=error)
    return [_row(load, spending.pricing[load.runner.name]) for load in loads]


def _loads(plan: Plan) -> Iterator[_Workload]:
    runners = list(plan.runners.values())
    task, budgets = runners[0].setup.task, runners[0].settings.budgets
    batch = plan.batch(next(plan.batches()), tidy=False)
    cases = [job.case for job in batch.jobs] or plan.cases.chosen
    sample = max(reversed(cases), key=lambda case: task.expected_replies(case, budgets))
    if (most := plan.schedule.trials_each) is None:
        left = Counter(agent for job in batch.jobs for agent in job.runner.agents(job.case))
        for runner in dict.fromkeys([*runners, *left]):
            yield _Workload(runner, batch.trials[runner] or left[runner], left[runner], sample)
        return
    unfinished = _with_trials_left(plan)
    for key, runner in plan.runners.items():
        stored = plan.folders[key].trials.values()
        played = sum(runner.name in (t.model, t.case.opponent) for t in stored if t.result)
        to_play = max(most - played, 0) if runner in unfinished else 0
        fewest = max((plan.schedule.usual_trials_each or most) - played, 1)
        yield _Workload(runner, most, to_play, sample, fewest)


def _with_trials_left(plan: Plan) -> set[TrialRunner]:
    found: set[TrialRunner] = set()
    for planned in plan.batches():
        batch = plan.batch(planned, tidy=False)
        found.update(job.runner for job in (*batch.jobs, *batch.blocked))
        if found and not plan.schedule.are_models_independent:
            return set(plan.runners.values())
    return found


def _row(load: _Workload, pricing: Pricing | None) -> Forecast:
    settings = load.runner.settings
    fewest, most = load.runner.setup.task.expected_replies(load.sample, settings.budgets)
    costs: tuple[float | None, float | None] = (None, None) if load.to_play else (0.0, 0.0)
    if load.to_play and pricing and not load.runner.entrant.model.uses:  # It may call any number.
        costs = (
            (load.fewest_to_play or load.to_play)
            * _trial_cost(load, pricing, fewest, SHORT_REPLY_TOKENS),
            load.to_play * _trial_cost(load, pricing, most, LONG_REPLY_TOKENS),
        )
    names = settings.task, load.runner.name, settings.setting
    return Forecast(*names, load.trials, load.to_play, *costs, fewest, most)


def _trial_cost(load: _Workload, pricing: Pricing, calls: int, reply_tokens: int) -> float:
    setup = load.runner.setup
    case = replace(load.sample, side=None)
    opening = setup.start(case).messages(setup.side(case))
    protocol, size = setup.protocol, sum(len(message.content) for message in opening)
    read = (size + sum(len(str(tool)) for tool in protocol.tools)) // _CHARACTERS_A_TOKEN
    if images := protocol.images_sent:
        read += IMAGE_TOKENS * (min(images, calls) if protocol.keeps_history else 1)
    written = min(reply_tokens, load.runner.entrant.model.max_tokens or reply_tokens)
    growth = min(written, _MOST_VISIBLE_TOKENS) + _FEEDBACK_TOKENS[setup.seat.mode.pushes_state]
    growth = growth if protocol.keeps_history else 0
    return sum(pricing.cost(Usage(read + call * growth, written)) for call in range(calls))
