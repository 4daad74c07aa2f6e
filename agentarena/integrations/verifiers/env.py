"""Plays a `verifiers` rollout as an episode of `make_env`, which alone decides the rewards."""

import asyncio

import verifiers.v1 as vf

from agentarena.agents.scaffold import Completion
from agentarena.integrations.verifiers.harness import FINISH_REASON, MESSAGES
from agentarena.running.env.environment import Environment, make_env


class ArenaEnvConfig(vf.EnvConfig):
    # The model runs no code, so it needs no hosted sandbox, which is the library's default.
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class ArenaEnv(vf.Env[ArenaEnvConfig]):
    _arena: Environment | None = None

    async def start(self) -> None:
        self._arena = await asyncio.to_thread(make_env, self.taskset.config.arena_config())

    async def stop(self) -> None:
        if self._arena:
            await asyncio.to_thread(self._arena.close)

    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        if not self._arena:
            raise RuntimeError("episodes run only inside `async with env.serving()`")
        episode = await self._arena.areset(task.data.id)
        async with agents.agent.interaction(task) as interaction:
            trace, news = interaction.trace, None
            while not episode.done:
                trace.info[MESSAGES] = episode.messages
                segment = await interaction.turn(news)
                del trace.info[MESSAGES]
                if segment.terminated:
                    break
                reply = _completion(segment.messages[-1], trace)
                news = (await episode.astep(reply)).messages
            if trace.errors and not episode.done:
                return  # A failed endpoint is not the agent's loss.
            # Before the interaction closes, which is when verifiers logs the reward.
            parts = episode.rewards
            trace.record_reward("reward", parts.pop("reward"))
            trace.record_metrics(parts | {"finished": float(episode.done)})
            if episode.done:
                trace.info["record"] = episode.record


def _completion(message: vf.AssistantMessage, trace: vf.Trace) -> Completion:
    """Return the model's latest reply, with its usage and finish reason."""
    call = trace.calls[-1]
    usage = call.usage and {
        "prompt_tokens": call.usage.input_tokens,
        "completion_tokens": call.usage.completion_tokens,
        "cached_tokens": call.usage.cached_input_tokens,
        "reasoning_tokens": call.usage.reasoning_tokens,
    }
    finish_reason = trace.info.pop(FINISH_REASON, call.finish_reason)
    return Completion(message.content or "", message.reasoning_content, usage, finish_reason)
