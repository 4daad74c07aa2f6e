import json
import math

import pytest
from agentarena_chess import Chess
from agentarena_xiangqi import Xiangqi

from agentarena import UserError, load_cases
from agentarena.core.cases import Case
from agentarena.sources.case_files import read_cases
from agentarena.sources.openings import read_openings

ONE = "3k1p3/4P4/9/9/6CCR/3n4c/2Pn5/8B/5p3/4K4 w - - 0 1"
TWO = "3k5/9/9/9/9/9/9/9/R8/4K4 w - - 0 1"
ROWS = [
    {"id": "007", "fen": ONE, "title": "双炮, 第1局", "mate_plies": 3},
    {"id": "1.10", "fen": TWO},
]
CSV = f'id,fen,title,mate_plies\n007,{ONE},"双炮, 第1局",3\n1.10,{TWO},,\n'


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


FORMS = {
    "lines": "\n".join(map(dumps, ROWS)),
    "lines with commas": "".join(f"{dumps(row)},\n" for row in ROWS),
    "an id as a number": "\n".join(map(dumps, ROWS)).replace('"1.10"', "1.10"),
    "objects over lines": "\n".join(dumps(row, indent=2) for row in ROWS),
    "from pandas": dumps([ROWS[0], ROWS[1] | {"title": math.nan, "mate_plies": math.nan}]),
    "array": dumps(ROWS),
    "indented array": "// mine\n" + dumps(ROWS, indent="\t"),
    "wrapped": dumps({"name": "set", "tags": ["a"], "cases": ROWS}, indent=1),
    "keyed": dumps({row["id"]: {k: row[k] for k in list(row)[1:]} for row in ROWS}),
    "csv": CSV,
    "from a chat": f"```csv\n{CSV}```\n",
    "from R": CSV.replace(",,\n", ",,NA\n"),
    "title": f"My cases, 2026,,\n\n{CSV}",
    "excel's hint": f"sep=,\n{CSV}",
    "header as a comment": f"# fen and id of each\n# {CSV}",
    "blank rows": CSV.replace("\n", "\n\n,,,\n#a note, or a row\n"),
    "header twice": CSV.replace("\n1.10", "\nid,fen,title,mate_plies\n1.10"),
    "cell over lines": CSV.replace(", 第", ",\n第"),
    "semicolons": f"Name; ID ;Mate plies;FEN;\n双炮, 第1局;007;3.0; {ONE} ;\n;1.10;;{TWO};",
    "tabs": f"FEN\tId\tTitle\tmatePlies\n{ONE}\t007\t双炮, 第1局\t3\n{TWO}\t1.10\n",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cases(saved, form, encoding):
    path = saved(FORMS[form].replace("\n", "\r\n"), encoding)
    assert list(load_cases(path=path)) == [Case(**row) for row in ROWS]


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\n{TWO}",
        f'Endgames\nFEN\n"{ONE}"\n{TWO},\n',
        f"{ONE}  # two cannons\n{TWO};\n\x1a",
        dumps([ONE, TWO], indent=1),
        f"{ONE}\n{TWO}".replace(" ", "\u00a0").replace("-", "\u2013"),
        f"{ONE.replace('B', 'E').replace('n', 'h').split()[0]} r\n{TWO.split()[0]} W",
    ],
    ids=range(6),
)
def test_positions_alone(saved, text):
    assert [case.fen for case in load_cases(path=saved(text))] == [ONE, TWO]


@pytest.mark.parametrize("row", ["{id},{fen}", "{fen}\t{id}", '{fen} id "{id}";'])
def test_ids_without_a_header(saved, row):
    text = "\n".join([row.format(id="007", fen=ONE), row.format(id="1e3", fen=TWO)])
    cases = load_cases(path=saved(text))
    assert [(case.id, case.fen) for case in cases] == [("007", ONE), ("1e3", TWO)]


def test_a_chess_fen_as_it_is_pasted(saved):
    path = saved("7k/8/8/8/8/8/R7/K7\u00a0W \u2013 \u2013")
    assert read_cases(path, Chess())[0].fen == "7k/8/8/8/8/8/R7/K7 w - - 0 1"


def test_other_columns_are_only_notes(saved):
    text = f"fen,Side,opponent,opening,name,title\n{ONE},Red,Pikafish,中炮,a,b"
    [case] = load_cases(path=saved(text))
    assert (case.title, case.side, case.opponent, case.opening) == ("b", None, None, ())
    assert case.extra == {"Side": "Red", "opponent": "Pikafish", "opening": "中炮", "name": "a"}


def test_stray_quotes_swallow_no_row(saved):
    text = f'id,title,fen\na,5" board,{ONE}\nb,x,{TWO}\nc,6" board,{ONE}'
    assert [case.id for case in load_cases(path=saved(text))] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"id,fen\na,{ONE}\n\na,{TWO}", "4: duplicate case 'a', first on line 2"),
        (
            dumps([ROWS[1], ROWS[1] | {"fen": ONE}], indent=1),
            ", entry 2: duplicate case '1.10', first on entry 1",
        ),
        (f"id,fen\na,{ONE.replace('k', '1')}", "2: black has no king"),
        (f"id,fen\na,{TWO.replace('R8', '3R5')}", "2: black is in check"),
        (f"id,fen\na,\nb,{ONE}", '2: the case has no "fen"'),
        (f"a,{ONE.split()[0]}\nb,{TWO}", "1: a FEN needs the board and then the side to move"),
        (f"id,fen\na,{ONE[4:]}\nid,fen\nb,{TWO}", "2: .*rank"),
        (f"title,fen\na, b,{ONE}", "2: the row has 3 cells, and the header 2"),
        (f"id,fen,FEN\na,{ONE},{TWO}", "2: the case has two values for its fen"),
        (f"#1,{ONE}\n#2,{TWO}", "1: is this a comment"),
        (f"a,b,{ONE}", "1: a table of over two columns needs a header"),
        (f"fen,mate_plies\n{ONE},3.5", "2: mate_plies should be a whole number, not '3.5'"),
        (f"fen,side\n{ONE},black", "2: its side is black"),
        (dumps({"fen": ONE, "FEN": TWO}), "1: the case has two values for its fen"),
        (dumps({"train": ROWS, "test": ROWS}), "1: both 'train' and 'test' hold a list"),
        (dumps([ROWS[0], {"id": "x"}], indent=1), ', entry 2: the case has no "fen"'),
        (dumps(ROWS, indent=1).replace('"007",', '"007"'), "4: is not valid JSON"),
        (f'{{"id": "a",\n{dumps(ROWS[0])}', "2: is not valid JSON: .* begins on line 1"),
        ('\n{"fen": "a", "fen": "b"}', "2: duplicate key 'fen'"),
        (json.dumps({"fen": ONE, "id": "\ud800"}), "1: the case has half of a surrogate pair"),
        ('[Event "a"]\n1. h2e2 *', " this is PGN"),
        ("[" * 40 + "]" * 40, "1: the JSON is over the limit of 32 levels"),
        ("[" * 100_000, "1: the JSON is over the limit of 32 levels"),
        ("id,fen\n", " has no positions"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_line(saved, text, said):
    with pytest.raises(UserError, match=f"f:?{said}"):
        load_cases(path=saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "名称,着法\n中炮对屏风马,炮二平五 马8进7\n",
        "开局库\nname;moves\n中炮对屏风马;1. 炮二平五 马８进７\n",
        '[Opening "中炮对屏风马"]\n1. 炮二平五 马8进7 *',
        '[{"name": "中炮对屏风马", "moves": ["炮二平五", "马8进7"]}]',
    ],
)
def test_chinese_openings_in_gbk(saved, text):
    [opening] = read_openings(saved(text, "gbk"), Xiangqi())
    assert (opening.name, opening.moves) == ("中炮对屏风马", ("h2e2", "h9g7"))


def test_an_opening_with_commas_between_its_moves_is_not_cut_short(saved):
    openings = read_openings(saved("e2e4,e7e5,g1f3\nd2d4, d7d5\n"), Chess())
    assert [o.moves for o in openings] == [("e2e4", "e7e5", "g1f3"), ("d2d4", "d7d5")]


MATE, OTHER = "6k1/5ppp/8/8/8/8/8/R3K3 w - -", "7k/8/5KP1/8/8/8/8/Q7 w - -"


@pytest.mark.parametrize(
    "text",
    [
        f"{MATE} bm Ra8#; dm 1; id a;",
        f"{MATE} 0 1; bm 1. Ra8#, Ra7; dm 1; id a\n",
        f'{MATE};bm Ra8 #1;id "a"',
        f"[Mates in one]\n{MATE} bm #1 a1a8; id a; # easy",
        f'id,epd\na,"{MATE} bm Ra8; dm 1;"',
        f"{MATE.replace('w - -', 'w Kkq e6')} bm Ra8; dm 1; id a",
    ],
)
def test_epd_as_people_write_it(saved, text):
    [case] = read_cases(saved(text), Chess())
    found = case.id, case.fen, case.first_move, case.mate_plies
    assert found == ("a", f"{MATE} 0 1", "a1a8", 1)


def test_a_label_that_repeats_is_a_note_and_one_that_does_not_an_id(saved):
    first, _ = read_cases(saved(f"{MATE};1-0\n{OTHER};1-0"), Chess())
    assert (first.id[:4], first.extra) == ("fen-", {"note": "1-0"})
    named = read_cases(saved(f"{MATE};Mate one\n{OTHER};Mate two"), Chess())
    assert [case.id for case in named] == ["Mate one", "Mate two"]


def test_repeated_and_lost_positions_are_notices(saved):
    notices, text = [], f"{MATE} bm #1\n{OTHER} bm #-2\n{MATE}\n{MATE} id b"
    assert len(read_cases(saved(text), Chess(), notices)) == 2
    assert [notice.partition(": ")[2] for notice in notices] == [
        "skipped 1 position in which the side to move is mated (line 2)",
        "skipped 1 position already listed above (line 3)",
        "kept 1 position already listed under another id (line 4)",
    ]
