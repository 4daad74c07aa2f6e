"""Trains a small chess model from start to end, and measures it before and after.

    pip install '.[trl]'
    python examples/train_chess.py

It needs Stockfish. The sizes are the smallest that show an effect, so that a CPU is enough.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from agentarena import load_config, run_suite, score
from agentarena.integrations.trl import Training

# It is far shorter than the built-in prompt, and time goes by the token.
PROMPT = """\
{{ FEN }}
Legal: {{ legal_moves_uci }}
Best move, in <uci_move> tags?"""
REPLY_TOKENS = 20
PAWN_ENDING = "4k3/1p3pp1/8/8/8/8/1P3PP1/4K3 w - - 0 1"
HAS_GPU = torch.cuda.is_available()
# Without the instructions for it, bfloat16 is far slower than float32.
BFLOAT16 = (
    torch.cuda.is_bf16_supported()
    if HAS_GPU
    else any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
)
TRAINER = {
    "use_cpu": not HAS_GPU,
    "bf16": BFLOAT16,
    "activation_checkpointing": False,
    "model_init_kwargs": {"dtype": "float32"},
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("runs/train-chess"), help="a new folder")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="the model to start from")
    add("--positions", help="a PGN, EPD or puzzle file, or lichess; by default, pawn endings")
    add("--train", type=int, default=64, help="how many positions to fine-tune on")
    add("--test", type=int, default=32, help="how many positions to evaluate on")
    add("--grpo-steps", type=int, default=2, help="each is 8 replies to one position")
    return parser.parse_args()


def play_games(folder, count):
    """Play a pawn ending at random, for positions that need no download and make short prompts."""
    start = folder.with_name("start.epd")
    start.write_text(PAWN_ENDING, encoding="utf-8")
    opponents = [{"engine": "random", "games": count}]
    match = {"opponents": opponents, "openings": start, "judge": False, "max_plies": 20}
    run = {"output_dir": folder}
    run_suite(load_config({"task": "match", "model": "random", "match": match, "run": run}))
    return folder


def write_config(folder, positions):
    """Write the one config that the data set, the rewards and the evaluation all share."""
    (folder / "prompt.jinja").write_text(PROMPT, encoding="utf-8")
    keys = {
        "task": "position",
        "positions": {"path": str(positions), "judge": {"depth": 8}},
        "observation": {"legal_moves": "shuffled"},
        "rewards": {"legal": 1, "improvement": 1, "top_k": 1},
        "model": {"template": "prompt.jinja"},
        "run": {"output_dir": "scores", "workers": 32},
    }
    (folder / "chess.yaml").write_text(json.dumps(keys, indent=2), encoding="utf-8")
    return folder / "chess.yaml"


def build_data_set(config_file, count):
    rows = config_file.with_name("train.jsonl")
    keys = ["--set", "positions.split=train", "--set", f"positions.count={count}"]
    command = [sys.executable, "-m", "agentarena", "dataset", "-c", config_file, "-o", rows]
    subprocess.run([*command, *keys], check=True)
    chats = [json.loads(line)["messages"] for line in rows.read_bytes().splitlines()]
    for *_, reply in chats:  # An entry to the challenge needs its rationale, but that takes long.
        reply["content"] = reply["content"].rpartition("</rationale>")[2].strip()
    # In this form, only the reply is learned.
    return Dataset.from_list([{"prompt": chat[:-1], "completion": chat[-1:]} for chat in chats])


def fine_tune(model, data_set, folder):
    settings = SFTConfig(
        output_dir=str(folder),
        num_train_epochs=1,
        per_device_train_batch_size=4,
        train_sampling_strategy="group_by_length",
        learning_rate=3e-4,
        warmup_steps=2,
        logging_steps=2,
        **TRAINER,
    )
    trainer = SFTTrainer(model=model, args=settings, train_dataset=data_set)
    trainer.train()
    trainer.save_model()


def reinforce(model, config_file, steps, folder):
    keys = {"positions.split": "train", "positions.seed": 1, "positions.count": steps}
    settings = GRPOConfig(
        output_dir=str(folder),
        max_steps=steps,
        num_generations=8,
        per_device_train_batch_size=8,
        max_completion_length=REPLY_TOKENS,
        temperature=0.7,
        learning_rate=5e-6,
        logging_steps=1,
        **TRAINER,
    )
    with Training(load_config(config_file, keys)) as training:
        trainer = GRPOTrainer(
            model=model,
            args=settings,
            train_dataset=training.dataset(),
            reward_funcs=training.reward,
        )
        trainer.train()
    trainer.save_model()


def evaluate(config_file, count, **model):
    keys = {"positions.split": "test", "positions.count": count}
    keys |= {f"model.{key}": value for key, value in model.items()}
    if not run_suite(load_config(config_file, keys)).finished:
        sys.exit(f"the evaluation of {model['name']} did not finish")


def report(folder, times):
    rows = sorted(score(folder / "scores").rows, key=lambda row: row["model"])
    results = {"rows": rows, "seconds": times}
    (folder / "results.json").write_text(json.dumps(results, indent=2), encoding="utf-8")
    print(f"\n{'model':<10}{'legal (95% interval)':<24}{'in the top 3':<14}{'ACPL':<7}reward")
    for row in rows:
        low, high = row["legal_rate_95ci"]
        legal = f"{row['legal_rate']:.0%} ({low:.0%} to {high:.0%})"
        judged = f"{row['top_k_rate']:<14.0%}{row['acpl']:<7.0f}{row['reward']:.2f}"
        print(f"{row['model']:<10}{legal:<24}{judged}")
    for stage, taken in times.items():
        print(f"{stage}: {taken['wall']:.0f} s, with {taken['cpu']:.0f} s of CPU time")


def main():
    wanted, times = arguments(), {}
    folder = wanted.output.absolute()
    if (folder / "chess.yaml").exists():
        sys.exit(f"{folder} holds an earlier run; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def timed(stage):
        print(f"== {stage}", file=sys.stderr, flush=True)
        wall, cpu = time.monotonic(), sum(os.times()[:4])
        yield
        times[stage] = {"wall": time.monotonic() - wall, "cpu": sum(os.times()[:4]) - cpu}

    def evaluate_weights(name, weights):
        with timed(f"evaluating {name}"):
            local = {"provider": "transformers", "temperature": 0, "max_tokens": REPLY_TOKENS}
            precision = {"dtype": "bfloat16" if BFLOAT16 else "float32"}
            evaluate(config, wanted.test, name=name, model=weights, extra_body=precision, **local)

    with timed("data"):
        source = wanted.positions or play_games(folder / "games", 3 * wanted.test)
        config = write_config(folder, Path(source).absolute() if Path(source).exists() else source)
        data_set = build_data_set(config, wanted.train)
        evaluate(config, wanted.test, name="random")
    evaluate_weights("0-before", wanted.model)
    with timed("fine-tuning"):
        fine_tune(wanted.model, data_set, folder / "sft")
    evaluate_weights("1-sft", str(folder / "sft"))
    with timed("GRPO"):
        reinforce(str(folder / "sft"), config, wanted.grpo_steps, folder / "grpo")
    evaluate_weights("2-grpo", str(folder / "grpo"))
    report(folder, times)


if __name__ == "__main__":
    main()
