"""Tells from a trial's token counts whether its server has dropped part of the history."""

from agentarena.agents.base import Prompt
from agentarena.core.messages import Message

_SMALLEST_CONTEXT = 2048
_CONTEXT_STEP = 1024
_RESERVED_TOKENS = 8


def sign_of_trimming(prompt: Prompt, reply: Message) -> str | None:
    """Return the evidence that a reply was written from a trimmed history, if there is any."""
    # A router's providers may count with different tokenizers.
    counts = [
        each.usage.input_tokens
        for each in prompt.messages
        if each.usage
        and (each.served_model, each.served_provider) == (reply.served_model, reply.served_provider)
    ]
    if not (prompt.checks_trimming and counts and reply.usage):
        return None
    before, now = counts[-1], reply.usage.input_tokens
    if now == before and _is_context_size(now, prompt):
        is_trimmed = True
    elif _may_shrink(prompt):
        is_trimmed = False
    elif len(counts) > 1:
        is_trimmed = counts[0] < counts[1] and now <= before
    else:
        # A count that never moves is made up, and one that plunges leaves out cached tokens.
        is_trimmed = before / 2 <= now < before
    if not is_trimmed:
        return None
    return (
        f"the server has trimmed the history: it read {before:,} tokens, and then {now:,} of a "
        "longer one. Serve a longer context (OLLAMA_CONTEXT_LENGTH for Ollama), or if its counts "
        "are wrong, set run.check_trimming to false"
    )


def _is_context_size(tokens: int, prompt: Prompt) -> bool:
    """Tell whether a count is at a usual context length, which the text is long enough to fill."""
    is_round = -tokens % _CONTEXT_STEP <= _RESERVED_TOKENS
    characters = sum(len(message.whole_text) for message in prompt.messages)
    return is_round and _SMALLEST_CONTEXT - _RESERVED_TOKENS <= tokens <= characters


def _may_shrink(prompt: Prompt) -> bool:
    """Tell whether earlier calls carried images or reasoning that need not be counted again."""
    # Chat templates leave out plain reasoning only once a message of the user's follows it.
    ends_with_user = prompt.pngs or prompt.messages[-1].role != "tool"
    return prompt.has_dropped_images or any(
        message.opaque
        or "</think>" in message.content
        or (message.reasoning_keys and ends_with_user)
        or (prompt.tools and message.usage and message.usage.reasoning_tokens)
        for message in prompt.messages
        if message.role == "assistant"
    )
