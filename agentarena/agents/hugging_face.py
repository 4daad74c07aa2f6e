"""The `transformers` provider: a Hugging Face repository or a checkpoint folder, run in process.

Replies that are wanted at the same time are written in one batch. Each is sampled from a seed of
its own, so it does not depend on which others share its batch, apart from rounding.
"""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import anyio
import anyio.to_thread

from agentarena.agents.base import (
    ContextTooLongError,
    Prepared,
    Prompt,
    Provider,
    RejectedCallError,
    model_settings,
)
from agentarena.agents.replies import make_reply
from agentarena.config.model_schema import ModelConfig
from agentarena.config.schema import Config
from agentarena.core.digest import digest
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.messages import Message, Usage, as_chat
from agentarena.core.text import one_line
from agentarena.system.extras import require
from agentarena.system.log import log
from agentarena.system.paths import user_path

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
# All that decides a reply, and none of what a trainer keeps beside it.
_FILES = (
    *("model*.safetensors", _INDEX, "config.json", "generation_config.json", "chat_template.*"),
    *("tokenizer*", "vocab.*", "merges.txt", "*.model", "*_tokens.json", "*_tokens_map.json"),
)
_EXTRA_BODY = ("top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "dtype")
_MAX_TOKENS = 1024
_GATHERING_SECONDS = 0.05
_library = partial(require, extra="transformers")


@dataclass(frozen=True)
class Checkpoint:
    """A model's files, and what they were when the run began."""

    name: str
    folder: Path
    stamps: dict[str, tuple[int, int]]
    sha256: str
    parameters: int

    @classmethod
    def find(cls, name: str) -> Self:
        """Return a folder's checkpoint, or download a repository's. Raises `UserError`."""
        folder = user_path(name) if user_path(name).is_dir() else _download(name)
        _check_is_whole(name, folder)
        stamps, digests = _stamps(folder), []
        for file_name in stamps:
            with (folder / file_name).open("rb") as file:
                digests.append((file_name, hashlib.file_digest(file, "sha256").hexdigest()))
        try:
            return cls(name, folder, stamps, digest(digests), _count_parameters(folder))
        except (OSError, ValueError, KeyError, _library("safetensors").SafetensorError) as error:
            raise UserError(f"{name}: its files cannot be read: {one_line(str(error))}") from None

    def load(self, dtype: str) -> tuple[Any, Any]:
        """Return the tokenizer, and the model on the GPU if there is one. Raises `UserError`."""
        transformers, torch = _library("transformers"), _library("torch")
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.folder, trust_remote_code=False
            )
            network, report = transformers.AutoModelForCausalLM.from_pretrained(
                self.folder,
                dtype=dtype,
                device_map=device,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:  # The library has no error class of its own.
            raise UserError(f"{self.name} cannot be loaded: {one_line(str(error), 400)}") from error
        if missing := report["missing_keys"]:  # The library would fill them in at random.
            raise UserError(f"{self.name} has no weights for {min(missing)}")
        if not tokenizer.chat_template:
            raise UserError(
                f"{self.name} has no chat template; save a tokenizer that has one beside the "
                "weights, or add chat_template.jinja"
            )
        if _stamps(self.folder) != self.stamps:
            raise UserError(f"{self.name} changed while it was being read; play a copy of it")
        log.info("{model} is loaded on {device}", model=self.name, device=str(network.device))
        return tokenizer, network


@dataclass(eq=False)
class _Request:
    tokens: list[int]
    most_new_tokens: int
    seed: int
    result: Message | Exception | None = None


class TransformersProvider(Provider):
    def __init__(self, checkpoint: Checkpoint, model: ModelConfig) -> None:
        self._tokenizer, self._network = checkpoint.load(str(model.extra_body.get("dtype", "auto")))
        self._name = checkpoint.name
        self._template_keys: Any = model.extra_body.get("chat_template_kwargs", {})
        self._max_tokens = model.max_tokens or _MAX_TOKENS
        shape, defaults = self._network.config.get_text_config(), self._network.generation_config
        self._context: int | None = getattr(shape, "max_position_embeddings", None)
        listed = defaults.eos_token_id
        ends = [self._tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        self._ends = [token for token in dict.fromkeys(ends) if token is not None]
        try:
            self._warpers, self._samples = _sampling(model, defaults)
        except (TypeError, ValueError) as error:
            raise UserError(f"{model.name}: {error}") from None
        # Whatever of the checkpoint's own settings applies is in the warpers.
        self._network.generation_config = _library("transformers").GenerationConfig()
        self._waiting: list[_Request] = []
        self._turn = anyio.Lock()
        self._largest_batch: int | None = None
        self._in_use = threading.Lock()

    @classmethod
    async def prepare(cls, model: ModelConfig, config: Config) -> Prepared:
        for key in model.extra_body:
            if key not in _EXTRA_BODY:
                raise UserError(
                    f"{model.name}: extra_body: {unknown_name('key', key, _EXTRA_BODY)}"
                )
        if not isinstance(model.extra_body.get("chat_template_kwargs", {}), dict):
            raise UserError(f"{model.name}: extra_body.chat_template_kwargs takes keys and values")
        found = await anyio.to_thread.run_sync(
            Checkpoint.find, model.model_id, abandon_on_cancel=True
        )
        # Its files say which model it is, so its folder may be moved or renamed.
        sampling = {key: value for key, value in model_settings(model).items() if key != "model"}
        identity = {"weights": found.sha256, "parameters": found.parameters}
        return identity | sampling | {"seed": config.run.seed}, partial(cls, found, model)

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        request = self._request(prompt)
        self._waiting.append(request)
        try:
            # Whoever has the turn writes the replies of all who are waiting.
            async with self._turn:
                while request.result is None:
                    await self._write_batch(request)
        finally:
            self._waiting.remove(request)
        if isinstance(request.result, Exception):
            raise request.result
        return request.result

    async def aclose(self) -> None:
        """Wait for an abandoned batch to stop: torch aborts a process that ends beneath it."""
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._in_use.acquire)
        self._network = None
        self._in_use.release()

    def _request(self, prompt: Prompt) -> _Request:
        try:
            tokens = self._tokenizer.apply_chat_template(
                as_chat(prompt.messages),
                add_generation_prompt=True,
                return_dict=False,
                **self._template_keys,
            )
        except Exception as error:  # A template can raise anything.
            problem = one_line(str(error))
            raise UserError(f"{self._name}: its chat template failed: {problem}") from error
        room = self._context - len(tokens) if self._context else self._max_tokens
        if room < 1:
            raise ContextTooLongError(
                f"the prompt has {len(tokens):,} tokens, and the context holds {self._context:,}"
            )
        return _Request(tokens, min(room, self._max_tokens), int(digest(prompt.seed)[:15], 16))

    async def _write_batch(self, first: _Request) -> None:
        await anyio.sleep(_GATHERING_SECONDS)
        batch = [
            each
            for each in dict.fromkeys([first, *self._waiting])
            if each.result is None and each.most_new_tokens == first.most_new_tokens
        ][: self._largest_batch]
        abandoned = threading.Event()
        try:
            written = await anyio.to_thread.run_sync(
                self._generate, batch, abandoned, abandon_on_cancel=True
            )
        except (_library("torch").OutOfMemoryError, MemoryError):
            if len(batch) == 1:
                first.result = RejectedCallError("there is not enough memory for this prompt")
                return
            self._largest_batch = len(batch) // 2
            log.warning("out of memory, so a batch now has {size} replies", size=len(batch) // 2)
            return
        except Exception as error:  # The library has no error class of its own.
            first.result = RejectedCallError(f"the model failed: {one_line(str(error))}")
            return
        finally:
            abandoned.set()
        for request, tokens in zip(batch, written, strict=True):
            request.result = self._as_reply(request, tokens)

    def _generate(self, batch: Sequence[_Request], abandoned: threading.Event) -> list[list[int]]:
        torch, filler = _library("torch"), self._ends[0] if self._ends else 0
        width = max(len(each.tokens) for each in batch)
        tokens = [[filler] * (width - len(each.tokens)) + each.tokens for each in batch]
        mask = [[0] * (width - len(each.tokens)) + [1] * len(each.tokens) for each in batch]
        generators = [torch.Generator().manual_seed(each.seed) for each in batch]

        def choose(written: Any, scores: Any) -> Any:
            if scores.isnan().any():
                raise RuntimeError("its scores are not numbers, so its weights may have diverged")
            if self._warpers:  # A row at a time, so that no penalty counts the padding.
                own = (written[[row], shown.index(1) :] for row, shown in enumerate(mask))
                scores = torch.cat(list(map(self._warpers, own, scores.split(1))))
            if not self._samples:
                return scores
            # The best score after Gumbel noise is a sample, and noise can have a seed for each row.
            uniform = torch.stack([torch.rand(scores.shape[1], generator=g) for g in generators])
            return scores - (-uniform.to(scores.device).log()).log()

        with self._in_use:
            device = self._network.device
            output = self._network.generate(
                input_ids=torch.tensor(tokens, device=device),
                attention_mask=torch.tensor(mask, device=device),
                max_new_tokens=batch[0].most_new_tokens,
                do_sample=False,
                eos_token_id=self._ends,
                pad_token_id=filler,
                logits_processor=[choose],
                stopping_criteria=[lambda *_, **__: abandoned.is_set()],
            )
        rows: list[list[int]] = output[:, width:].tolist()
        return rows

    def _as_reply(self, request: _Request, tokens: list[int]) -> Message:
        end = next((place for place, token in enumerate(tokens) if token in self._ends), None)
        text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True)
        usage = Usage(len(request.tokens), len(tokens) if end is None else end + 1)
        return make_reply(text, usage=usage, finish_reason="length" if end is None else "stop")


def _sampling(model: ModelConfig, defaults: Any) -> tuple[Any, bool]:
    """Return what reshapes the scores, and whether to sample. Unset keys are the checkpoint's."""
    transformers = _library("transformers")
    own = {"temperature": model.temperature, "top_p": model.top_p, **model.extra_body}
    wanted = defaults.to_dict() | {key: value for key, value in own.items() if value is not None}
    samples = bool(defaults.do_sample if model.temperature is None else model.temperature)
    kinds: dict[str, tuple[Any, type]] = {
        "repetition_penalty": (transformers.RepetitionPenaltyLogitsProcessor, float)
    }
    if samples:
        kinds |= {
            "temperature": (transformers.TemperatureLogitsWarper, float),
            "top_k": (transformers.TopKLogitsWarper, int),
            "top_p": (transformers.TopPLogitsWarper, float),
            "min_p": (transformers.MinPLogitsWarper, float),
        }
    if wanted.get("top_k") in (0, -1):  # As servers write "no limit".
        del wanted["top_k"]
    warpers = [
        warper(number(wanted[key]))
        for key, (warper, number) in kinds.items()
        if wanted.get(key) is not None
    ]
    return transformers.LogitsProcessorList(warpers), samples


def _download(name: str) -> Path:
    hub, (repository, _, revision) = _library("huggingface_hub"), name.partition("@")
    try:
        wanted = [*_FILES, "adapter_config.json"]
        return Path(
            hub.snapshot_download(repository, revision=revision or None, allow_patterns=wanted)
        )
    except Exception as error:  # Its errors have no one base class.
        raise UserError(
            f"{name} is no folder, and cannot be had from Hugging Face: {one_line(str(error), 300)}"
        ) from None


def _check_is_whole(name: str, folder: Path) -> None:
    if (folder / "adapter_config.json").exists():
        raise UserError(f"{name} is an adapter; save the model that merge_and_unload() returns")
    if not any((folder / each).exists() for each in (_WEIGHTS, _INDEX)):
        inner = sorted(folder.glob("*/config.json"), key=lambda path: path.stat().st_mtime)
        hint = f"did you mean {inner[-1].parent}?" if inner else "save_pretrained() writes one"
        raise UserError(f"{name} has no {_WEIGHTS}; {hint}")
    if not any(folder.glob("tokenizer*")):
        raise UserError(f"{name} has no tokenizer; call the tokenizer's save_pretrained() too")


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    found = {path.name: path.stat() for pattern in _FILES for path in folder.glob(pattern)}
    return {name: (found[name].st_size, found[name].st_mtime_ns) for name in sorted(found)}


def _count_parameters(folder: Path) -> int:
    """Return how many numbers the weight files hold, as Hugging Face counts a repository's."""
    if "quantization_config" in json.loads((folder / "config.json").read_bytes()):
        # Several parameters may be packed into one number, so the architecture has to tell.
        transformers = _library("transformers")
        shape = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with _library("torch").device("meta"):
            return int(transformers.AutoModelForCausalLM.from_config(shape).num_parameters())
    names, count = {_WEIGHTS}, 0
    if not (folder / _WEIGHTS).exists():
        names = set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    for name in names:
        with _library("safetensors").safe_open(folder / name, "numpy") as file:
            tensors = file.keys()
            count += sum(math.prod(file.get_slice(each).get_shape()) for each in tensors)
    return count
