"""Writes a tiny RoBERTa, and tests/fixtures/tasks: pairs, windows, hidden states and embeddings.

    python tests/oracle/encoder_task_fixtures.py [--published]

The answers are those of `tokenizers`, Transformers and sentence-transformers, on the models that
make_model_fixtures.py writes. `--published` also writes those of checkpoints in $ATTEND_MODELS or on the hub.
"""

import argparse
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from make_model_fixtures import FIXTURES as MODELS
from make_model_fixtures import (
    POSITIONS,
    PUBLISHED_TEXTS,
    TEXTS,
    WORDS,
    AutoClassifier,
    Case,
    center,
    pipeline_cases,
    randomize,
    write_json,
)
from sentence_transformers import CrossEncoder, SentenceTransformer

FIXTURES = MODELS.parent / "tasks"
FAMILIES = ["distilbert", "bert", "roberta"]
EMBEDDER, RERANKER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
ROBERTA = "FacebookAI/roberta-base"
PAIRS = [
    ("a great film", "the plot was dull"),
    ("", "good"),
    ("good", ""),
    ("so witty", TEXTS[-1]),
    (TEXTS[-1], "so witty"),
    (TEXTS[-1], TEXTS[-1]),
    (TEXTS[-1] * 9, TEXTS[-1] * 8),
    (TEXTS[-1] * 8, TEXTS[-1] * 9),
]
QUERY = "how tall do sunflowers grow"
DOCUMENTS = [
    "The soup arrived cold.",
    "Garden sunflowers grow to between two and four metres.",
    "",
    "Sunflower seeds are pressed for oil. " * 90,
]


def numbers(values: Any) -> list[float]:
    return [float(f"{value:.6g}") for value in np.asarray(values).ravel()]


def write(name: str, content: Any) -> None:
    (FIXTURES / f"{name}.json").write_text(json.dumps(content, separators=(",", ":")) + "\n")


def write_roberta() -> None:
    folder = MODELS / "roberta"
    shutil.rmtree(folder, ignore_errors=True)
    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator(
        [WORDS.replace("##", "")] * 2, 400, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    )
    learned = json.loads(bpe.to_str())["model"]
    merges: Any = [tuple(merge) for merge in learned["merges"]]
    tokenizer = transformers.RobertaTokenizer(learned["vocab"], merges, model_max_length=POSITIONS)
    tokenizer.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str() + "\n")  # on one line

    torch.manual_seed(3)
    config = transformers.RobertaConfig(
        vocab_size=len(tokenizer),
        max_position_embeddings=POSITIONS + 2,
        type_vocab_size=1,
        hidden_size=24,
        num_attention_heads=3,
        intermediate_size=50,
        num_hidden_layers=2,
        layer_norm_eps=1e-2,
        id2label={0: "NEGATIVE", 1: "POSITIVE"},
    )
    model = AutoClassifier.from_config(config).eval()
    randomize(model)
    texts = [*TEXTS, "a <pad> takes no position"]
    logits = [case["logits"] for case in pipeline_cases(model, tokenizer, texts)]
    center(model.classifier.out_proj, torch.tensor(logits))
    model.save_pretrained(folder)
    write_json(folder / "expected.json", pipeline_cases(model, tokenizer, texts))


def cut_pairs(tokenizer: Any) -> list[Case]:
    """Short texts of every length, so that each rule of cutting shows."""
    backend = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    cases = []
    lengths = itertools.product([0, 2, 3, 7], repeat=2)
    for side, limit, counts in itertools.product(["right", "left"], [8, 9], lengths):
        first, second = (" ".join(WORDS.split()[9 * i :][:count]) for i, count in enumerate(counts))
        backend.enable_truncation(limit, direction=side)
        encoding = backend.encode(first, second)
        cases.append({"case": [side, limit, first, second], "ids": encoding.ids, "types": encoding.type_ids})
    return cases


def classifier_cases(family: str) -> Case:
    model = AutoClassifier.from_pretrained(MODELS / family, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS / family, model_max_length=POSITIONS)
    pairs = []
    for first, second in PAIRS:
        inputs = tokenizer([first], [second], truncation=True, return_tensors="pt")
        pairs.append({"first": first, "second": second, "logits": numbers(model(**inputs).logits)})

    text = " ".join(TEXTS)
    backend = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_truncation()
    content = backend.encode(text, add_special_tokens=False)
    content.truncate(POSITIONS - 2, stride=POSITIONS // 4)
    windows = [
        [tokenizer.cls_token_id, *part.ids, tokenizer.sep_token_id]
        for part in [content, *content.overflowing]
    ]
    logits = [model(torch.tensor([ids])).logits[0].numpy() for ids in windows]
    mean = np.average(logits, 0, [len(ids) for ids in windows])

    # Padding on the right, padding on the left, and holes over real tokens.
    pad = tokenizer.pad_token_id
    ids = torch.tensor([[7, 8, 9, 10, pad, pad], [pad, pad, 11, 12, 13, 14], [15, 16, 17, pad, 18, 19]])
    mask = torch.tensor([[1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [1, 0, 1, 1, 0, 1]])
    types = torch.tensor([[0, 0, 0, 1, 1, 1]] * 3) * (family == "bert")
    states = model.base_model(ids, mask, **({"token_type_ids": types} if family == "bert" else {}))[0]
    weights = torch.cat(model(ids[:1, :4], output_attentions=True).attentions)
    return {
        "pairs": pairs,
        "cut_pairs": cut_pairs(tokenizer),
        "windows": {"text": text, "count": len(windows), "logits": numbers(mean)},
        "ids": ids.ravel().tolist(),
        "mask": mask.ravel().tolist(),
        "types": types.ravel().tolist(),
        "states": numbers(states * mask[:, :, None]),
        "attention": numbers(weights),
    }


def sentence_files(pooling: Case, normalize: bool = False, encoder: Case | None = None, **rest: Any) -> Case:
    kinds = {"Transformer": "", "Pooling": "1_Pooling"} | ({"Normalize": "2_Normalize"} if normalize else {})
    return {
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(kinds.items())
        ],
        "1_Pooling/config.json": {"word_embedding_dimension": 24} | pooling,
        "sentence_bert_config.json": encoder or {"do_lower_case": False},
        "config_sentence_transformers.json": rest,
    }


def embedding_cases() -> Case:
    mean = {"pooling_mode": "mean"}
    modes = ["lasttoken", "weightedmean", "mean_sqrt_len_tokens", "mean", "max", "cls"]
    flags = {f"pooling_mode_{name}": True for name in ["mean_tokens", "lasttoken", "cls_token", "max_tokens"]}
    prompts: Case = {"prompts": {"query": "so very ", "other": "a "}, "default_prompt_name": "query"}
    variants = {
        "plain": ("distilbert", {}),
        "mean": ("bert", sentence_files({"pooling_mode_mean_tokens": True}, True, {"max_seq_length": 9})),
        "first_token": ("bert", sentence_files({"pooling_mode": "cls"}, True, truncate_dim=10)),
        "older_flags": ("bert", sentence_files(flags)),
        "prompt": ("bert", sentence_files(mean, **prompts)),
        "unpooled_prompt": (
            "bert",
            sentence_files({"pooling_mode": modes, "include_prompt": False}, **prompts),
        ),
        "lowercase": ("roberta", sentence_files(mean, encoder={"do_lower_case": True})),
    }
    texts = [TEXTS[0], "", TEXTS[4], TEXTS[-1]]
    cases = {}
    for name, (family, files) in variants.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(shutil.copytree(MODELS / family, Path(scratch) / "model"))
            for file, content in files.items():
                (folder / file).parent.mkdir(exist_ok=True)
                (folder / file).write_text(json.dumps(content))
            values = numbers(SentenceTransformer(str(folder), device="cpu").encode(texts))
        cases[name] = {"model": family, "files": files, "texts": texts, "values": values}
    return cases


def published_cases() -> Case:
    def source(name: str) -> str:
        return str(Path(os.environ.get("ATTEND_MODELS", "")) / name)

    texts = [PUBLISHED_TEXTS[0], PUBLISHED_TEXTS[8], PUBLISHED_TEXTS[-1]]
    reranker = CrossEncoder(source(RERANKER), device="cpu")
    ids = transformers.AutoTokenizer.from_pretrained(source(ROBERTA))(texts[1], return_tensors="pt")[
        "input_ids"
    ]
    states = transformers.AutoModel.from_pretrained(source(ROBERTA))(ids).last_hidden_state
    return {
        "texts": texts,
        "embeddings": numbers(SentenceTransformer(source(EMBEDDER), device="cpu").encode(texts)),
        "query": QUERY,
        "documents": DOCUMENTS,
        "logits": numbers(reranker.predict([(QUERY, document) for document in DOCUMENTS])),
        "roberta_ids": ids[0].tolist(),
        "roberta_last_state": numbers(states[0, -1]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--published", action="store_true", help="also the published checkpoints' answers")
    published = parser.parse_args().published
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    FIXTURES.mkdir(exist_ok=True)
    write_roberta()
    for family in FAMILIES:
        write(family, classifier_cases(family))
    write("embeddings", embedding_cases())
    if published:
        write("published", published_cases())


if __name__ == "__main__":
    main()
