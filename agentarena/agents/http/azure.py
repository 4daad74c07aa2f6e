"""Chat Completions on Azure, where the path names the deployment and the key has its own header.

The SDK's plain client is used: its Azure client cannot route a body that is already encoded, and
does not serve the `/openai/v1` API.
"""

import os
from urllib.parse import quote

from agentarena.agents.http.address import Vendor
from agentarena.agents.http.openai_chat import OpenAIChat

DEFAULT_API_VERSION = "2024-12-01-preview"


class AzureChat(OpenAIChat):
    vendor = Vendor(
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        None,
        (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
        "OPENAI_CUSTOM_HEADERS",
    )

    def key_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}

    def location(self) -> tuple[str, dict[str, str]]:
        """Return the deployment's address, given the resource or the target in Azure's portal."""
        url, query = self.address.base_url.removesuffix(self.path), self.address.query
        version = self.model.api_version or query.get("api-version")
        if not url.endswith("/openai/v1"):
            version = version or os.environ.get("OPENAI_API_VERSION") or DEFAULT_API_VERSION
            if "/deployments/" not in url:
                deployment = quote(self.model.model_id, safe="")
                url = f"{url.removesuffix('/openai')}/openai/deployments/{deployment}"
        return url, query | {"api-version": version} if version else query
