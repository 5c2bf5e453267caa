"""Writes tests/fixtures/models/llama: a tiny random Llama, with its greedy continuations by Transformers.

    python tests/oracle/generator_fixtures.py [--published]

expected.json has `cases`: a prompt as `text`, the new `ids` and their `continuation`. Each of its `variants`
is a patch for config.json with one case, which also has the `logits` after the prompt. `--published` also
writes the cases of SmolLM2, from $ATTEND_MODELS/ORG/NAME, or from the hub if that is unset.
"""

import argparse
import copy
import os
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from make_model_fixtures import FIXTURES, Case, randomize, write_json

AutoGenerator: Any = transformers.AutoModelForCausalLM

NEW_TOKENS = 24
PROMPTS = ["The cat", "a", "In 2024, caf\u00e9s sold \u2615", "<s>so it goes\n", "one two three, " * 35]
LLAMA3 = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 160}
VARIANTS: dict[str, dict[str, Any]] = {
    "base": {},
    "tied": {"tie_word_embeddings": True},
    "gelu": {"hidden_act": "gelu"},
    "no_theta": {"rope_parameters": None},
    "outer_theta": {"rope_parameters": None, "rope_theta": 50},
    "inner_theta_wins": {"rope_theta": 50},
    "linear_by_type": {"rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 3.0}},
    "rope_type_wins": {"rope_scaling": {"type": "dynamic", "rope_type": "linear", "factor": 2.0}},
    "llama3": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0} | LLAMA3},
    "yarn": {"rope_scaling": YARN},
    "yarn_tuned": {"rope_scaling": YARN | {"beta_fast": 8, "beta_slow": 2, "truncate": False}},
    "yarn_factor": {"rope_scaling": YARN | {"attention_factor": 0.8}},
    "yarn_mscale": {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}},
}
PUBLISHED = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED_PROMPTS = [
    "The tide comes in twice a day because",
    "def median(values):\n",
    "In 1987 the bridge carried  12,450 cars a day; by",
    "\u4eca\u65e5\u306f\u5929\u6c17\u304c \U0001f327",
    "<|im_start|>user\nName one yellow fruit.<|im_end|>\n<|im_start|>assistant\n",
    "".join(f"On day {day} the lighthouse keeper counted {day * 7 % 23} ships. " for day in range(1, 45)),
]


def greedy_case(model: Any, tokenizer: Any, text: str, with_logits: bool = False) -> Case:
    prompt = torch.tensor([tokenizer.encode(text).ids])
    output = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=NEW_TOKENS, do_sample=False
    )
    ids = output[0, prompt.shape[1] :].tolist()
    case = {"text": text, "ids": ids, "continuation": tokenizer.decode(ids)}
    if with_logits:  # a few are enough, since each depends on the whole state
        case["logits"] = [round(logit, 6) for logit in model(prompt).logits[0, -1, :8].tolist()]
    return case


def patched(model: Any, patch: dict[str, Any]) -> Any:
    config = transformers.LlamaConfig.from_dict(copy.deepcopy(model.config.to_dict() | patch))
    result = AutoGenerator.from_config(config).eval()
    for name, values in result.named_parameters():
        values.copy_(model.get_parameter(name))
    return result


def write_tiny() -> None:
    tokenizer_file = FIXTURES.parent / "text" / "bpe_digits" / "tokenizer.json"
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    torch.manual_seed(5)
    settings: dict[str, Any] = {
        "vocab_size": tokenizer.get_vocab_size() + 3,
        "hidden_size": 24,
        "intermediate_size": 40,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 10,
        "max_position_embeddings": 640,
        "rms_norm_eps": 1e-2,  # large enough that ignoring it shows
        "rope_theta": 300.0,
        "bos_token_id": 0,
        "eos_token_id": 2,
    }
    model = AutoGenerator.from_config(transformers.LlamaConfig(**settings)).eval()
    randomize(model)
    folder = FIXTURES / "llama"
    model.save_pretrained(folder)
    (folder / "tokenizer.json").write_bytes(tokenizer_file.read_bytes())
    text = "the dog sat on 12 mats, and then it slept"
    variants = {
        name: {"config": patch, "cases": [greedy_case(patched(model, patch), tokenizer, text, True)]}
        for name, patch in VARIANTS.items()
    }
    write_json(folder / "expected.json", [greedy_case(model, tokenizer, text) for text in PROMPTS], variants)


def write_published() -> None:
    source = Path(os.environ.get("ATTEND_MODELS", "")) / PUBLISHED
    model = AutoGenerator.from_pretrained(source, dtype=torch.float32)
    # AutoTokenizer would drop the step that splits digits.
    tokenizer = tokenizers.Tokenizer.from_file(
        str(transformers.utils.hub.cached_file(source, "tokenizer.json"))
    )
    cases = [greedy_case(model, tokenizer, text) for text in PUBLISHED_PROMPTS]
    write_json(FIXTURES / "published" / f"{source.name}.json", cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--published", action="store_true", help="also the cases of the published checkpoint")
    published = parser.parse_args().published
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    write_tiny()
    if published:
        write_published()


if __name__ == "__main__":
    main()
