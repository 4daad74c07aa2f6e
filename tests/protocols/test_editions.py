import json
import shutil

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from agentarena.core.digest import digest
from agentarena.core.settings import NEWEST_EDITION
from agentarena.storage import reading
from agentarena.storage.journal import Journal
from agentarena.tasks.setup import TrialSetup
from tests.support.needs import ROOT
from tests.support.running import arena, quick_config, records_in


def editions_in(folder):
    return {(r["model"], r["trial"]): r["settings"].get("edition") for r in records_in(folder)}


def randoms(output, *names, trials=1, **keys):
    models = [{"name": name, "provider": "random"} for name in names]
    return quick_config(output, {"models": models, "run.trials": trials, **keys})


@pytest.mark.parametrize(
    ("game", "protocol", "wording"),
    [
        ("xiangqi", "repl", "c99fb534af596278"),
        ("xiangqi", "plain", "53a57bfc6bca135c"),
        ("xiangqi", "tags", "af92cbe48d18902e"),
        ("chess", "repl", "dbc02f2905dbdde9"),
        ("chess", "plain", "fe99a78c8b2d8e04"),
        ("chess", "tags", "1a030fdeebf4251c"),
    ],
)
def test_the_wording_of_edition_1_is_frozen(game, protocol, wording):
    config = load_config({"game": game, "protocol": protocol, "edition": 1})
    assert TrialSetup.from_config(config, "sighted", None).protocol.wording[:16] == wording


def test_the_tags_prompt_is_the_same_in_every_edition():
    configs = [load_config({"task": "match", "edition": n}) for n in range(1, NEWEST_EDITION + 1)]
    assert len({TrialSetup.from_config(c, "sighted", None).protocol.wording for c in configs}) == 1


def test_a_folder_keeps_its_edition_and_a_new_one_takes_the_newest(tmp_path):
    run_suite(randoms(tmp_path, "old", edition=1))
    run_suite(randoms(tmp_path, "new"))
    run_suite(randoms(tmp_path, "old", "new", trials=2))
    expected = {("old", 1): None, ("old", 2): None, ("new", 1): 3, ("new", 2): 3}
    assert editions_in(tmp_path) == expected
    assert all(result.ok and not result.notes for result in replay(tmp_path))
    assert {row.model: row.edition for row in score(tmp_path).rows} == {"old": 1, "new": 3}
    table = arena("score", tmp_path).stdout
    assert "edition 1" in table
    assert "edition 3" in table


def test_a_model_that_had_not_begun_follows_the_rest_of_its_run(tmp_path):
    run_suite(randoms(tmp_path, "first", edition=1))
    run_suite(randoms(tmp_path, "first", "second"))
    assert set(editions_in(tmp_path).values()) == {None}


def test_another_edition_than_the_folders_is_refused_by_name(tmp_path):
    run_suite(randoms(tmp_path, "old", edition=1))
    with pytest.raises(UserError, match=r"other settings: edition \(was 1, now 2\)\. "):
        run_suite(randoms(tmp_path, "old", edition=2))


def test_an_edition_from_the_future_is_named(tmp_path):
    with pytest.raises(UserError, match="edition: should be less than or equal to 3"):
        load_config({"edition": 4})
    run_suite(randoms(tmp_path, "new"))
    [record] = records_in(tmp_path)
    record["settings"]["edition"] = 4
    assert "there is no edition 4" in replay(record)[0].mismatch


def test_the_settings_of_edition_1_are_stored_and_digested_as_they_were():
    for path in (ROOT / "records/matches").glob("*.json"):
        stored = json.loads(path.read_text(encoding="utf-8"))["settings"]
        assert digest(reading.read_record(path).settings) == digest(stored)


def test_an_older_format_is_migrated_wherever_it_is_read(tmp_path, monkeypatch):
    """A format 0 is made up here, in which `id` had another name."""
    folder = shutil.copytree(ROOT / "records/matches", tmp_path / "old")
    journal = shutil.copy(ROOT / "records/unfinished/two-agents.journal", folder / "a.journal")
    expected = score(folder).to_dict(), Journal(journal).header
    for path in folder.iterdir():
        text = path.read_text(encoding="utf-8").replace('"format":1,"id"', '"format":1,"uuid"')
        path.write_text(text.replace('"format":1', '"format":0'), encoding="utf-8")
    assert "format 0" in next(iter(score(folder).damaged.values()))

    def migrate(data):
        return {"id" if key == "uuid" else key: value for key, value in data.items()}

    monkeypatch.setitem(reading.MIGRATIONS, 0, migrate)
    assert (score(folder).to_dict(), Journal(journal).header) == expected
    assert all(result.ok for result in replay(folder))
