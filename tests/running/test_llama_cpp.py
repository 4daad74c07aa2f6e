"""The manual's recipe for llama.cpp, against the real server. The model loses; that is no matter.

    ARENA_TEST_GGUF=smollm2-135m-instruct.gguf pytest -m opt_in tests/running/test_llama_cpp.py

The model is HuggingFaceTB/SmolLM2-135M-Instruct, converted to GGUF. `llama-server` is taken from
`ARENA_TEST_LLAMA_SERVER`, or else from `PATH`. conda-forge's package `llama.cpp` has it.
The test of images needs HuggingFaceTB/SmolVLM-256M-Instruct in `ARENA_TEST_VISION_GGUF`, with its
projector in `ARENA_TEST_MMPROJ`. On a small CPU, convert that with `size.longest_edge` at 512.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import urllib.request
from contextlib import suppress

import pytest
import yaml

from agentarena import replay
from tests.running.test_resuming import replies_saved
from tests.support.needs import ROOT
from tests.support.running import arena, records_in, start_arena, wait_until

pytestmark = pytest.mark.opt_in

PATIENCE = 600


class LlamaServer:
    """Started as the manual says, but on a free port and with a context of the test's choice."""

    def __init__(self, program, gguf, log):
        page = (ROOT / "docs" / "models.md").read_text("utf-8")
        command, model = re.search(r"\| llama\.cpp \| `(.+?)` \| `(.+?)` \|", page).groups()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = str(free.getsockname()[1])
        self.model = yaml.safe_load(model.replace("8080", self._port))
        ours = {"llama-server": program, "model.gguf": gguf}
        self._words = [ours.get(word, word) for word in command.split()]
        self._log, self._process = log, None

    def start(self, context, *flags):
        self._words[self._words.index("-c") + 1] = str(context)
        words = [*self._words, "--port", self._port, *map(str, flags)]
        self._process = subprocess.Popen(words, stdout=self._log, stderr=self._log)
        wait_until(self._is_ready, PATIENCE)

    def _is_ready(self):
        assert self._process.poll() is None, f"it has exited; see {self._log.name}"
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{self._port}/health"):
            return True
        return False

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


@pytest.fixture
def llama(tmp_path):
    program = shutil.which(os.environ.get("ARENA_TEST_LLAMA_SERVER", "llama-server"))
    if not (program and (gguf := os.environ.get("ARENA_TEST_GGUF"))):
        pytest.skip("it needs llama-server, and a model in ARENA_TEST_GGUF")
    with (tmp_path / "server.log").open("w") as log:
        server = LlamaServer(program, gguf, log)
        yield server
        server.kill()


def run_command(llama, folder, **run):
    config = {
        "model": llama.model | {"max_tokens": 12, "temperature": 0},
        "mode": "restricted",
        "defender": {"backend": "solver", "fallback_depth": 0},
        "cases": {"limit": 2},
        "run": {"trials": 1, "workers": 2, "api_backoff_s": 0.1, "output_dir": str(folder), **run},
    }
    folder.with_suffix(".yaml").write_text(json.dumps(config), "utf-8")
    return "run", "-c", folder.with_suffix(".yaml"), "--format", "json"


def test_a_run_waits_for_a_server_that_restarts(llama, tmp_path):
    runs, said = tmp_path / "runs", ""
    llama.start(context=8192)
    with start_arena(*run_command(llama, runs)) as run:
        try:
            wait_until(lambda: run.poll() is not None or replies_saved(runs) >= 2, PATIENCE)
            llama.kill()
            while "waiting" not in said:
                line = run.stderr.readline()
                assert line, said
                said += line
            llama.start(context=8192)
            said += run.stderr.read()
            printed = run.stdout.read()
            assert run.wait() == 0, said
        finally:
            run.kill()
    print(said)
    assert "its server is back" in said
    [row] = json.loads(printed)["rows"]
    assert (row["n_cases"], row["unfinished_trials"]) == (2, 0)
    assert [result.ok for result in replay(runs)] == [True, True]


def test_a_trial_that_outgrows_a_small_context_is_counted_or_lost(llama, tmp_path):
    runs, patient = tmp_path / "runs", ("--set", "budgets.max_invalid_actions_per_turn=7")
    llama.start(context=8192)
    assert arena(*run_command(llama, runs), *patient, "--limit", 1).returncode == 0
    llama.kill()
    llama.start(context=1280)  # The first prompt has about 1,050 tokens.

    left = arena(*run_command(llama, runs), *patient)
    print(left.stderr)
    assert (left.returncode, "on_context_overflow" in left.stderr) == (1, True)
    [row] = json.loads(arena("score", runs, "--format", "json").stdout)["rows"]
    assert (row["n_trials"], row["unfinished_trials"]) == (2, 1)  # It counts as a loss meanwhile.
    assert row["unfinished_reasons"] == {"context_overflow": 1}
    paid_for = replies_saved(runs)
    assert paid_for > records_in(runs)[0]["totals"]["replies"]

    lost = arena(*run_command(llama, runs, on_context_overflow="fail"), *patient)
    assert lost.returncode == 0, lost.stderr
    [row] = json.loads(lost.stdout)["rows"]
    assert (row["n_trials"], row["unfinished_trials"], row["solved"]) == (2, 0, 0)
    assert row["endings"]["context_overflow"] == 1
    assert replies_saved(runs) == paid_for
    assert [result.ok for result in replay(runs)] == [True, True]


# SmolLM2's own template knows no tools. This one has the usual form, which the server can parse,
# and two examples, without which so small a model calls nothing.
WITH_TOOLS = """\
{%- for message in messages %}<|im_start|>{{ "user" if message.role == "tool" else message.role }}
{{ message.content or "" }}
{%- if loop.first and tools %}
Tools: {{ tools | tojson }}
Call one as <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>
{%- endif %}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}
{%- for move in ["a0a1", "b2e2"] %}<|im_start|>user
Call a tool.<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "move", "arguments": {"move": "{{ move }}"}}
</tool_call><|im_end|>
{% endfor %}<|im_start|>user
Call a tool.<|im_end|>
<|im_start|>assistant
{% endif %}"""


@pytest.mark.parametrize("streams", [False, True])
def test_tool_calls_go_out_and_come_back(llama, tmp_path, streams):
    (template := tmp_path / "tools.jinja").write_text(WITH_TOOLS, "utf-8")
    llama.start(8192, "--chat-template-file", template)
    llama.model["stream"] = streams
    words = run_command(llama, tmp_path / "runs")
    flags = ["--protocol", "tools", "--limit", 1, "--set", "model.max_tokens=50"]
    done = arena(*words, *flags)
    assert done.returncode == 0, done.stderr
    [record] = records_in(tmp_path / "runs")
    calls = [call["id"] for each in record["messages"] for call in each.get("tool_calls", ())]
    assert calls == [each["call_id"] for each in record["messages"] if each["role"] == "tool"]
    assert len(calls) >= 2
    assert replay(tmp_path / "runs")[0].ok


def test_a_model_without_sight_gets_one_clear_message(llama, tmp_path):
    llama.start(8192)
    done = arena(*run_command(llama, tmp_path / "runs"), "--set", "observation.board=image")
    assert (done.returncode, done.stderr.count("takes no images")) == (2, 1)


def test_a_model_with_sight_is_sent_the_image(llama, tmp_path):
    model, projector = map(os.environ.get, ("ARENA_TEST_VISION_GGUF", "ARENA_TEST_MMPROJ"))
    if not (model and projector):
        pytest.skip("it needs a model in ARENA_TEST_VISION_GGUF and ARENA_TEST_MMPROJ")
    llama.start(8192, "-m", model, "--mmproj", projector)
    tokens = {}
    for board in ("none", "image"):
        flags = [
            "--set",
            f"observation.board={board}",
            "--set",
            "budgets.max_no_command_per_turn=1",
        ]
        done = arena(
            *run_command(llama, tmp_path / board), "--protocol", "plain", "--limit", 1, *flags
        )
        assert done.returncode == 0, done.stderr
        [record] = records_in(tmp_path / board)
        tokens[board] = record["messages"][2]["usage"]["input_tokens"]
        assert replay(tmp_path / board)[0].ok
    assert tokens["image"] >= tokens["none"] + 64
