import re
import subprocess
import sys

import pytest

from agentarena import load_config
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", ["running.md", "training.md"])
def test_the_python_examples_run(tmp_path, page):
    [example] = snippets(ROOT / "docs" / page, "python")
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)


def test_the_example_configs_load():
    examples = list((ROOT / "examples").glob("*.yaml"))
    assert examples
    assert all(load_config(path).entrants for path in examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]+)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        text = (page.parent / target).read_text("utf-8") if anchor else ""
        headings = [re.sub(r"[^\w -]", "", h).lower() for h in re.findall(r"^#+ (.*)", text, re.M)]
        assert (page.parent / target).exists(), target
        assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings], anchor
