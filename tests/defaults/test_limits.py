"""A number past a stated limit is refused at once, by its key."""

import pytest

from agentarena import UserError, load_config, run_suite
from agentarena.config.schema import Config, task_sections
from agentarena.config.sections import Section
from tests.support.running import arena


def numeric_keys(kind, *above):
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from numeric_keys(field.annotation, *above, name)
        elif any(word in str(field.annotation) for word in ("'int'", "[int", "int |", "float")):
            yield ".".join((*above, name))


KEYS = [*numeric_keys(Config)]
KEYS += [key for name, kind in task_sections().items() for key in numeric_keys(kind, name)]


def test_no_number_in_a_config_is_without_a_limit():
    assert {"positions.count", "puzzles.seed", "run.workers", "model.timeout"} <= set(KEYS)
    for key in set(KEYS) - {"cases.from_mate"}:
        with pytest.raises(UserError, match=key):
            load_config({}, {key: 10**400})


def test_a_count_of_400_digits_gets_one_line():
    done = arena("cases", "--task", "position", "--set", f"positions.count={10**400}")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "1,000,000,000,000,000 at most" in done.stderr


def test_a_run_of_too_many_trials_is_refused(tmp_path):
    keys = {"task": "position", "positions": {"judge": "off"}, "mode": ["sighted", "S"]}
    config = load_config(
        keys, {"model": "random", "run": {"trials": 10_000, "output_dir": tmp_path}}
    )
    with pytest.raises(UserError, match="10,000,000 trials at most, not 20,000,000"):
        run_suite(config)
