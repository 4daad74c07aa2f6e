import os
import random
import subprocess
import sys
from collections import Counter
from itertools import combinations, product
from math import ceil, log2

import networkx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentarena.tasks.pairing import Round, most_rounds, round_robin_round, swiss_round


def names(count):
    return [f"m{seed}" for seed in range(1, count + 1)]


def default_rounds(count):
    return ceil(log2(count))


def parsed(*rounds):
    """Each round as "ab cd e": a has White against b, c against d, and e has the bye."""
    return [
        Round(
            tuple(tuple(word) for word in text.split() if len(word) == 2),
            next((word for word in text.split() if len(word) == 1), None),
        )
        for text in rounds
    ]


def scored(points, played, results, games=1):
    points = Counter(points)
    for (first, second), result in zip(played.pairs, results, strict=True):
        points[first] += result
        points[second] += games - result
    if played.bye:
        points[played.bye] += games
    return points


def play_swiss(entrants, most, seed, games=1):
    """The rounds and points of a tournament with random results, up to any dead end."""
    generator, rounds, points = random.Random(seed), [], Counter()
    while len(rounds) < most and (played := swiss_round(entrants, rounds, points, games)):
        rounds.append(played)
        results = [generator.randint(0, 2 * games) / 2 for _ in played.pairs]
        points = scored(points, played, results, games)
    return rounds, points


def colours(name, rounds, games=1):
    leads = [pair.index(name) for played in rounds for pair in played.pairs if name in pair]
    return "".join("WB"[(lead + game) % 2] for lead in leads for game in range(games))


def faults(entrants, rounds, games=1):
    found = set()
    for played in rounds:
        present = [name for pair in (*played.pairs, [played.bye]) for name in pair if name]
        if sorted(present) != sorted(entrants):
            found.add("absent or seated twice")
    meetings = [frozenset(pair) for played in rounds for pair in played.pairs]
    byes = [played.bye for played in rounds if played.bye]
    if len(set(meetings)) < len(meetings):
        found.add("rematch")
    if len(set(byes)) < len(byes):
        found.add("second bye")
    for name in entrants:
        had = colours(name, rounds, games)
        if "WWW" in had or "BBB" in had:
            found.add("three running")
        if any(abs(2 * had[:end].count("W") - end) > 2 for end in range(len(had) + 1)):
            found.add("colour difference")
    return found


def every_round(entrants):
    """Every way to seat the entrants, legal or not."""
    if not entrants:
        yield Round(())
    elif len(entrants) % 2:
        for bye in entrants:
            for rest in every_round([name for name in entrants if name != bye]):
                yield Round(rest.pairs, bye)
    else:
        for other in entrants[1:]:
            for rest in every_round([name for name in entrants[1:] if name != other]):
                yield Round(((entrants[0], other), *rest.pairs))
                yield Round(((other, entrants[0]), *rest.pairs))


@settings(max_examples=30)
@given(st.integers(2, 24), st.integers(0, 10**6), st.integers(1, 4))
@example(2, 0, 1)
@example(63, 0, 1)
def test_a_swiss_of_the_default_length_is_complete_and_legal(count, seed, games):
    rounds, _ = play_swiss(names(count), default_rounds(count), seed, games)
    assert len(rounds) == default_rounds(count)
    assert not faults(names(count), rounds, games)


@settings(max_examples=40)
@given(st.integers(2, 18), st.integers(0, 10**6), st.integers(1, 4))
def test_a_swiss_stays_legal_until_no_round_is_left(count, seed, games):
    rounds, _ = play_swiss(names(count), count + 1, seed, games)
    assert default_rounds(count) <= len(rounds) <= most_rounds(count)
    assert not faults(names(count), rounds, games)


@pytest.mark.parametrize("count", range(2, 8))
def test_no_results_can_end_a_small_swiss_before_the_default_length(count):
    states = [([], Counter())]
    for _ in range(default_rounds(count) - 1):
        states = [
            ([*rounds, played], scored(points, played, results))
            for rounds, points in states
            for played in [swiss_round(names(count), rounds, points)]
            for results in product((0, 0.5, 1), repeat=count // 2)
        ]
    assert all(swiss_round(names(count), rounds, points) for rounds, points in states)


@settings(max_examples=150)
@given(st.integers(2, 7), st.integers(0, 6), st.integers(0, 10**6), st.integers(1, 2))
def test_no_legal_round_is_better_than_the_one_chosen(count, length, seed, games):
    entrants = names(count)
    rounds, points = play_swiss(entrants, length, seed, games)
    placed = sorted(entrants, key=lambda name: -points[name])

    def due(name):
        had = colours(name, rounds)
        return had.count("B") - had.count("W") or {"W": -1, "B": 1, "": 0}[had[-1:]]

    def demerits(played):
        return (
            placed[::-1].index(played.bye) if played.bye else 0,
            sum((points[first] - points[second]) ** 2 for first, second in played.pairs),
            sum((due(first) < 0) + (due(second) > 0) for first, second in played.pairs)
            if games == 1
            else 0,
        )

    legal = [each for each in every_round(entrants) if not faults(entrants, [*rounds, each], games)]
    chosen = swiss_round(entrants, rounds, points, games)
    if legal:
        assert demerits(chosen) == min(map(demerits, legal))
    else:
        assert chosen is None


def test_the_top_half_meets_the_bottom_half_and_the_last_seed_has_the_bye():
    assert [swiss_round("abcdefghi", [], {})] == parsed("ae fb cg hd i")


def test_winners_meet_winners_with_their_colours_changed():
    points = dict.fromkeys("abcd", 1)
    assert [swiss_round("abcdefgh", parsed("ae fb cg hd"), points)] == parsed("ba dc ef gh")


def test_even_a_mild_colour_preference_comes_before_pairing_by_halves():
    earlier = parsed("ae fb cg hd", "fa be hc dg")
    played = swiss_round("abcdefgh", earlier, dict.fromkeys("abcd", 2))
    assert [played] == parsed("ab cd ef gh")


def test_an_even_number_of_games_pairs_by_halves_whatever_the_colours():
    points = dict.fromkeys("abcd", 2)
    played = swiss_round("abcdefgh", parsed("ae fb cg hd"), points, games_per_pairing=2)
    assert ["".join(sorted(pair)) for pair in played.pairs] == ["ac", "bd", "eg", "fh"]


def test_the_last_of_an_odd_group_meets_the_first_of_the_next():
    points = dict.fromkeys("fgh", 1)
    assert [swiss_round("abcdefgh", [], points)] == parsed("fg ah bd ec")


def test_colours_can_forbid_the_only_round_left_unless_games_are_even():
    earlier = parsed("ac bd", "ad bc")
    assert swiss_round("abcd", earlier, {}) is None
    assert swiss_round("abcd", earlier, {}, games_per_pairing=2) is not None


def test_six_who_have_only_two_triangles_left_cannot_be_paired():
    earlier = parsed("ad be cf", "ea fb dc", "af bd ce")
    assert swiss_round("abcdef", earlier, {}, games_per_pairing=2) is None


@pytest.mark.parametrize("entrants", [[], ["a"]])
def test_fewer_than_two_have_no_round(entrants):
    assert most_rounds(len(entrants)) == 0
    assert swiss_round(entrants, [], {}) is None


@pytest.mark.parametrize("count", [6, 9, 12, 17])
def test_the_order_in_which_the_library_sees_the_graph_changes_nothing(count, monkeypatch):
    expected = [play_swiss(names(count), count, seed) for seed in range(5)]
    match, generator = networkx.max_weight_matching, random.Random(0)

    def match_shuffled(graph, **options):
        edges = list(graph.edges(data=True))
        generator.shuffle(edges)
        return match(networkx.Graph(edges), **options)

    monkeypatch.setattr(networkx, "max_weight_matching", match_shuffled)
    assert [play_swiss(names(count), count, seed) for seed in range(5)] == expected


def test_another_process_pairs_alike_and_imports_networkx_only_to_pair():
    rounds, points = play_swiss(names(13), 4, seed=0)
    script = (
        "import sys; from agentarena.tasks.pairing import Round, swiss_round\n"
        "assert 'networkx' not in sys.modules\n"
        f"print(swiss_round({names(13)}, {rounds}, {dict(points)}))"
    )
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
        assert printed.decode().strip() == str(swiss_round(names(13), rounds, points))


@pytest.mark.parametrize("count", range(2, 65))
def test_a_round_robin_has_every_pair_once_and_even_colours(count):
    entrants = names(count)
    rounds = [round_robin_round(entrants, number + 1) for number in range(most_rounds(count))]
    assert not faults(entrants, rounds)
    meetings = {frozenset(pair) for played in rounds for pair in played.pairs}
    assert meetings == set(map(frozenset, combinations(entrants, 2)))
    whites = Counter(first for played in rounds for first, _ in played.pairs)
    assert {whites[name] for name in entrants} <= {(count - 1) // 2, count // 2}


def test_a_round_robin_follows_the_berger_tables():
    rounds = [round_robin_round("123456", number) for number in range(1, 6)]
    assert rounds == parsed("16 25 34", "64 53 12", "26 31 45", "65 14 23", "36 42 51")


@pytest.mark.parametrize("number", [0, 4])
def test_a_round_robin_has_no_round_beyond_its_own(number):
    with pytest.raises(ValueError, match=f"no round {number}"):
        round_robin_round("abcd", number)
