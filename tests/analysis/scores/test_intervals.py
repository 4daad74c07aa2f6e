import math

import numpy as np
import pytest

from agentarena.metrics.intervals import (
    RATE,
    Estimate,
    mean_of,
    open_bounds,
    papers_bootstrap,
    unpaired_difference,
)
from agentarena.metrics.metric import COST, percent
from benchmarks import intervals as simulation


def each_alone(values):
    return [(value, 1) for value in values]


def chance_of(wins, games, rate):
    return sum(math.comb(games, n) * rate**n * (1 - rate) ** (games - n) for n in wins)


@pytest.mark.parametrize("level", [0.95, 0.999])
@pytest.mark.parametrize(("wins", "games"), [(0, 119), (1, 119), (3, 10), (1, 1), (700, 1000)])
def test_wins_and_losses_get_clopper_and_pearsons_interval(wins, games, level):
    low, high = mean_of(each_alone([1] * wins + [0] * (games - wins)), RATE, level).interval
    tail = pytest.approx((1 - level) / 2, rel=0.005)
    assert chance_of(range(wins, games + 1), games, low) == tail if wins else low == 0
    assert chance_of(range(wins + 1), games, high) == tail if wins < games else high == 1


def test_other_values_get_the_quantiles_of_the_bootstrap_that_it_stands_for():
    random = np.random.default_rng(0)
    values = random.beta(0.4, 1.4, 30)
    weights = random.dirichlet(np.ones(31), 20_000)
    ends = [np.quantile(weights @ [*values, end], q) for end, q in ((0, 0.025), (1, 0.975))]
    assert mean_of(each_alone(values), RATE).interval == pytest.approx(ends, abs=0.005)


def test_a_unit_counts_once_however_many_values_it_has():
    few, many = mean_of(each_alone([1, 0] * 4), RATE), mean_of([(10, 10), (0, 10)] * 4, RATE)
    assert (many.value, many.units) == (0.5, 8)
    assert many.interval == pytest.approx(few.interval)
    assert mean_of([(1, 4), (0, 0), (3, 3)], RATE)[::2] == (4 / 7, 2)
    assert mean_of([(0, 0)], RATE) == Estimate()


@pytest.mark.parametrize("values", [[55.5, 57.4], [1000] * 3, [0, 0]])
def test_a_few_games_that_agree_are_not_certain(values):
    mean, (low, high), _ = mean_of(units := each_alone(values), open_bounds(units))
    assert low <= mean / 2
    assert high > 1.5 * mean


def test_unpaired_margins_add_as_squares_only_if_they_are_independent():
    a, b = Estimate(100, (70, 140), 9), Estimate(50, (20, 90), 5)
    assert unpaired_difference(a, b, are_independent=True) == (50, (0, 100), 5)
    assert unpaired_difference(a, b, are_independent=False).interval == (-20, 120)
    below = Estimate(None, (None, 0), 16)
    assert unpaired_difference(below, b, are_independent=True)[:2] == (None, (None, -20))


def test_no_interval_is_written_without_its_width():
    assert percent(0, mean_of([(0, 1)] * 20_000, RATE).interval) == "0.0 (0.00-0.02)"
    assert COST.written(-0.002, (-0.003, 0.001), "+") == "-$0.0020 (-$0.0030 to +$0.0010)"


def test_the_papers_bootstrap_in_blocks_is_that_of_one_draw():
    values = np.random.default_rng(0).random(2501)
    means = values[np.random.default_rng(9).integers(0, 2501, size=(4000, 2501))].mean(axis=1)
    assert papers_bootstrap(values, 9) == tuple(np.quantile(means, [0.025, 0.975]))


@pytest.mark.parametrize("name", simulation.KINDS)
def test_each_kind_of_interval_covers_a_rare_rate(name):
    assert simulation.coverage(simulation.KINDS[name], 0.01, 20, 60) >= 0.92


def test_the_simulation_finds_out_the_bootstrap_and_the_interval_is_hardly_wider():
    assert simulation.coverage(simulation.bootstrap, 0.01, 20, 60) < 0.6
    assert 1 < simulation.width_beside_the_bootstrap(20) <= 1.2


@pytest.mark.opt_in
@pytest.mark.parametrize("cases", simulation.SIZES)
@pytest.mark.parametrize("name", simulation.KINDS)
def test_each_kind_of_interval_covers_every_rate(name, cases):
    found = [simulation.coverage(simulation.KINDS[name], r, cases, 1000) for r in simulation.RATES]
    assert min(found) >= 0.92
