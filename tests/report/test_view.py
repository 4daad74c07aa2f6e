"""`arena view`: the report on loopback, while a run goes on."""

import http.client
import json
import shutil
import signal
import socket
import threading
import tracemalloc
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from agentarena import Completion, run_suite
from agentarena.report.figures import Limits
from agentarena.report.following import Follower
from tests.cli.in_process import arena
from tests.report.helpers import SMALL_SEARCH, cells, unpacked, written
from tests.running.paid import A_DOLLAR, saved_as
from tests.support.chat_server import chat_server
from tests.support.needs import ROOT
from tests.support.running import (
    MATE_IN_TWO,
    Scripted,
    fenced,
    quick_config,
    start_arena,
    wait_until,
)

PATIENT = {"timeout": 60_000}
SAMPLES = ROOT / "records"


@contextmanager
def viewing(*arguments):
    with start_arena("view", *arguments) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            _, said = server.communicate(timeout=60)
    assert (server.returncode, "Traceback" in said) == (130, False)


def ask(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_the_page_follows_a_run_from_an_empty_folder_to_its_scores(visit, tmp_path):
    may_answer = threading.Semaphore(1)

    def respond(request):
        if request["model"] == "stuck":
            return 400, {"error": {"message": "no"}}
        may_answer.acquire(timeout=120)
        return fenced(["move g5g9", "history", "move h5h9"][len(request["messages"]) // 2 - 1])

    (runs := tmp_path / "runs").mkdir()
    with chat_server(respond) as server, viewing(runs, *SMALL_SEARCH) as url:
        page = visit(url)
        assert "No trial has begun" in page.inner_text("main")
        models = [{"name": n, "base_url": server.url, "price": A_DOLLAR} for n in ("m", "stuck")]
        config = quick_config(runs, {"models": models, "cases.ids": MATE_IN_TWO})
        with start_arena("run", "-c", saved_as(config, tmp_path / "run.yaml")) as run:
            try:
                expect(page.locator("#sections")).to_have_text(
                    "Progress (1 under way, 1 stuck)", **PATIENT
                )
                expect(page.locator(".heading")).to_contain_text("$1.00 spent")
                assert "Request rejected" in page.get_by_role("region", name="Stuck").inner_text()
                page.get_by_role("region", name="Under way").locator("a").click()
                expect(page.locator(".status")).to_contain_text("After ply 2 of 2", **PATIENT)
                may_answer.release()
                expect(page.locator(".transcript")).to_contain_text(
                    "Asked for the history", **PATIENT
                )
            finally:
                may_answer.release(5)
                run.communicate(timeout=120)
        expect(page.locator(".heading")).to_contain_text("Won", **PATIENT)
        page.get_by_role("link", name="Xiangqi endgames").first.click()
        line = page.get_by_role("region", name="Leaderboard").locator("tbody tr").last
        assert (cells(line)[1].split()[0], cells(line)[-1]) == ("100.0", "$3.00")
        expect(page.locator("[data-figure=first_move]")).to_contain_text("1/1", **PATIENT)


def test_it_serves_what_the_report_holds_and_nothing_else(tmp_path):
    runs = shutil.copytree(SAMPLES / "matches", tmp_path / "runs")
    shutil.copytree(SAMPLES / "endgames", runs / "endgames", ignore=shutil.ignore_patterns("s*"))
    index = unpacked(report := written(tmp_path / "report.html", runs, "--no-search"))
    outside = shutil.copytree(SAMPLES / "puzzles", tmp_path / "outside")
    (runs / "folder").symlink_to(outside)
    (runs / "file.json").symlink_to(outside / "solved.json")
    before = {path: path.stat().st_mtime_ns for path in runs.rglob("*")}
    with viewing(runs, "--no-search") as url:
        wait_until(lambda: not json.loads(ask(url, "/progress")[1])["is_diagnosing"])
        served = json.loads(ask(url, "/index")[1])
        assert served["rows"] == index["rows"]
        assert served["trials"] == [trial | {"place": None} for trial in index["trials"]]
        first = json.loads(ask(url, f"/trial/{index['trials'][0]['key']}")[1])
        assert first == unpacked(report, "pack-0")[0]

        paths = ["/trial/none", "/../outside/solved.json", "/trial/..%2F..%2Foutside%2Fsolved.json"]
        assert [ask(url, path)[0] for path in [*paths, "/file.json"]] == [404] * 4
        assert {ask(url, "/index", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
        hosts = ["example.com", "localhost.example.com:80", "example.com:@localhost", "0.0.0.0"]
        assert [ask(url, "/index", Host=host)[0] for host in hosts] == [403] * 4
        assert [ask(url, "/", Host=host)[0] for host in ("localhost:9000", "[::1]")] == [200] * 2
        assert url.startswith("http://127.0.0.1:")
    assert {path: path.stat().st_mtime_ns for path in runs.rglob("*")} == before


def test_it_keeps_no_transcript_in_memory(tmp_path):
    reply = Completion(fenced("resign"), reasoning="x" * 2_000_000)
    run_suite(quick_config(tmp_path, {"cases.limit": 12}), agent=Scripted(reply))
    follower = Follower([tmp_path], Limits(None, 0, None, None), published=False)
    tracemalloc.start()
    try:
        follower.diagnose()
        for trial in json.loads(follower.contents())["trials"]:
            assert follower.replay(trial["key"]).seats[0].entries[2].message.reasoning
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (held < 6e6, peak < 16e6) == (True, True), (held, peak)


def test_every_lasting_sample_can_be_opened_unfinished_ones_too():
    follower = Follower([SAMPLES], Limits(None, 0, None, None), published=False)
    contents, unfinished = json.loads(follower.contents()), follower.progress().unfinished
    keys = [trial["key"] for trial in contents["trials"]] + [each.key for each in unfinished]
    assert (contents["damaged"], len(unfinished) > 0) == ({}, True)
    assert all(follower.replay(key).frames for key in keys)


@pytest.mark.parametrize("fault", ["folder", "port"])
def test_a_mistake_is_named(tmp_path, fault):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = arena(
            "view", tmp_path / ("" if fault == "port" else "none"), "--port", taken.getsockname()[1]
        )
    assert (done.returncode, fault in done.stderr.replace(str(tmp_path), "")) == (2, True)
