"""The commands, in a locale that is not UTF-8, with Chinese in every name, path and file."""

import json
import os

import pytest

from tests.support.running import arena, records_in

ASCII_LOCALE = {
    "LC_ALL": "C",
    "PYTHONUTF8": "0",
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONIOENCODING": "cp1252",
    "PYTHONWARNDEFAULTENCODING": "1",
    "PYTHONWARNINGS": "always::EncodingWarning",
}
CONFIG = """
model: {provider: random, template: 提示.jinja}
cases: {path: 残局 集.csv}
defender: {backend: solver, fallback_depth: 0}
budgets: {max_turns: 2}
run: {trials: 1, output_dir: 结果}
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments):
        result = arena(*arguments, cwd=tmp_path, env=os.environ | ASCII_LOCALE)
        assert result.returncode == 0, result.stderr
        assert not [line for line in result.stderr.split("\n") if is_our_warning(line)]
        return result.stdout

    return run


def is_our_warning(line):
    return "EncodingWarning" in line and "site-packages" not in line


def test_a_run_and_what_reads_it(saved, tmp_path, command):
    saved(CONFIG, name="配置/run.yaml")
    saved("请走棋", name="配置/提示.jinja")
    saved("id,fen\n单车,3k5/9/9/9/9/9/9/9/R8/4K4 w", "utf-16", "配置/残局 集.csv")
    assert "模型" in command("run", "-c", "配置/run.yaml", "--model", "模型", "--case", "单车")
    [record] = records_in(tmp_path / "配置" / "结果")
    assert (record["model"], record["case"]["id"]) == ("模型", "单车")
    assert record["messages"][0]["content"] == "请走棋"
    assert record["config"]["cases"]["path"] == "残局 集.csv"

    [replayed] = json.loads(command("replay", "配置/结果", "--format", "json"))
    assert replayed["ok"]
    assert replayed["path"].startswith("配置")
    command("export", "配置", "--to", "csv", "-o", "表.csv")
    assert "模型" in (tmp_path / "表.csv").read_text("utf-8")
    command("report", "配置", "-o", "报告.html")
    assert (tmp_path / "报告.html").read_text("utf-8").startswith("<!doctype html>")
