import pytest

from agentarena import Completion
from agentarena.analysis.diagnosis.losses import WinFinder
from agentarena.running.jobs.diagnose import diagnose_trials
from agentarena.storage.summary import Summaries
from tests.analysis.diagnosis.helpers import BACK_RANK, LADDER, QUEEN, RESIGN, play
from tests.support.needs import ROOT
from tests.support.running import arena

MATE_IN_ONE = {"id": "one", "fen": "6k1/5ppp/8/8/8/8/r4PPP/4R1K1 w - - 0 1"}
SILENT, CUT_OFF = Completion("Hmm."), Completion("Let me", finish_reason="length")


def only_loss(folder, **limits):
    [row] = diagnose_trials(Summaries.load(folder).trials, **limits)
    [loss] = row.losses
    assert row.causes == {loss.cause: 1}
    return loss


@pytest.mark.parametrize(
    ("case", "script", "cause", "turning_point"),
    [
        (BACK_RANK, ["move e2e9"] * 3, "illegal_moves", (0, None, "e2e8", 3, None)),
        (BACK_RANK, ["move e2e8", *[SILENT] * 5], "no_command", (2, None, "e1e8", 1, None)),
        (BACK_RANK, [SILENT, CUT_OFF, *[SILENT] * 3], "cut_off_reply", (0, None, "e2e8", 3, None)),
        # A reply that was cut off in an earlier turn did not lose the game.
        (
            BACK_RANK,
            [CUT_OFF, "move e2e8", *[SILENT] * 5],
            "no_command",
            (2, None, "e1e8", 1, None),
        ),
        (BACK_RANK, ["history"] * 9, "out_of_actions", (0, None, "e2e8", 3, None)),
        (BACK_RANK, RESIGN, "resigned_won_position", (0, None, "e2e8", 3, None)),
        # The defender's a8a1 gives the win back, so the later position is the turning point.
        (BACK_RANK, ["move h2h3", *RESIGN], "resigned_won_position", (2, None, "e2e8", 1, None)),
        # The position was lost before the forfeit.
        (
            BACK_RANK,
            ["move e1a1", *["move a1a1"] * 3],
            "walked_into_mate",
            (0, "e1a1", "e2e8", 3, 3),
        ),
        (MATE_IN_ONE, ["move e1a1"], "missed_mate_in_one", (0, "e1a1", "e1e8", 1, 1)),
        (QUEEN, ["move g1g6"], "left_proven_line", (0, "g1g6", "f5f6", 3, None)),
    ],
)
def test_each_cause_and_its_turning_point(tmp_path, case, script, cause, turning_point):
    play(tmp_path, case, script)
    loss = only_loss(tmp_path)
    point = loss.turning_point
    assert loss.cause == cause
    assert turning_point == (
        point.ply,
        point.played,
        point.winning_move,
        point.wins_within_plies,
        point.mated_within_plies,
    )


def test_a_win_that_the_turn_cap_forbids_is_no_win(tmp_path):
    play(tmp_path, LADDER, ["move g1g2", "move a2a7"], **{"budgets.max_turns": 3})
    loss = only_loss(tmp_path)
    assert (loss.ending, loss.cause, loss.turning_point.ply) == ("turn_cap", "left_proven_line", 0)


def test_a_position_that_comes_again_is_not_searched_again(monkeypatch):
    searched, after = set(), WinFinder.after

    async def noting(self, trial, plies, **how):
        searched.add(plies)
        return await after(self, trial, plies, **how)

    monkeypatch.setattr(WinFinder, "after", noting)
    # After 12 and 14 plies, this game is back where it was after 8 and 10.
    only_loss(ROOT / "records" / "endgames" / "restricted-repetition.json", nodes=200)
    assert searched & {8, 10, 12, 14} == {8, 10}


def test_a_proof_that_is_followed_needs_no_new_search(tmp_path):
    case = {"id": "three", "fen": "8/7k/8/8/8/8/R7/1R4K1 w - - 0 1", "first_move": "a2a6"}
    play(tmp_path, case, ["move a2a6", *RESIGN])
    point = only_loss(tmp_path, nodes=1).turning_point
    assert (point.ply, point.played) == (2, None)
    assert point.wins_within_plies > 1


def test_running_out_of_nodes_is_not_called_no_mate(tmp_path):
    play(tmp_path, BACK_RANK, RESIGN)
    loss = only_loss(tmp_path, case_nodes=1)
    assert (loss.cause, loss.turning_point) == ("no_win_found_within_limit", None)
    text = arena("diagnose", tmp_path, "--case-nodes", 1).stdout
    assert "no win found within limit" in text
    assert "there may still be one" in text


def test_a_second_diagnosis_searches_nothing(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(cache := tmp_path_factory.mktemp("cold")))
    play(tmp_path, BACK_RANK, ["move e1a1", *RESIGN])

    def stamps():
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*") if path.is_file()}

    before, first = stamps(), only_loss(tmp_path)
    after = stamps()
    assert len(after) > len(before)
    assert (only_loss(tmp_path), stamps()) == (first, after)
