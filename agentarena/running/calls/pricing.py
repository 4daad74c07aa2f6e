"""What a reply costs: by `model.price`, by a router's bill, or by the list in `genai-prices`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agentarena.config.model_schema import ModelConfig, Price
from agentarena.config.secrets import public_url
from agentarena.core.messages import Message, Usage

_MILLION = 1_000_000
_STANDARD_TIERS = (None, "default", "standard")
# Behind an unknown gateway these can only be the vendor's. Any other model may be self-hosted.
_CLOSED_MODELS = {
    "openai": ("gpt-", "o1", "o3", "o4"),
    "anthropic": ("claude",),
    "google": ("gemini",),
}


class Pricing:
    def __init__(
        self,
        source: str,
        price: Callable[[Usage, str | None], float],
        *,
        asked_tier: str | None = None,
        is_users: bool = False,
    ) -> None:
        """`price` gives the dollars for some usage at a tier of service, or at the standard one."""
        self.source = source
        self._price = price
        self._asked_tier = asked_tier
        self._is_users = is_users
        self._markup = 1.0

    def cost(self, usage: Usage) -> float:
        """Return the dollars for some usage at the standard price."""
        return self._price(usage, None)

    def of_reply(self, reply: Message) -> float | None:
        """Return what a reply was billed, or None if it gives neither a cost nor its usage."""
        billed = None if self._is_users and reply.usage else reply.cost
        if reply.usage:
            if billed is None:
                billed = self._price(reply.usage, reply.served_tier or self._asked_tier)
            # An account's default tier or a router's choice may cost more than the config shows.
            is_as_listed = reply.cost is None and reply.served_tier in _STANDARD_TIERS
            if not is_as_listed and (most := self._most(reply.usage)):
                self._markup = max(self._markup, billed / most)
        return billed

    def ceiling(self, usage: Usage) -> float:
        """Return the most that such usage could be billed, however it is served or cached.

        It rises once `of_reply` has seen a dearer bill than the config's tier explains.
        """
        return self._markup * self._most(usage)

    def _most(self, usage: Usage) -> float:
        read, written = usage.input_tokens, usage.output_tokens
        ways = (Usage(read, written), Usage(read, written, cache_write_tokens=read))
        return max(self._price(way, tier) for way in ways for tier in {None, self._asked_tier})


def find_pricing(model: ModelConfig) -> Pricing | None:
    """Return how a model's replies are priced, or None if its price is not known."""
    if model.traits.is_free or model.is_metered:
        return Pricing("free", lambda usage, tier: 0.0)
    if price := model.price:
        return Pricing("model.price", lambda usage, _: _at_own_price(price, usage), is_users=True)
    return _list_pricing(model, vendor) if (vendor := model.traits.price_list) else None


def _at_own_price(price: Price, usage: Usage) -> float:
    fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
    rates = (
        (fresh, price.input),
        (usage.cached_tokens, price.input if price.cached is None else price.cached),
        (usage.cache_write_tokens, price.input if price.cache_write is None else price.cache_write),
        (usage.output_tokens, price.output),
    )
    return sum(tokens * rate for tokens, rate in rates) / _MILLION


def _list_pricing(model: ModelConfig, vendor: str) -> Pricing | None:
    import genai_prices

    name, sample = model.model_id, genai_prices.Usage(input_tokens=1, output_tokens=1)
    sellers, vendors = list[dict[str, Any]](), [vendor]
    if model.base_url and not model.traits.is_always_vendors:
        sellers = [{"provider_api_url": public_url(model.base_url)}]
        vendors = [v for v, starts in _CLOSED_MODELS.items() if name.lower().startswith(starts)]
    if "oss" not in name.lower():
        sellers += [{"provider_id": each} for each in vendors]
    for seller in sellers:
        try:
            found = genai_prices.calc_price(sample, name, **seller)
        except LookupError:
            continue
        source = f"{found.provider.name}'s list price for {found.model.id}"
        asked = model.extra_body.get("speed") or model.extra_body.get("service_tier")
        price = partial(_at_list_price, found.provider.id, name)
        return Pricing(source, price, asked_tier=str(asked) if asked else None)
    return None


def _at_list_price(provider_id: str, name: str, usage: Usage, tier: str | None) -> float:
    import genai_prices

    counts = genai_prices.Usage(
        # The library raises if the parts exceed the whole, and a paid reply must not be lost.
        input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    # OpenAI calls it the service tier, and Anthropic the speed.
    context = {"service_tier": tier, "speed": tier} if tier else None
    found = genai_prices.calc_price(counts, name, provider_id=provider_id, price_context=context)
    return float(found.total_price)
