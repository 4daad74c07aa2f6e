import random
from itertools import pairwise
from math import isfinite, log10
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentarena.metrics.intervals import Estimate
from agentarena.tasks.scoring.elo import ratings
from agentarena.tasks.scoring.standings import GameResult


def match(first, second, wins=0, draws=0, losses=0):
    return [GameResult(first, second, p) for p in [1] * wins + [0.5] * draws + [0] * losses]


def expected_score(lead):
    return 1 / (1 + 10 ** (-lead / 400))


def assert_finite(rated):
    assert mean(rating.value for rating in rated.values()) == pytest.approx(1500, abs=0.05)
    for rating in rated.values():
        low, high = rating.interval
        assert isfinite(high - low)
        assert low < rating.value < high


def test_many_games_give_elos_own_formula_and_the_binomial_interval():
    rated = ratings("ab", match("a", "b", wins=7500, losses=2500))
    assert rated["a"].value - rated["b"].value == pytest.approx(400 * log10(3), abs=0.1)
    margin = 1.96 * (0.75 * 0.25 / 10_000) ** 0.5
    bounds = [1500 + 200 * log10(p / (1 - p)) for p in (0.75 - margin, 0.75 + margin)]
    assert rated["a"].interval == pytest.approx(bounds, abs=0.2)


@pytest.mark.parametrize(
    "games",
    [
        match("a", "b", 3, 1, 1) + match("b", "c", 2, 2, 1) + match("c", "a", 1, 0, 4),
        match("a", "b", wins=4) + match("b", "c", wins=2),
        match("b", "c", 1, 1, 0),
    ],
)
def test_a_search_of_the_whole_posterior_finds_the_same_ratings_and_intervals(games):
    steps = np.arange(-3000.0, 3001.0, 6)
    a, b = np.meshgrid(steps, steps)
    leads, likelihood = {"a": a, "b": b, "c": -a - b}, 0
    for game in games:
        chance = expected_score(leads[game.first] - leads[game.second])
        against = expected_score(leads[game.second] - leads[game.first])
        likelihood += game.points * np.log(chance) + (1 - game.points) * np.log(against)
    squares = sum(lead**2 for lead in leads.values())
    usual, close, wide = (likelihood - squares / (2 * spread**2) for spread in (600, 200, 1200))
    # Chi-squared, one degree, 95%.
    plausible = (close >= close.max() - 3.841 / 2) | (wide >= wide.max() - 3.841 / 2)
    for name, rating in ratings("abc", games).items():
        elos = 1500 + leads[name]
        assert rating.value == pytest.approx(elos.flat[usual.argmax()], abs=6)
        bounds = elos[plausible].min(), elos[plausible].max()
        assert rating.interval == pytest.approx(bounds, abs=7)


def test_two_draws_count_as_a_win_and_a_loss():
    rest = match("b", "c", wins=3)
    split = ratings("abc", match("a", "b", wins=1, losses=1) + rest)
    assert ratings("abc", match("a", "b", draws=2) + rest) == split


def test_a_perfect_score_is_finite_and_clearly_the_better():
    rated = ratings("ab", match("a", "b", wins=10))
    assert_finite(rated)
    assert rated["a"].interval[0] > 1500 > rated["b"].interval[1]


def test_a_long_ladder_of_perfect_scores_is_finite_and_in_order():
    entrants = "abcdefghijkl"
    rated = ratings(entrants, [g for pair in pairwise(entrants) for g in match(*pair, wins=2000)])
    assert_finite(rated)
    assert all(rated[upper].value > rated[lower].value for upper, lower in pairwise(entrants))


def test_groups_that_never_met_each_centre_on_the_mean():
    rated = ratings("abcde", match("a", "b", wins=5) + match("c", "d", 3, 0, 1))
    assert_finite(rated)
    assert rated["a"].value + rated["b"].value == pytest.approx(3000)
    # With no games, only the prior speaks: 1.96 * 1200 * sqrt(4 / 5) either side of the mean.
    assert rated["e"] == Estimate(1500, (-603.7, 3603.7))


def test_a_lone_entrant_is_the_mean():
    assert ratings([], []) == {}
    assert ratings(["a"], []) == {"a": Estimate(1500)}


@settings(max_examples=15)
@given(st.integers(2, 64), st.integers(0, 300), st.integers(0, 10**6))
def test_any_results_give_finite_ratings_whatever_their_order(count, length, seed):
    entrants, generator = [f"m{i}" for i in range(count)], random.Random(seed)
    games = [
        GameResult(*generator.sample(entrants, 2), generator.choice([0, 0.5, 1]))
        for _ in range(length)
    ]
    rated = ratings(entrants, games)
    assert list(rated) == entrants
    assert_finite(rated)
    generator.shuffle(games)
    generator.shuffle(entrants)
    assert ratings(entrants, games) == rated
