"""However a Python agent fails, only its own call does."""

import asyncio
import errno
import os
import threading
import traceback
from json import JSONDecodeError

import anyio
import openai
import pytest

from agentarena import Completion, UserError, run_suite
from agentarena.agents.base import ContextTooLongError, TransientCallError
from agentarena.agents.python import PythonProvider, as_message
from agentarena.config.model_schema import ModelConfig
from agentarena.core.errors import InfrastructureError
from tests.agents.bench import PROMPT, RESIGN
from tests.support.running import arena, quick_config


class Agent:
    name = "agent"

    def __init__(self, complete):
        self.complete = complete


def provider_of(complete, **keys):
    return PythonProvider(lambda: Agent(complete), Agent(complete), ModelConfig(name="m", **keys))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", [asyncio.CancelledError, SystemExit, GeneratorExit, BaseException])
def test_whatever_an_agent_raises_is_retried(tmp_path, kind, is_async):
    errors = [kind()]

    def complete(messages):
        if errors:
            raise errors.pop()
        return RESIGN

    async def complete_later(messages):
        return complete(messages)

    config = quick_config(tmp_path, {"cases.limit": 3})
    report = run_suite(config, agent=Agent(complete_later if is_async else complete))
    assert (report.finished, report.trials_played, errors) == (True, 3, [])


async def test_an_agent_that_cancels_its_task_fails_only_that_call():
    async def complete(messages):
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    with pytest.raises(TransientCallError, match="the agent raised CancelledError"):
        await provider_of(complete).reply(PROMPT, None)


async def test_a_real_cancellation_still_cancels():
    async def complete(messages):
        await anyio.sleep_forever()

    with anyio.move_on_after(0.01) as scope:
        await provider_of(complete).reply(PROMPT, None)
    assert scope.cancelled_caught
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(provider_of(complete).reply(PROMPT, None), 0.01)


async def test_the_deadline_bounds_an_agent_and_a_stuck_one_is_not_called_again():
    released = threading.Event()
    stuck, model = Agent(lambda _: released.wait(30) and "late"), ModelConfig(deadline=0.3)
    provider = PythonProvider(lambda: Agent(lambda _: "fresh"), stuck, model)
    with pytest.raises(TransientCallError, match=r"no reply in 0.3 s \(raise deadline\)"):
        await provider.reply(PROMPT, None)
    assert (await provider.reply(PROMPT, None)).content == "fresh"
    released.set()


def test_the_default_deadline_does_not_cut_a_longer_timeout_short():
    assert [ModelConfig(timeout=seconds).longest_try for seconds in (600, 9000)] == [7200, 9000]


async def test_a_shortage_on_this_machine_is_not_the_agents_failure():
    def complete(messages):
        raise ValueError("no client") from OSError(errno.EMFILE, "Too many open files")

    with pytest.raises(InfrastructureError, match="this machine has run out of open") as caught:
        await provider_of(complete).reply(PROMPT, None)
    assert type(caught.value) is InfrastructureError


def test_a_completion_that_vllm_stopped_for_repeating_is_truncated():
    assert as_message(Completion("again", finish_reason="repetition")).truncated


def test_a_bug_stops_the_run_at_once_with_its_traceback_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", secret := "sk-hush-0123456789")
    calls = []

    def complete(messages):
        calls.append(messages)
        return {}[os.environ["MY_API_KEY"]]

    config = quick_config(tmp_path, {"cases.limit": 5, "run.workers": 1})
    with pytest.raises(UserError, match=r"(?s)KeyError.*Traceback.*in complete") as caught:
        run_suite(config, agent=Agent(complete))
    assert (len(calls), secret in "".join(traceback.format_exception(caught.value))) == (1, False)


def test_the_command_shows_a_bugs_traceback(tmp_path):
    code = "class Buggy:\n    def complete(self, messages):\n        return messages + 1\n"
    (tmp_path / "buggy.py").write_text(code)
    flags = "--provider python --model buggy:Buggy --task puzzle --limit 1"
    done = arena("run", *flags.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count('buggy.py", line 3, in complete')) == (2, 1)


@pytest.mark.parametrize(
    "error", [ConnectionError(), TimeoutError(), RuntimeError(), JSONDecodeError("", "<html>", 0)]
)
async def test_an_error_that_may_pass_is_not_taken_for_a_bug(error):
    def complete(messages):
        raise error

    with pytest.raises(TransientCallError):
        await provider_of(complete).reply(PROMPT, None)


async def test_an_overflow_in_an_agents_own_sdk_is_an_overflow(bench_for):
    bench = bench_for("openai")
    bench.script(bench.format.too_long())
    with openai.OpenAI(api_key="none", base_url=bench.server.url) as client:
        agent = provider_of(lambda sent: client.chat.completions.create(model="m", messages=sent))
        with pytest.raises(ContextTooLongError):
            await agent.reply(PROMPT, None)
