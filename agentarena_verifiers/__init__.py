"""`vf-eval agentarena-verifiers`: verifiers looks for its plugins in a top-level package."""

from agentarena.integrations.verifiers.env import ArenaEnv
from agentarena.integrations.verifiers.harness import ArenaHarness
from agentarena.integrations.verifiers.taskset import ArenaTaskset

__all__ = ["ArenaEnv", "ArenaHarness", "ArenaTaskset"]
