import csv
import gzip
import io
import json
import re
import sys
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from agentarena import UserError, load_config
from agentarena.sources.columns import Columns
from agentarena.system import packed_files
from tests.support.needs import shared
from tests.tasks.puzzle.helpers import BACK_RANK, HEADER, TWO_MATES, drawn, numbered_rows, save


def test_puzzles_as_other_people_store_them():
    folder = shared("data/puzzle-forms")
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(expected) == 20
    for row in expected:
        if row["expect"] == "refuse":
            with pytest.raises(UserError, match=r"\.csv:\d+: move|Git LFS"):
                drawn(folder / row["file"])
            continue
        puzzles = drawn(folder / row["file"]).chosen
        [first] = [case for case in puzzles if case.fen == row["solver_fen"]]
        assert (len(puzzles), first.solution[0]) == (int(row["puzzles"]), row["solver_first_move"])
        assert first.id == row["first_id"] or (not row["first_id"] and first.id.startswith("fen-"))
        assert (first.rating is None) == (row["file"] == "position_bestmove.csv"), row["file"]


ROWS = numbered_rows(300, rating=lambda number: 300 + number)
TEXT = "\n".join([HEADER, *ROWS, ""])
DICTS = list(csv.DictReader(io.StringIO(TEXT)))


def as_parquet():
    file = io.BytesIO()
    rows = [row | {"Rating": int(row["Rating"]), "Themes": row["Themes"].split()} for row in DICTS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file, row_group_size=70)
    return file.getvalue()


FORMS = {
    "bom and crlf": lambda: TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": lambda: TEXT.replace(",", "\t").encode("utf-16"),
    "title and semicolons": lambda: ("My puzzles;;;;\n\n" + TEXT.replace(",", ";")).encode(),
    "blank rows and spaces": lambda: TEXT.replace("\n", "\n\n,,,,\n").replace(",p", ", p").encode(),
    "wide blank rows": lambda: TEXT.replace("\n", "\n" + "," * 50 + "\n").encode(),
    "no header": lambda: "\n".join(ROWS).encode(),
    "other names and order": lambda: "\n".join(
        ",".join(reversed(row.split(","))) for row in ["uid,board,Best line,ELO,tags", *ROWS]
    ).encode(),
    "notes over two lines": lambda: (
        TEXT.replace("mateIn2\n", 'mateIn2,"a\nb, c"\n').replace("Themes", "Themes,Note").encode()
    ),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "zstd in two frames": lambda: b"".join(
        zstandard.compress(t.encode()) for t in (TEXT[:999], TEXT[999:])
    ),
    "json": lambda: json.dumps({"puzzles": DICTS}, indent=1).encode(),
    "json lines": lambda: "\n".join(map(json.dumps, DICTS)).encode(),
    "json lines under a comment": lambda: "\n".join(["# mine", *map(json.dumps, DICTS)]).encode(),
    "every cell quoted": lambda: re.sub("[^,\n]+", r'"\g<0>"', TEXT).encode(),
    "gbk": lambda: f"国际象棋战术题库\n来源于网络\n{TEXT}".encode("gbk"),
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_seed_draws_the_same_puzzles_from_every_form(tmp_path, monkeypatch, form):
    wanted = {"num_puzzles": 7, "min_rating": 400, "max_rating": 500, "themes": ["mateIn2"]}
    expected = drawn(save(tmp_path / "plain.csv", *ROWS), **wanted).chosen
    (tmp_path / "other").write_bytes(FORMS[form]())
    monkeypatch.setattr(packed_files, "CHUNK", 2000)
    other = drawn(tmp_path / "other", **wanted)
    assert (other.chosen, other.notices) == (expected, ())
    assert len(expected) == 7


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"json"}))
def test_a_narrow_range_of_ratings_decodes_few_rows(tmp_path, monkeypatch, form):
    (tmp_path / "p").write_bytes(FORMS[form]())
    decoded, rating_of = [], Columns.rating_of
    monkeypatch.setattr(Columns, "rating_of", lambda *both: decoded.append(1) or rating_of(*both))
    assert [case.id for case in drawn(tmp_path / "p", min_rating=599).chosen] == ["p0299"]
    assert len(decoded) < 60


def test_the_draw_is_fair_and_grows_by_adding(tmp_path):
    path = save(tmp_path / "p.csv", *numbered_rows(10))
    picks = Counter(
        c.id for seed in range(100) for c in drawn(path, num_puzzles=3, seed=seed).chosen
    )
    assert len(picks) == 10
    assert all(15 <= count <= 45 for count in picks.values())
    assert drawn(path, num_puzzles=6).chosen[:3] == drawn(path, num_puzzles=3).chosen


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"seed": 0}, "p0269 p0011 p0196 p0150"),
        ({"seed": 7, "max_rating": 400}, "p0037 p0006 p0032 p0096"),
    ],
)
def test_a_seeds_draw_never_changes(tmp_path, wanted, expected):
    """Results are published with their seed."""
    found = drawn(save(tmp_path / "p.csv", *ROWS), num_puzzles=4, **wanted).chosen
    assert " ".join(case.id for case in found) == expected


def test_ratings_are_inclusive_and_themes_are_whole_words(tmp_path):
    path = save(
        tmp_path / "p.csv", *numbered_rows(5, lambda n: 399 + n), TWO_MATES.replace("mate ", "")
    )
    chosen = drawn(path, min_rating=400, max_rating=402, themes=["mateIn2", "mate"])
    assert sorted(case.rating for case in chosen.chosen) == [400, 401, 402]
    assert "3 of its 6 rows match" in chosen.notices[0]
    assert len(drawn(path, themes=["mate"]).chosen) == 5


@pytest.mark.parametrize("written", ["1080.0", "1.080", "1,080", "1 080", "1.08E+03", "1079,6"])
def test_a_rating_as_a_spreadsheet_writes_it(tmp_path, written):
    path = save(tmp_path / "p.csv", BACK_RANK.replace("450", f'"{written}"'))
    assert drawn(path).chosen[0].rating == 1080


def test_no_match_is_an_error_with_the_count_or_the_nearest_theme(tmp_path):
    path = save(tmp_path / "p.csv", BACK_RANK)
    with pytest.raises(UserError, match="0 of its 1 row match ratings 2000 to 9999"):
        drawn(path, min_rating=2000)
    with pytest.raises(UserError, match="unknown theme 'matein_2'; did you mean 'mateIn2'"):
        drawn(path, themes=["matein_2"])
    with pytest.raises(UserError, match=r"has the theme 'matein_2'; for others.* mateIn2,"):
        drawn(None, themes=["matein_2"])


def test_a_filter_on_a_missing_column_is_skipped_with_a_notice(tmp_path):
    (tmp_path / "p.csv").write_text("fen,moves,plays\n" + ",".join(BACK_RANK.split(",")[1:4]))
    chosen = drawn(tmp_path / "p.csv", min_rating=2000, themes=["fork"], num_puzzles=1)
    assert len(chosen.chosen) == 1
    assert ["no ratings" in chosen.notices[0], "no themes" in chosen.notices[1]] == [True, True]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (BACK_RANK.replace("d1d8", "d1e8"), "move 4, 'd1e8', is not legal"),
        (BACK_RANK.replace(" d1d8", ""), "it has 3 moves"),
        (BACK_RANK.replace("3k1", "5"), "king"),
        (BACK_RANK.replace("450", "easy"), "rating"),
        (BACK_RANK[:20], "rating"),
    ],
)
@pytest.mark.parametrize("place", [0, 70])
def test_an_unplayable_row_is_named_with_its_line_and_not_used(tmp_path, bad, cause, place):
    rows = numbered_rows(80)
    chosen = drawn(save(tmp_path / "p.csv", *rows[:place], bad, *rows[place:]))
    assert len(chosen.chosen) == 80
    assert f"p.csv:{place + 2} is left out" in chosen.notices[0]
    assert cause in chosen.notices[0]


def test_a_repeated_id_is_used_once(tmp_path):
    chosen = drawn(save(tmp_path / "p.csv", BACK_RANK, TWO_MATES, BACK_RANK))
    assert (len(chosen.chosen), "is also at" in chosen.notices[0]) == (2, True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zstandard.compress(TEXT.encode() * 50)[:-20], "incomplete"),
        (gzip.compress(TEXT.encode())[:-20], "incomplete"),
        (as_parquet()[:-20], "incomplete"),
        (b"", "no row near its top has a FEN"),
        (b"<html><body>Not found</body></html>", "no row near its top has a FEN"),
        (b'{"puzzles": [\n{"fen"', ":2: is not valid JSON"),
        (b"[]", "no column of FENs"),
        (b"id,fen\n" + ",".join(BACK_RANK.split(",")[:2]).encode(), "no column of chess moves"),
    ],
    ids=range(8),
)
def test_a_file_that_holds_no_whole_table_is_refused(tmp_path, data, cause):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        drawn(tmp_path / "p")


def test_parquet_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "p").write_bytes(as_parquet())
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UserError, match=r"pip install .*\[parquet\]"):
        drawn(tmp_path / "p")


@pytest.mark.parametrize("path", ["lichess", "https://example.org/p.csv", "p.csv"])
def test_only_a_file_is_relative_to_the_config(tmp_path, path):
    (tmp_path / "run.yaml").write_text(f"task: puzzle\npuzzles: {{path: '{path}'}}")
    expected = str(tmp_path / path) if path == "p.csv" else path
    assert load_config(tmp_path / "run.yaml").puzzles.path == expected
