"""`acpl_undecided`, and the warnings where it reverses ACPL's order."""

import msgspec
import pytest

from agentarena import run_suite, score
from agentarena.cli.display.leaderboard import render
from agentarena.cli.options import ScoreFormat
from agentarena.core.centipawns import acpl_undecided
from agentarena.core.scoresheets import Score
from agentarena.records.judgement import Judgement
from agentarena.storage.judgements import write_judgement
from tests.tasks.match.helpers import judge, match_config


def for_the_mover(*for_white):
    return [Score(value * (-1) ** ply) for ply, value in enumerate(for_white)]


def test_only_moves_and_resignations_in_an_open_game_count():
    scores = for_the_mover(0, -100, -100, -600, -600, -700, -400, -460)
    assert acpl_undecided(scores, moved_first=True, resigned=False) == (100 + 500 + 60) / 3
    assert acpl_undecided(scores, moved_first=False, resigned=False) == 0
    assert acpl_undecided(scores[:5], moved_first=True, resigned=True) == 300
    assert acpl_undecided(scores[:3], moved_first=True, resigned=True) == 550
    assert acpl_undecided(scores[:1], moved_first=True, resigned=True) == 1000
    assert acpl_undecided(scores[4:6], moved_first=True, resigned=True) is None


def test_scores_and_the_cut_warn_of_a_reversal(tmp_path, caplog):
    judged = {
        "shedder": for_the_mover(0, *[-1000] * 10),
        "trier": for_the_mover(450, 230, 230, 10, 10, -210, -210, -430, -430, -650, -650),
        "steady": for_the_mover(*[0] * 11),
    }
    models = [{"name": name, "provider": "random"} for name in judged]
    config = match_config(tmp_path, {"models": models}, max_plies=10, judge=judge(1))
    run_suite(config)
    for name, scores in judged.items():
        [path] = (tmp_path / name).rglob("*.judgement")
        real = msgspec.json.decode(path.read_bytes(), type=Judgement)
        [record] = (tmp_path / name).rglob("*.json")
        write_judgement(record, msgspec.structs.replace(real, scores=scores))

    scores = score(tmp_path)
    rows = {row.model: (row.acpl, row.acpl_undecided, row.acpl_reversals) for row in scores.rows}
    assert rows == {
        "steady": (0, 0, ()),
        "shedder": (pytest.approx(200), 1000, ("trier",)),
        "trier": (220, 220, ()),
    }
    assert "above trier by ACPL, but below by undecided ACPL" in render(scores, ScoreFormat.TABLE)

    keys = {"task": "tournament", "models": models, "tournament.baseline": "trier"}
    run_suite(match_config(tmp_path, keys, max_plies=10, judge=judge(1)))
    [warning] = [line for line in caplog.messages if "reverses" in line]
    assert "ranks shedder above trier" in warning
