"""A real model over HTTP. It loses; the point is the wire.

transformers serve HuggingFaceTB/SmolLM2-135M-Instruct --dtype float32 --port 8123
ARENA_TEST_BASE_URL=http://127.0.0.1:8123/v1 pytest -m opt_in tests/test_real_model.py
"""

import os

import pytest

from agentarena import load_config, replay, run_suite, score
from tests.support.running import records_in


@pytest.mark.opt_in
def test_smollm_plays_three_cases_in_both_paper_modes(tmp_path):
    if "ARENA_TEST_BASE_URL" not in os.environ:
        pytest.skip("ARENA_TEST_BASE_URL does not name a server")
    model = {
        "name": "smollm2-135m",
        "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "base_url": os.environ["ARENA_TEST_BASE_URL"],
        "max_tokens": 40,
    }
    config = {
        "mode": ["sighted", "restricted"],
        "model": model,
        "defender": "solver",
        "cases": {"limit": 3},
        "run": {"trials": 1, "workers": 1, "output_dir": tmp_path},
    }
    assert run_suite(load_config(config)).trials_played == 6
    assert [result.ok for result in replay(tmp_path)] == [True] * 6
    assert [row.n_cases for row in score(tmp_path).rows] == [3, 3]
    for record in records_in(tmp_path):
        replies = [message for message in record["messages"] if message["role"] == "assistant"]
        assert any(reply["content"] for reply in replies)
        assert all(0 < reply["usage"]["output_tokens"] <= 40 for reply in replies)
