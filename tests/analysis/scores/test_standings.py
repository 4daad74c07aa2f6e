import random

from hypothesis import given, settings
from hypothesis import strategies as st

from agentarena.tasks.pairing import most_rounds, round_robin_round
from agentarena.tasks.scoring.standings import GameResult, Standing, standings


def results(text):
    """Games as "a>b c=d e<f", the first mover on the left."""
    return [GameResult(a, b, {">": 1, "=": 0.5, "<": 0}[sign]) for a, sign, b in text.split()]


def summary(table):
    return [(row.rank, row.model, row.points, row.buchholz, row.sonneborn_berger) for row in table]


def test_buchholz_comes_before_sonneborn_berger():
    # f and b both beat e (0), but f lost to a (2) and b to d (1.5).
    table = standings("abcdef", results("a>f c=d b>e a>c d>b f>e"), [], 1)
    assert summary(table) == [
        (1, "a", 2, 1.5, 1.5),
        (2, "d", 1.5, 1.5, 1.25),
        (3, "f", 1, 2, 0),
        (4, "b", 1, 1.5, 0),
        (5, "c", 0.5, 3.5, 0.75),
        (6, "e", 0, 2, 0),
    ]
    # x lost to the leader and beat z, who has nothing; y beat w, who has a point.
    table = standings("yxlzwv", results("l>x l>v l>z x>z y>w w>v"), [], 1)
    assert summary(table)[1:4] == [(2, "x", 1, 3, 0), (3, "y", 1, 1, 1), (4, "w", 1, 1, 0)]


def test_sonneborn_berger_decides_a_round_robin():
    # Equal points mean equal Buchholz here. b beat a (2) and c (1); a beat c (1) and d (1).
    table = standings("abcd", results("a<b c>d a>c b<d a>d b>c"), [], 1)
    assert summary(table) == [
        (1, "b", 2, 4, 3),
        (2, "a", 2, 4, 2),
        (3, "d", 1, 5, 2),
        (4, "c", 1, 5, 1),
    ]


def test_those_still_level_share_a_rank_in_seeding_order():
    table = standings("dcba", results("a>b c>d"), [], 1)
    assert [(row.rank, row.model) for row in table] == [(1, "c"), (1, "a"), (3, "d"), (3, "b")]


def test_a_pairing_counts_once_in_buchholz_and_so_does_a_bye():
    # Each could have played four games, so a bye's dummy has 2 points at most.
    table = standings("abc", results("a>b b=a c<a a<c"), ["c", "b"], 2)
    assert table == [
        Standing("c", 1, 3, 2.5 + 2, 2.5 + 2 * 2, 1, 0, 1, 1, {"a": [0, 1]}),
        Standing("a", 2, 2.5, 5.5, 6.75, 2, 1, 1, 0, {"b": [1, 0.5], "c": [1, 0]}),
        Standing("b", 3, 2.5, 2.5 + 2, 1.25 + 2 * 2, 0, 1, 1, 1, {"a": [0, 0.5]}),
    ]


def test_a_bye_is_a_win_against_a_dummy_with_the_entrants_own_points():
    # Three rounds, so the dummy has 1.5 at most. That is more than e has, and less than d has.
    games = results("a>b c>d a>c b>e d>e a>b")
    table = {row[1]: row[2:] for row in summary(standings("abcde", games, list("edc"), 1))}
    assert table["e"] == (1, 1 + 2 + 1, 1)
    assert table["d"] == (2, 2 + 1 + 1.5, 1 + 1.5)


def test_sitting_out_of_a_round_robin_counts_for_nothing():
    table = standings("abc", results("a>b b>c a=c"), list("cab"), 0)
    assert summary(table) == summary(standings("abc", results("a>b b>c a=c"), [], 0))


def test_before_any_game_all_are_level():
    assert summary(standings("ba", [], [], 1)) == [(1, "b", 0, 0, 0), (1, "a", 0, 0, 0)]


@settings(max_examples=60)
@given(st.integers(2, 64), st.integers(1, 8), st.sampled_from([0, 0.5, 1]), st.integers(0, 10**6))
def test_points_add_up_and_the_table_is_in_order(count, length, bye_points, seed):
    entrants, generator = [f"m{i}" for i in range(count)], random.Random(seed)
    rounds = [round_robin_round(entrants, i + 1) for i in range(min(length, most_rounds(count)))]
    games = [
        GameResult(*pair, generator.choice([0, 0.5, 1]))
        for number, played in enumerate(rounds, 1)
        for pair in played.pairs
    ]
    byes = [played.bye for played in rounds if played.bye]
    table = standings(entrants, games, byes, bye_points)
    rows = {row.model: row for row in table}
    assert sorted(rows) == sorted(entrants)
    assert sum(row.points for row in table) == len(games) + bye_points * len(byes)
    for row in table:
        assert row.points == row.wins + row.draws / 2 + bye_points * row.byes
        assert row.wins + row.draws + row.losses + row.byes == len(rounds)
        for opponent, taken in row.against.items():
            assert rows[opponent].against[row.model] == [1 - points for points in taken]
    merits = [(row.points, row.buchholz, row.sonneborn_berger) for row in table]
    assert merits == sorted(merits, reverse=True)
    assert [row.rank for row in table] == [merits.index(merit) + 1 for merit in merits]
    generator.shuffle(games)
    assert standings(entrants, games, byes, bye_points) == table
