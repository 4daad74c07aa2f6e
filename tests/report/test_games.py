"""Each game's board, and puzzles."""

import json
import os

from playwright.sync_api import expect

from agentarena import run_suite
from agentarena.core.plugins import load_game
from tests.engine_pool.test_third_game import EXAMPLE, register
from tests.report.helpers import address_of, arrows, cells, pieces, written
from tests.support.needs import ROOT
from tests.support.running import Scripted, arena, quick_config

CHECKMATE = ROOT / "records" / "endgames" / "sighted-checkmate.json"


def test_a_phone_shows_the_tab_of_the_task_that_is_open(visit, tmp_path):
    folders = [path for path in (ROOT / "records").iterdir() if path.is_dir()]
    report = written(tmp_path / "report.html", *folders, "--no-search")
    page = visit(report, "#/task/chess-tournament", viewport={"width": 360, "height": 700})
    expect(page.get_by_role("link", name="Chess tournament")).to_be_in_viewport(ratio=0.95)


def test_xiangqi_needs_no_chinese_font(visit, tmp_path):
    report = written(tmp_path / "report.html", CHECKMATE, "--no-search")
    page = visit(report, address_of(report, "scripted"))
    assert (pieces(page)["g5"], arrows(page)) == ("red cannon", ["Played g5g9 C3+4 炮三进四"])
    art = "use => document.querySelector(`${use.getAttribute('href')} :is(path, text)`).tagName"
    cannon = page.locator("[data-square=g5] use")
    assert cannon.evaluate(art) == "path"
    page.get_by_role("button", name="Pieces").click()
    assert cannon.evaluate(art) == "text"
    loaded = "document.fonts.load('1em Game', '炮三进四').then((all) => all.map((f) => f.status))"
    assert page.evaluate(loaded) == ["loaded"]


def test_a_game_without_a_diagram_gets_a_grid_and_one_not_installed_its_transcript(
    visit, tmp_path, monkeypatch
):
    register(tmp_path / "site", {"tictactoe": "arena_tictactoe:TicTacToe"})
    runs = tmp_path / "runs"
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tmp_path / "site", EXAMPLE])))
        ran = arena("run", "-c", EXAMPLE / "run.yaml", "-o", runs, "--limit", 1, "--trials", 1)
        assert ran.returncode == 0, ran.stderr
        report = tmp_path / "report.html"
        assert arena("report", runs, "-o", report).returncode == 0
    page = visit(report, address_of(report, "solver") + "?ply=9")
    assert page.locator(".frame .plain").count() == 9
    rows = page.inner_text(".fen").split("/")
    marks = {f + r: row["abc".index(f)] for r, row in zip("321", rows, strict=True) for f in "abc"}
    assert pieces(page) == {at: f"{mark} mark" for at, mark in marks.items() if mark != "."}

    report = written(tmp_path / "without.html", runs)
    page = visit(report, address_of(report, "solver"))
    assert "unknown game 'tictactoe'" in page.inner_text(".notice")
    assert "move" in page.locator(".block.wrote").first.inner_text()


def test_pieces_that_are_off_the_grid_are_shown_as_the_games_own_text(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("agentarena.report.boards.squares_of", lambda game: frozenset({"a1"}))
    report = written(tmp_path / "report.html", CHECKMATE, "--no-search")
    page = visit(report, address_of(report, "scripted") + "?ply=1")
    assert (
        page.inner_text("pre.board") == load_game("xiangqi").board(page.inner_text(".fen")).draw()
    )


def test_puzzles_are_shown_by_rating_and_with_their_solution(visit, tmp_path):
    fen, line = "7k/8/8/8/8/8/R7/1R4K1 w - - 0 1", "a2a7 h8g8 b1b8"
    rows = [
        {"PuzzleId": "easy", "FEN": fen, "Moves": line, "Rating": 450, "Themes": "mateIn2"},
        {"PuzzleId": "hard", "FEN": fen.replace("4K1", "3K2"), "Moves": "b1b7 h8g8 a2a8"}
        | {"Rating": 1250, "Themes": "mateIn2"},
    ]
    source = tmp_path / "puzzles.jsonl"
    source.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    puzzles = {"path": source, "seed": 0, "max_rating": 2000, "num_puzzles": 2}
    config = quick_config(
        tmp_path / "runs", {"task": "puzzle", "puzzles": puzzles, "cases.limit": 2}
    )
    run_suite(config, agent=Scripted("a2a7", "b1b8"))

    page = visit(written(tmp_path / "report.html", tmp_path / "runs"))
    table = page.get_by_role("region", name="Solved % by rating")
    by_rating = table.locator("tbody tr").all()
    assert list(map(cells, by_rating)) == [
        ["400-599", "100.0 (1)"],
        ["1200-1399", "0.0 (1)"],
    ]
    assert page.locator(".band").all_inner_texts() == ["400", "1200"]
    page.get_by_role("link", name="won 0 of 1: hard").click()
    page.click(".card")
    expect(page.locator(".turning")).to_contain_text("b1b7 Rb7 is the solution's move")
    page.locator(".turning button").last.click()
    assert pieces(page)["a8"] == "white rook"
