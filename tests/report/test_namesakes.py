from tests.analysis.scores.test_scoring import play
from tests.report.helpers import cells, unpacked, written


def test_namesakes_defenders_and_published_rows(tmp_path, visit):
    play(tmp_path / "a", "win", name="m", **{"model.reasoning_effort": "high"})
    play(tmp_path / "b", "resign", name="m", **{"model.reasoning_effort": "low"})
    play(tmp_path / "c", "resign", name="n", **{"defender.fallback_depth": 1})
    report = written(tmp_path / "report.html", tmp_path, "--no-search", "--published")
    assert (len(unpacked(report)["rows"]), len(unpacked(report)["trials"])) == (3, 3)
    page = visit(report)
    measured = page.get_by_role("region", name="Leaderboard")
    shown = measured.locator(".settings").all_inner_texts()
    assert shown == ["reasoning_effort=high", "reasoning_effort=low"]
    defenders = measured.locator(".badge", has_text="against").all_inner_texts()
    assert [text[-1] for text in defenders] == ["0", "0", "1"]
    heading, *published = measured.locator(".setting, .setting ~ tr").all()
    assert (heading.inner_text().startswith("Published in"), len(published)) == (True, 12)
    assert cells(published[0])[:2] == ["Gemini 3.1 Pro", "22.1"]
    notices = " ".join(page.locator(".footnote").all_inner_texts())
    assert "faced different defenders" in notices
    assert "Not comparable with the published rows" in notices
    measured.get_by_role("link").first.click()
    page.get_by_role("heading", name="m[reasoning_effort=high]").wait_for()
