"""Has a trainer's model play episodes, and sets each out as the tokens to learn from.

Every reply is written to exactly the text that an evaluation would send. While each prompt only
adds to the last prompt and its reply, the turns make one sequence. Where it does not, as under
`tags` or after a reply whose thinking is left out of the history, a new sequence begins.
"""

import inspect
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agentarena.agents.scaffold import Completion
from agentarena.core.errors import UserError
from agentarena.core.messages import Chat
from agentarena.running.env.episode import Episode, step_together
from agentarena.system.extras import how_to_install, require


@dataclass
class TokenSequence:
    """A prompt, and the turns that follow from it."""

    text: str
    """What all of its tokens spell."""
    prompt_ids: list[int]
    completion_ids: list[int] = field(default_factory=list)
    env_mask: list[int] = field(default_factory=list)
    """1 for each token that the model wrote, and 0 for the arena's and the chat template's."""
    logprobs: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class GeneratedReply:
    """One reply, as the model wrote it."""

    ids: list[int]
    logprobs: list[float] | None
    is_cut: bool


class Policy:
    """A trainer's model and tokenizer. All that depends on TRL's internals is here."""

    def __init__(self, trainer: Any) -> None:
        self._trainer, self._generate = trainer, _generator(trainer)
        is_filtered = trainer.top_p < 1 or (trainer.top_k or 0) > 0 or trainer.min_p
        if trainer.use_vllm and trainer.vllm_importance_sampling_correction and is_filtered:
            raise UserError(
                "with vLLM, top_p, top_k and min_p bias the importance ratio, since rollout_func "
                "cannot pass TRL a sampling mask; leave them at their defaults"
            )
        self._tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        self.reply_tokens: int = trainer.max_completion_length or 1
        shape = trainer.model.config.get_text_config()
        self.context: int | None = getattr(shape, "max_position_embeddings", None)
        self.gives_logprobs: bool = trainer.use_vllm
        # Tensor-parallel processes share one batch, so they must draw the same sequences.
        group = trainer.args.process_index // getattr(trainer, "_tp_size", 1)
        self.seed = f"{trainer.args.seed} {trainer.state.global_step} {group}"

    def render(self, messages: Chat) -> str:
        text: str = self._trainer.processing_class.apply_chat_template(
            messages,
            chat_template=self._trainer.chat_template,
            add_generation_prompt=True,
            tokenize=False,
            **self._trainer.chat_template_kwargs,
        )
        return text

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, ids: list[int], *, with_special_tokens: bool) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=not with_special_tokens))

    def write(self, prompts: list[list[int]]) -> list[GeneratedReply] | None:
        """Return a reply to each prompt, or None once no process of the trainer has any."""
        accelerator, ends = self._trainer.accelerator, self._trainer.eos_token_ids
        # A sharded model generates in all processes or in none, so one that is done keeps step.
        own = require("torch", "trl").tensor([len(prompts)], device=accelerator.device)
        if not accelerator.gather(own).any():
            return None
        ids, logprobs, _ = self._generate(prompt_ids=prompts or [ends[:1]])
        return [
            GeneratedReply(ids[row], logprobs and logprobs[row], ids[row][-1] not in ends)
            for row in range(len(prompts))
        ]


def _generator(trainer: Any) -> Callable[..., Any]:
    """Return what writes one reply to each of `prompt_ids`. Raise `UserError` for an unknown TRL.

    TRL has no public way to generate that serves transformers as well as vLLM, and the arguments
    of its private one change between releases.
    """
    try:
        generate = trainer._generate_single_turn
        signature = inspect.signature(generate)
        given: dict[str, Any] = {"images": None, "num_generations": 1}
        if "multimodal_fields" in signature.parameters:  # Until 1.20.
            given["multimodal_fields"] = {}
        signature.bind(prompt_ids=[], **given)
    except (AttributeError, TypeError):
        raise UserError(
            f"rollout_func cannot generate with this release of TRL; {how_to_install('trl')}"
        ) from None
    return partial(generate, **given)


class Rollout:
    """One episode, and the sequences that it has given so far."""

    def __init__(self, episode: Episode, policy: Policy, max_tokens: int | None) -> None:
        self.episode, self.replies = episode, 0
        self.sequences: list[TokenSequence] = []
        self._policy, self._max_tokens = policy, max_tokens

    def next_prompt(self) -> list[int] | None:
        """Return the tokens that the model is to go on from, or None if a reply might not fit."""
        self._text = text = self._policy.render(self.episode.messages)
        last = self.sequences[-1] if self.sequences else None
        self._continued = last if last and text.startswith(last.text) else None
        known = self._continued or TokenSequence("", [])
        self._news = self._policy.encode(text[len(known.text) :])
        prompt = known.prompt_ids + known.completion_ids + self._news
        if not self._max_tokens or len(prompt) + self._policy.reply_tokens <= self._max_tokens:
            return prompt
        if last:
            return None
        raise UserError(
            f"the first prompt of {self.episode.case.id} has {len(prompt):,} tokens and "
            f"max_completion_length is {self._policy.reply_tokens:,}, but a sequence may have only "
            f"{self._max_tokens:,}; raise max_tokens, or shorten the prompt with model.template"
        )

    def keep(self, written: GeneratedReply) -> Completion:
        """Add the reply to `next_prompt`, and return it as the episode takes it."""
        if not self._continued:
            self.sequences.append(TokenSequence("", self._news))
        sequence, news = self.sequences[-1], self._news if self._continued else []
        read = len(sequence.prompt_ids) + len(sequence.completion_ids) + len(news)
        sequence.text = self._text + self._policy.decode(written.ids, with_special_tokens=True)
        sequence.completion_ids += news + written.ids
        sequence.env_mask += [0] * len(news) + [1] * len(written.ids)
        sequence.logprobs += [0.0] * len(news) + (written.logprobs or [0.0] * len(written.ids))
        self.replies += 1
        return Completion(
            self._policy.decode(written.ids, with_special_tokens=False),
            usage={"prompt_tokens": read, "completion_tokens": len(written.ids)},
            finish_reason="length" if written.is_cut else "stop",
        )


def play_out(
    episodes: Sequence[Episode], policy: Policy, max_tokens: int | None, max_replies: int | None
) -> list[TokenSequence]:
    """Play the episodes side by side, and return one sequence of each, since TRL takes no more.

    Among several, one is drawn in proportion to the tokens that the model wrote in it.
    """
    limit = min(filter(None, (max_tokens, policy.context)), default=None)
    playing = rollouts = [Rollout(episode, policy, limit) for episode in episodes]
    while True:
        prompts = {
            each: prompt
            for each in playing
            if not each.episode.done and each.replies != max_replies
            if (prompt := each.next_prompt())
        }
        playing = list(prompts)
        if (written := policy.write(list(prompts.values()))) is None:
            break
        replies = [each.keep(reply) for each, reply in zip(playing, written, strict=True)]
        step_together([each.episode for each in playing], replies)
    chance = random.Random(policy.seed)
    return [
        chance.choices(each.sequences, [sum(one.env_mask) for one in each.sequences])[0]
        for each in rollouts
    ]
