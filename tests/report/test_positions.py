"""Positions, from a short real run judged by Stockfish."""

import pytest
from playwright.sync_api import expect

from agentarena import run_suite
from tests.engine_pool.helpers import installed
from tests.report.helpers import address_of, arrows, written
from tests.tasks.match.helpers import tagged
from tests.tasks.position.helpers import BACK_RANK, ByPrompt, position_config


@pytest.mark.opt_in
def test_a_position_shows_the_judges_move(visit, tmp_path):
    installed("stockfish")
    config = position_config(None, {"run.output_dir": tmp_path / "runs"})
    run_suite(config, cases=[{"fen": BACK_RANK}], agent=ByPrompt(lambda sent: tagged("a1a2")))
    report = written(tmp_path / "report.html", tmp_path / "runs")
    page = visit(report, address_of(report, "by-prompt") + "?ply=0")
    expect(page.locator(".heading")).to_contain_text("Legal")
    assert any("a1a8" in name for name in arrows(page))
