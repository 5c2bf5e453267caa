"""Writes tests/fixtures/tasks/settings.json: what Python answers when a tiny model's settings are varied.

    python tests/oracle/settings_fixtures.py

A case has a `model`, a JSON merge patch for each of its `files`, perhaps a tensor that it is `without`, and
the `answer` to its `texts`: logits, new ids or an embedding. Unless a case is marked `same`, its
answer must differ from the unvaried model's.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import sentence_transformers
import torch
import transformers
from make_model_fixtures import FIXTURES

Auto: Any = transformers
TOKENIZER = "tokenizer_config.json"
TIED = {"config.json": {"tie_word_embeddings": True}}
PAIR = ["good", "a bad film"]


def case(task: str, model: str, texts: list[str], files: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"task": task, "model": model, "texts": texts, "files": files, **more}


CASES = {
    "split_special_tokens": case(
        "classify", "bert", ["a [SEP] b"], {TOKENIZER: {"split_special_tokens": True}}
    ),
    "split_in_bpe": case("classify", "roberta", ["a </s> b"], {TOKENIZER: {"split_special_tokens": True}}),
    "max_len": case(
        "classify", "bert", ["a good film " * 3], {TOKENIZER: {"model_max_length": None, "max_len": 6}}
    ),
    "class_in_config": case(
        "classify",
        "bert",
        PAIR,
        {TOKENIZER: {"tokenizer_class": None}, "config.json": {"tokenizer_class": "DistilBertTokenizer"}},
    ),
    "cls_token": case("classify", "bert", PAIR, {TOKENIZER: {"cls_token": "[MASK]"}}),
    "sep_token": case("classify", "roberta", PAIR, {TOKENIZER: {"sep_token": "<mask>"}}),
    "unk_token": case("classify", "bert", ["a \u2603"], {TOKENIZER: {"unk_token": "[MASK]"}}),
    "own_token": case("classify", "bert", ["agooda"], {TOKENIZER: {"mood_token": "good"}}),
    "no_post_processor": case(
        "classify", "bert", PAIR, {"tokenizer.json": {"post_processor": None}}, same=True
    ),
    "berts_key": case("classify", "distilbert", ["a good film"], {"config.json": {"num_attention_heads": 1}}),
    "causal_pooling": case(
        "embed", "roberta", ["good"], {"config.json": {"architectures": ["RobertaForCausalLM"]}}
    ),
    "penalty": case(
        "generate", "llama", ["The cat"], {"generation_config.json": {"repetition_penalty": 1.7}}
    ),
    "tied_with_both": case("generate", "llama", ["The cat"], TIED, same=True),
    "tied_with_table": case("generate", "llama", ["The cat"], TIED, without="lm_head.weight"),
    "tied_with_head": case("generate", "llama", ["The cat"], TIED, without="model.embed_tokens.weight"),
}


def answer(task: str, folder: Path, texts: list[str]) -> list[float]:
    if task == "embed":
        return list(sentence_transformers.SentenceTransformer(str(folder)).encode(texts)[0].tolist())
    tokens = Auto.AutoTokenizer.from_pretrained(folder)(*texts, truncation=True, return_tensors="pt")
    if task == "classify":
        return list(
            Auto.AutoModelForSequenceClassification.from_pretrained(folder)(**tokens).logits[0].tolist()
        )
    ids = Auto.AutoModelForCausalLM.from_pretrained(folder).generate(**tokens, max_new_tokens=24)
    return list(ids[0, tokens["input_ids"].shape[1] :].tolist())


def varied_answer(variant: dict[str, Any], folder: Path) -> list[float]:
    shutil.copytree(FIXTURES / variant["model"], folder)
    for name, patch in variant["files"].items():
        settings = json.loads((folder / name).read_text()) | patch
        kept = {key: value for key, value in settings.items() if key not in patch or value is not None}
        (folder / name).write_text(json.dumps(kept))
    if "without" in variant:
        tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
        del tensors[variant["without"]]
        safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return answer(variant["task"], folder, variant["texts"])


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, variant in CASES.items():
            varied = varied_answer(variant, Path(scratch) / name)
            plain = answer(variant["task"], FIXTURES / variant["model"], variant["texts"])
            assert (varied == plain) == variant.pop("same", False), name
            lines.append(f'"{name}": {json.dumps(variant | {"answer": [round(x, 7) for x in varied]})}')
    (FIXTURES.parent / "tasks" / "settings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
