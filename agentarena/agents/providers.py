"""The providers that call an endpoint. Each SDK is imported on first use, since that is slow."""

import pkgutil

from agentarena.agents.base import Player
from agentarena.config.schema import ModelConfig

_ENDPOINTS = {
    "openai": "agentarena.agents.openai_chat:OpenAIChat",
    "azure": "agentarena.agents.azure:AzureChat",
    "openai-responses": "agentarena.agents.openai_responses:OpenAIResponses",
    "anthropic": "agentarena.agents.anthropic_messages:AnthropicMessages",
}


def endpoint_player(model: ModelConfig) -> Player:
    player: Player = pkgutil.resolve_name(_ENDPOINTS[model.provider])(model)
    return player
