"""No call starts unless its reply can be stored, and what is stored survives a power cut."""

import errno
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from agentarena import InfrastructureError, run_suite
from agentarena.records import files
from tests.running.paid import Peak, journals_in, paid_config, saved_as, three_calls
from tests.support.chat_server import chat_server
from tests.support.running import ARENA, records_in

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc or mounts a disk")


def replies_in(folder):
    in_journals = sum(len(journal.replies.get("m", ())) for journal in journals_in(folder))
    return in_journals + sum(record["totals"]["replies"] for record in records_in(folder))


def test_no_call_starts_for_a_trial_whose_journal_cannot_be_made(tmp_path, monkeypatch):
    real_open = os.open

    def with_five_inodes(path, *arguments, **keys):
        is_new = str(path).endswith(".journal") and not os.path.lexists(path)
        if is_new and len(list(tmp_path.rglob("*.jo*"))) + len(list(tmp_path.rglob("*.json"))) >= 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, *arguments, **keys)

    monkeypatch.setattr(os, "open", with_five_inodes)
    with chat_server(three_calls) as server, pytest.raises(InfrastructureError, match="No space"):
        run_suite(paid_config(server, tmp_path, cases=20, workers=4))
    assert 0 < len(server.requests) == replies_in(tmp_path)


@linux_only
@pytest.mark.opt_in
def test_a_real_disk_that_runs_out_of_inodes_loses_no_reply(tmp_path):
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    disk.mkdir()
    with chat_server(three_calls) as server:
        config = saved_as(paid_config(server, disk, cases=40, workers=8), tmp_path / "run.yaml")
        script = "mount -t tmpfs -o nr_inodes=20 none disk || exit 77; "
        script += '"$@"; status=$?; cp -r disk copy; exit $status'
        command = ["unshare", "-rm", "sh", "-c", script, "sh", *ARENA, "run", "-c", config]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77 or "unshare:" in done.stderr:
        pytest.skip("a disk cannot be mounted here")
    assert (done.returncode, "No space left" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr
    assert 0 < len(server.requests) == replies_in(copy)


def test_a_nearly_full_disk_means_fewer_workers_and_a_notice(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=2 << 20))
    with chat_server(peak := Peak(three_calls)) as server:
        assert run_suite(paid_config(server, tmp_path, cases=12)).finished
    assert peak.most["m"] <= 2
    assert "2 calls will be in flight at most, not 12" in caplog.text


@linux_only
def test_on_macos_the_drive_itself_is_flushed(monkeypatch):
    import fcntl

    asked = []

    def control(file, command):
        asked.append((file, command))
        if file == 2:
            raise OSError("not supported on this share")

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", asked.append)
    files.sync_file(1)
    files.sync_file(2)
    assert asked == [(1, 51), (2, 51), 2]


@linux_only
def test_each_name_is_synced_before_anything_rests_on_it(tmp_path, monkeypatch):
    done, real_sync, real_unlink = [], os.fsync, os.unlink

    def sync(file):
        path = os.readlink(f"/proc/self/fd/{file}")  # noqa: PTH115
        done.append(os.path.relpath(path, tmp_path) if os.path.isdir(path) else path.split(".")[-1])  # noqa: PTH112
        real_sync(file)

    def unlink(path, **keys):
        done.extend(["deleted"] * str(path).endswith(".journal"))
        real_unlink(path, **keys)

    def respond(request):
        done.append("call")
        return three_calls(request)

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(os, "unlink", unlink)
    with chat_server(respond) as server:
        run_suite(paid_config(server, tmp_path / "runs", cases=1))
    own = "runs/m/endgame-xiangqi-repl-sighted"
    assert set(done[: done.index("call")]) >= {".", "runs", "runs/m"}
    assert done[done.index("call") :] == [
        *("call", "journal", own, "call", "journal", "call", "journal"),
        *("tmp", own, "deleted"),
    ]
