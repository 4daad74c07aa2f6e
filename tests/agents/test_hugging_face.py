"""The transformers provider. What needs torch is opt-in, and runs under `make test-trl`."""

import asyncio
import json
import shutil
import sys

import pytest

from agentarena import UserError, load_config, replay, run_suite
from agentarena.agents.base import ContextTooLongError, Prompt, RejectedCallError
from agentarena.agents.hugging_face import Checkpoint, TransformersProvider
from agentarena.core.messages import Message
from agentarena.running.jobs import doctor
from tests.support.running import records_in
from tests.support.tiny_model import save_tiny_model

PUZZLES = {"task": "puzzle", "puzzles": {"num_puzzles": 4, "seed": 1}}


def config_for(folder, output, **keys):
    model = {"provider": "transformers", "model": str(folder), "max_tokens": 4} | keys
    return load_config(PUZZLES | {"model": model, "run": {"output_dir": output, "trials": 1}})


def test_a_folder_is_relative_to_the_config_and_a_repository_is_left_alone(tmp_path):
    for step in ("out/a", "out/b"):
        (tmp_path / step).mkdir(parents=True)
    models = [
        {"model": "out/a"},
        {"model": "org/repo@main"},
        {"name": "swept", "sweep": {"model": ["out/a", "out/b"]}},
    ]
    keys = {"models": [model | {"provider": "transformers"} for model in models]}
    (tmp_path / "run.yaml").write_text(json.dumps(keys))
    assert {each.name: each.model_id for each in load_config(tmp_path / "run.yaml").entrants} == {
        "a": str(tmp_path / "out/a"),
        "org/repo@main": "org/repo@main",
        "swept[model=a]": str(tmp_path / "out/a"),
        "swept[model=b]": str(tmp_path / "out/b"),
    }


@pytest.mark.parametrize(
    ("files", "keys", "words"),
    [
        ([], {}, "no model.safetensors; save_pretrained"),
        (["checkpoint-5/config.json"], {}, "did you mean .*checkpoint-5"),
        (["adapter_config.json"], {}, "is an adapter"),
        (["model.safetensors"], {}, "has no tokenizer"),
        ([], {"extra_body": {"topk": 5}}, "did you mean .*top_k"),
        ([], {"extra_body": {"chat_template_kwargs": 5}}, "takes keys and values"),
        ([], {"reasoning_effort": "high"}, "does not use model.reasoning_effort"),
    ],
)
def test_what_cannot_be_played_is_named(tmp_path, files, keys, words):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=words):
        run_suite(config_for(tmp_path, tmp_path / "runs", **keys))


def test_a_missing_library_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(UserError, match=r"install .\.\[transformers\]"):
        run_suite(config_for("org/repo", tmp_path))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("weights") / "tiny")


def provider_for(folder, **keys):
    model = config_for(folder, folder, **keys).model
    return TransformersProvider(Checkpoint.find(str(folder)), model)


async def replies(provider, *texts, seed="seed"):
    prompts = (Prompt([Message("user", text)], None, None, None, seed) for text in texts)
    return await asyncio.gather(*(provider.reply(prompt, None) for prompt in prompts))


def batch_sizes(provider, fits=1000):
    """Return a list that gets the size of each batch. A larger one than `fits` has no memory."""
    import torch

    sizes, generate = [], provider._network.generate

    def counting(input_ids, **keys):
        sizes.append(len(input_ids))
        if len(input_ids) > fits:
            raise torch.OutOfMemoryError
        return generate(input_ids=input_ids, **keys)

    provider._network.generate = counting
    return sizes


TEXTS = ["e4", "A longer prompt, so that the others are padded.", "1. d4 d5", "Nf3"]


@pytest.mark.opt_in
@pytest.mark.parametrize("penalty", [1.0, 5.0])
async def test_a_batch_writes_what_the_library_writes_for_each_prompt_alone(tiny, penalty):
    import transformers

    provider = provider_for(tiny, max_tokens=8, extra_body={"repetition_penalty": penalty})
    sizes = batch_sizes(provider)
    written = await replies(provider, *TEXTS)
    assert sizes == [4]
    assert len({reply.content for reply in written}) > 1
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny)
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny)
    for text, reply in zip(TEXTS, written, strict=True):
        chat = [{"role": "user", "content": text}]
        sent = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        read = sent["input_ids"].shape[1]
        own = network.generate(**sent, max_new_tokens=8, repetition_penalty=penalty)[0, read:]
        assert reply.content == tokenizer.decode(own, skip_special_tokens=True)
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (read, len(own))
        assert reply.truncated


@pytest.mark.opt_in
async def test_a_sample_depends_on_its_seed_and_not_on_its_batch(tiny):
    provider = provider_for(tiny, temperature=1)
    together = await replies(provider, *TEXTS)
    assert together == [(await replies(provider, text))[0] for text in TEXTS]
    assert together != await replies(provider, *TEXTS, seed="other")


@pytest.mark.opt_in
async def test_samples_follow_the_models_distribution(tiny):
    import torch

    keys = {"temperature": 0.3, "max_tokens": 1, "extra_body": {"top_k": 2}}
    provider = provider_for(tiny, **keys)
    drawn = await asyncio.gather(*(replies(provider, "e4", seed=str(n)) for n in range(400)))
    tokens = provider._request(Prompt([Message("user", "e4")], None, None, None, "")).tokens
    best = provider._network(torch.tensor([tokens])).logits[0, -1].topk(2)
    words, chances = map(provider._tokenizer.decode, best.indices), (best.values / 0.3).softmax(0)
    shares = [sum(reply.content == word for [reply] in drawn) / 400 for word in words]
    assert sum(shares) == pytest.approx(1)
    assert shares == pytest.approx(chances.tolist(), abs=0.07)


@pytest.mark.opt_in
async def test_a_reply_stops_at_the_end_token(tiny):
    provider = provider_for(tiny)
    [whole] = await replies(provider, "e4")
    request = provider._request(Prompt([Message("user", "e4")], None, None, None, ""))
    [tokens] = provider._generate([request], asyncio.Event())
    provider._ends.append(tokens[-1])
    [ended] = await replies(provider, "e4")
    assert (ended.finish_reason, whole.finish_reason) == ("stop", "length")
    assert ended.content == provider._tokenizer.decode(tokens[: tokens.index(tokens[-1])])


@pytest.mark.opt_in
async def test_a_batch_is_halved_until_it_fits_in_memory(tiny):
    provider = provider_for(tiny)
    expected, sizes = await replies(provider, *TEXTS), batch_sizes(provider, fits=2)
    assert await replies(provider, *TEXTS) == expected
    assert sizes == [4, 2, 2]
    batch_sizes(provider, fits=0)
    with pytest.raises(RejectedCallError, match="not enough memory"):
        await replies(provider, "e4")


@pytest.mark.opt_in
async def test_a_prompt_that_outgrows_the_context_is_not_the_models_loss(tiny):
    with pytest.raises(ContextTooLongError, match="holds 8,192"):
        await replies(provider_for(tiny), "e4 " * 5000)


@pytest.mark.opt_in
def test_new_weights_never_inherit_old_scores(tiny, tmp_path):
    folder, runs = shutil.copytree(tiny, tmp_path / "first"), tmp_path / "runs"
    assert run_suite(config_for(folder, runs, name="mine")).finished
    records = records_in(runs)
    assert len(records) == 4
    assert str(tmp_path) not in json.dumps(records)
    assert all(result.ok for result in replay(runs))

    moved = folder.rename(tmp_path / "moved")
    (moved / "trainer_state.json").write_text("{}")
    assert run_suite(config_for(moved, runs, name="mine")).finished
    assert records_in(runs) == records

    save_tiny_model(moved, seed=1)
    with pytest.raises(UserError, match=r"other settings: model\.weights"):
        run_suite(config_for(moved, runs, name="mine"))


@pytest.mark.opt_in
def test_weights_that_are_damaged_missing_or_rewritten_are_refused(tiny, tmp_path):
    from safetensors.torch import load_file, save_file

    folder = shutil.copytree(tiny, tmp_path / "copy")
    file, found = folder / "model.safetensors", Checkpoint.find(str(folder))
    save_tiny_model(folder, seed=1)
    with pytest.raises(UserError, match="changed while"):
        found.load("auto")
    tensors = load_file(tiny / file.name)
    del tensors["model.norm.weight"]
    save_file(tensors, file)
    with pytest.raises(UserError, match=r"no weights for model\.norm"):
        provider_for(folder)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(UserError, match="cannot be read"):
        provider_for(folder)


@pytest.mark.opt_in
@pytest.mark.parametrize("shard_size", ["1GB", "1MB"])
async def test_the_doctor_counts_parameters_against_the_limit(tmp_path, monkeypatch, shard_size):
    transformers = pytest.importorskip("transformers", reason="run `make test-trl`")
    folder = save_tiny_model(tmp_path / "model", max_shard_size=shard_size)
    count = transformers.AutoModelForCausalLM.from_pretrained(folder).num_parameters()
    assert doctor.CHALLENGE_PARAMETERS == 8_000_000_000
    for limit, is_within in ((count + 1, True), (count, False)):
        monkeypatch.setattr(doctor, "CHALLENGE_PARAMETERS", limit)
        [check] = (await doctor.check_up(config_for(folder, tmp_path), [], 1)).models
        assert (check.status, check.parameters) == ("ok", count)
        assert check.within_challenge_limit == is_within


@pytest.mark.opt_in
def test_packed_weights_are_counted_from_the_architecture(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "packed")
    shape = json.loads((folder / "config.json").read_bytes())
    shape |= {"quantization_config": {"quant_method": "gptq", "bits": 4}, "vocab_size": 10**9}
    (folder / "config.json").write_text(json.dumps(shape))
    assert Checkpoint.find(str(folder)).parameters > doctor.CHALLENGE_PARAMETERS
