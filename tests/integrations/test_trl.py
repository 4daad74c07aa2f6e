import sys

import pytest

from agentarena import Case, UserError, load_config, make_env
from agentarena.integrations.trl import PuzzleTraining

CONFIG = load_config({"task": "puzzle", "puzzles": {"num_puzzles": 4, "seed": 1}})
LADDER = Case("ladder", "8/7k/R7/1R6/8/8/8/K7 w - - 0 1", solution=("b5b7", "h7h8", "a6a8"))


def call(function, rows, replies):
    """As the trainer calls it."""
    columns = {key: [row[key] for row in rows] for key in ("puzzle_id", "move_index")}
    completions = [[{"role": "assistant", "content": reply}] for reply in replies]
    prompts = [row["prompt"] for row in rows]
    return function(prompts=prompts, completions=completions, trainer_state=None, **columns)


def test_a_puzzles_rows_are_the_steps_of_its_episode():
    with PuzzleTraining(CONFIG) as puzzles, make_env(CONFIG) as env:
        assert len(env.cases) == 4
        for case in env.cases:
            rows = [row for row in puzzles.rows() if row["puzzle_id"] == case.id]
            replies = [f"<answer>{move}</answer>" for move in case.solution[::2]]
            episode = env.reset(case)
            for row, reply in zip(rows, replies, strict=True):
                assert row["prompt"] == episode.messages
                assert call(puzzles.reward, [row], [reply]) == [episode.step(reply).reward]
            functions = [puzzles.reward, *puzzles.reward_parts]
            assert {f.__name__: sum(call(f, rows, replies)) for f in functions} == episode.rewards
            assert episode.rewards["reward"] == 4.5


@pytest.mark.parametrize(
    ("index", "reply", "parts", "total"),
    [
        (0, "I play Rb7+", [1, 0.5, 0], 1.25),
        (0, "a1a2", [0, 0.5, 0], 0.25),
        (0, "a1a5", [0, 0, 0], 0),
        (0, "<think>b5b7", [0, 0, 0], 0),
        (0, None, [0, 0, 0], 0),
        (1, "Ra8#", [1, 0.5, 1], 3.25),
        (1, "a1a2", [0, 0.5, 0], 0.25),
    ],
)
def test_what_a_reply_earns(index, reply, parts, total):
    with PuzzleTraining(CONFIG, cases=[LADDER]) as puzzles:
        row = list(puzzles.rows())[index]
        assert [call(part, [row], [reply])[0] for part in puzzles.reward_parts] == parts
        assert call(puzzles.reward, [row], [reply]) == [total]
        assert sum(w * p for w, p in zip(puzzles.reward_weights, parts, strict=True)) == total


def test_a_completion_may_be_plain_text():
    with PuzzleTraining(CONFIG, cases=[LADDER]) as puzzles:
        assert puzzles.reward(["b5b7"], puzzle_id=["ladder"], move_index=[0]) == [1.25]


def test_without_a_seed_every_process_has_the_same_rows():
    config = load_config({"task": "puzzle", "puzzles": {"num_puzzles": 4}})
    with PuzzleTraining(config) as first, PuzzleTraining(config) as second:
        assert list(first.rows()) == list(second.rows())


@pytest.mark.parametrize(
    ("puzzle", "index", "words"),
    [("ladders", 0, "did you mean"), ("ladder", 2, "no move_index"), ("ladder", -1, "no move_")],
)
def test_a_row_from_elsewhere_is_refused(puzzle, index, words):
    with PuzzleTraining(CONFIG, cases=[LADDER]) as puzzles, pytest.raises(UserError, match=words):
        puzzles.reward(["b5b7"], puzzle_id=[puzzle], move_index=[index])


@pytest.mark.parametrize("keys", [{"task": "endgame"}, {"task": "puzzle", "protocol": "repl"}])
def test_what_takes_many_replies_a_move_is_refused(keys):
    with pytest.raises(UserError, match="one reply a prompt"):
        PuzzleTraining(load_config(keys))


def test_a_missing_library_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with PuzzleTraining(CONFIG) as puzzles, pytest.raises(UserError, match=r"install .\.\[trl\]"):
        puzzles.dataset()


@pytest.mark.opt_in
def test_a_grpo_step_learns_from_the_rewards(tmp_path):
    trl = pytest.importorskip("trl", reason="run `make test-trl`")
    import torch
    import transformers

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    # A random model writes no move, and equal rewards teach nothing: so a move is one token,
    # and sampling is steered to a right, a wrong and an illegal one.
    earns = {"b5b7": 1.25, "a1a2": 0.25, "a1a5": 0.0}
    tokenizer.add_tokens(list(earns))
    bias = [[[token], 50.0] for token in tokenizer.convert_tokens_to_ids(list(earns))]
    shape = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    transformers.LlamaForCausalLM(shape).save_pretrained(tmp_path / "model")
    replies = []

    def spy(completions, **_):
        replies.extend(completion[0]["content"] for completion in completions)
        return [0.0] * len(completions)

    with PuzzleTraining(CONFIG, cases=[LADDER]) as puzzles:
        arguments = trl.GRPOConfig(
            output_dir=str(tmp_path),
            reward_weights=[*puzzles.reward_weights, 0.0],
            max_steps=1,
            learning_rate=0.01,
            per_device_train_batch_size=8,
            num_generations=8,
            max_completion_length=1,
            generation_kwargs={"sequence_bias": bias},
            shuffle_dataset=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            bf16=False,
        )
        trainer = trl.GRPOTrainer(
            model=str(tmp_path / "model"),
            processing_class=tokenizer,
            args=arguments,
            train_dataset=puzzles.dataset(),
            reward_funcs=[*puzzles.reward_parts, spy],
        )
        before = trainer.model.lm_head.weight.detach().clone()
        trainer.train()

    logged = trainer.state.log_history[0]
    assert len(replies) == 8
    assert len(set(replies)) > 1
    assert logged["reward"] == pytest.approx(sum(earns[reply] for reply in replies) / 8)
    assert logged["rewards/correct_move_reward/mean"] == replies.count("b5b7") / 8
    assert logged["grad_norm"] > 0
    assert not torch.equal(before, trainer.model.lm_head.weight)
