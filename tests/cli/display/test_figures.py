import sys

import matplotlib
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text

from agentarena import UserError
from tests.analysis.scores.test_scoring import play
from tests.cli.display.conftest import HIGH, LOW, ODD_NAME
from tests.cli.display.helpers import invoked, shown
from tests.support.needs import ROOT
from tests.support.running import arena

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # Lost glyphs, collapsed layouts.


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Runs `arena plot`, and returns the figure that it saved."""
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (saved.append(f), save(f, *a, **k)))

    def draw(*words):
        shown("plot", *words, "-o", tmp_path / "figure.svg")
        return saved[-1]

    return draw


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def marks(axes, names=None):
    """The values that are marked across from each name."""
    names = [each for each in (names or axes).texts if isinstance(each, Annotation)]
    found = {}
    for line in axes.lines:
        if line.get_marker() != "None":
            [[x, y]] = line.get_xydata()
            nearest = min(names, key=lambda name: abs(name.xy[1] - y))
            found.setdefault(nearest.get_text(), []).append(round(x, 1))
    return found


def test_the_leaderboard_has_measured_and_published_marks(study, drawn):
    figure = drawn(study, "--published")
    found = marks(figure.axes[0])
    assert (found[HIGH], found[LOW], found[ODD_NAME]) == ([50, 50], [0, 0], [0])
    assert (found["Gemini 3.1 Pro"], len(found)) == ([22.1, 14.0], 15)
    notes = " ".join(figure.get_supxlabel().split())
    assert all(words in notes for words in ("arXiv:2610.02425", "Not comparable", "Defender: "))


def test_pass_at_k_stands_against_pass_hat_k(tmp_path, drawn):
    play(tmp_path, "win", "resign")
    assert marks(drawn(tmp_path, "--kind", "consistency").axes[0]) == {"scripted": [100, 0]}
    with pytest.raises(UserError, match="two or more trials"):
        drawn(tmp_path, "--kind", "consistency", "--trials", 1)


def test_the_map_has_a_cell_for_each_case(study, drawn):
    [axes] = drawn(study, "--kind", "map", "--setting", "sighted").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["3", "11"]
    assert [mesh.get_array().item() for mesh in axes.collections] == [1, 0, 0, 0, 0, 0]
    assert axes.texts[1].get_text() == HIGH


def test_the_gaps_are_the_diagnosis(study, drawn):
    conversion, _, simulation, _ = drawn(study, "--kind", "gaps", "--setting", "sighted").axes
    assert marks(conversion) == {HIGH: [50, 100], LOW: [50, 0], ODD_NAME: [0]}
    assert [text.get_text() for text in simulation.texts] == ["n/a"] * 3
    with pytest.raises(UserError, match="--width of 5"):
        drawn(study, "--kind", "gaps", "--width", 3.3)


def test_an_unknown_cost_is_not_drawn_as_nothing(study, drawn):
    figure = drawn(study, "--kind", "cost", "--setting", "sighted")
    points = [line.get_xydata()[0] for line in figure.axes[0].lines if line.get_marker() != "None"]
    assert [tuple(point) for point in points] == [pytest.approx((0.003, y)) for y in (50, 0)]
    assert f"unknown: {ODD_NAME}." in figure.get_supxlabel()


def test_games_are_drawn_by_their_own_figures(drawn):
    with pytest.raises(UserError, match="choose --task endgame --game xiangqi, or --task match"):
        drawn(*(ROOT / "records" / name for name in ("endgames", "matches")))
    assert "Elo" in texts(drawn(ROOT / "records" / "tournaments"))
    assert "Points (%)" in texts(drawn(ROOT / "records" / "matches"))
    assert "ACPL (lower is better)" in texts(drawn(ROOT / "records" / "positions"))
    with pytest.raises(UserError, match="no figure of the kind map"):
        drawn(ROOT / "records" / "matches", "--kind", "map")


@pytest.mark.parametrize(("form", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("PNG", b"\x89")])
def test_the_bytes_repeat_whatever_the_time_and_the_users_style(
    study, tmp_path, monkeypatch, form, start
):
    first, second = (tmp_path / f"{name}.{form}" for name in "ab")
    shown("plot", study, "-o", first)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        shown("plot", study, "-o", second)
    assert first.read_bytes() == second.read_bytes()
    assert first.read_bytes().startswith(start)
    assert b"/Type3" not in first.read_bytes()


def test_the_bytes_repeat_in_another_process(study, tmp_path):
    shown("plot", study, "--kind", "map", "-o", tmp_path / "a.pdf")
    assert arena("plot", study, "--kind", "map", "-o", tmp_path / "b.pdf").returncode == 0
    assert (tmp_path / "a.pdf").read_bytes() == (tmp_path / "b.pdf").read_bytes()


def test_a_character_comes_from_an_installed_font_or_is_spelled_out(tmp_path, monkeypatch):
    # Matplotlib's STIX has this letter, and its DejaVu Sans does not.
    stix = f"{matplotlib.get_data_path()}/fonts/ttf/STIXGeneral.ttf"
    (tmp_path / "torn.ttf").write_bytes(b"torn")
    fonts = [stix, str(tmp_path / "torn.ttf")]
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: fonts)
    play(tmp_path, "win", name="\U0001d49c象")
    done = invoked("plot", tmp_path, "-o", tmp_path / "a.svg")
    assert "No installed font has 象, so" in done.stderr
    assert "\U0001d49c&lt;8C61&gt;" in (tmp_path / "a.svg").read_text("utf-8")


def test_a_failed_figure_leaves_the_old_file(study, tmp_path, monkeypatch):
    (old := tmp_path / "old.pdf").write_bytes(b"old")
    with pytest.raises(UserError, match=r"must end in \.pdf"):
        shown("plot", study, "-o", tmp_path / "a.jpg")
    with pytest.raises(UserError, match="no row has both a score and a cost"):
        shown("plot", study / "odd", "--kind", "cost", "-o", old)
    assert invoked("plot", study, "--setting", "R", "-o", old).exit_code == 1
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UserError, match=r"pip install '\.\[plot\]'"):
        shown("plot", study, "-o", old)
    assert old.read_bytes() == b"old"
