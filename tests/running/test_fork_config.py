"""A fork takes its terms from a record, whose config may have keys that have since gone."""

import json

from agentarena import replay, run_suite
from tests.support.running import MATE_IN_TWO, arena, quick_config, records_in


def add_a_key(section):
    for value in section.values():
        if isinstance(value, dict):
            add_a_key(value)
    if section:  # The empty ones are free-form, such as `extra_body`.
        section["since_removed"] = 1


def test_a_record_with_an_unknown_key_in_each_section_is_forked(tmp_path):
    rewards = {"improvement": 0, "top_k": 0, "outcome": 3}
    keys = {"model": "random", "cases.ids": MATE_IN_TWO, "budgets.max_turns": 3, "rewards": rewards}
    run_suite(quick_config(tmp_path / "runs", keys))
    [path] = (tmp_path / "runs").rglob("*.json")
    record = json.loads(path.read_bytes())
    add_a_key(record["config"])
    assert "since_removed" in record["config"]["rewards"]["judge"]
    path.write_text(json.dumps(record))

    done = arena("fork", path, "--with", "board", "-o", tmp_path / "forks", "--nodes", 200)

    assert done.returncode == 0, done.stderr
    assert [fork["settings"] for fork in records_in(tmp_path / "forks")] == [record["settings"]] * 2
    assert all(result.ok for result in replay(tmp_path / "forks"))
