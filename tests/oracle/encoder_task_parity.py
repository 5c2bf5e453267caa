"""Compares embeddings, reranking and RoBERTa with sentence-transformers and Transformers, on real text.

    python tests/oracle/encoder_task_parity.py build/bin/attend MODELS DATA_FOLDER

MODELS holds the checkpoints as ORG/NAME. DATA_FOLDER holds imdb-test.csv.gz, and stsb-test.csv with the
columns text, text_pair and score. The exit status is 1 if a figure misses its limit.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.stats
import tokenizers
import transformers
from classifier_parity import TOLERANCE, attend_logits, check_logits, read_rows, report, transformers_logits
from encoder_task_fixtures import EMBEDDER, RERANKER, ROBERTA
from sentence_transformers import CrossEncoder, SentenceTransformer

PUBLISHED_SPEARMAN = 82.03
SPEARMAN_GAPS = {"fp32": 0.05, "bf16": 0.3, "int16": 0.3, "int8": 0.3}
LEAST_COSINE = 0.999


def answers(command: Path, subcommand: str, model: Path, texts: list[str], *flags: str) -> list[Any]:
    arguments = [str(command), subcommand, "--model", str(model), "--format", "jsonl", "--json", *flags]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    output = subprocess.run(arguments, input=lines, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def embeddings(command: Path, model: Path, texts: list[str], *flags: str) -> Any:
    return np.array([row["embedding"] for row in answers(command, "embed", model, texts, *flags)])


def check_embeddings(command: Path, model: Path, texts: list[str], prompt: str) -> bool:
    theirs = SentenceTransformer(str(model), device="cpu").encode(texts, prompt=prompt, batch_size=4)
    gap = np.abs(embeddings(command, model, texts, "--prompt", prompt) - theirs).max()
    return report(
        gap <= TOLERANCE, f"{model.name}: {len(texts)} texts, largest gap in an embedding {gap:.1e}"
    )


def check_reranker(command: Path, model: Path, query: str, texts: list[str]) -> bool:
    theirs = CrossEncoder(str(model), device="cpu").predict([(query, text) for text in texts], batch_size=4)
    ours = sorted(answers(command, "rerank", model, texts, "--query", query), key=lambda row: row["index"])
    return check_logits(
        f"{model.name}, a query of {len(query.split())} words",
        np.array([row["logit"] for row in ours]),
        theirs,
    )


def check_roberta(command: Path, model: Path, texts: list[str], all_texts: list[str]) -> list[bool]:
    """The published model has no head, so it is given one by two steps of training."""
    expected = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json")).encode_batch_fast(all_texts)
    found = answers(command, "tokenize", model, all_texts)
    wrong = sum(ours["ids"] != theirs.ids for ours, theirs in zip(found, expected, strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        trained = Path(scratch) / "model"
        rows = "".join(json.dumps({"text": text, "label": i % 2}) + "\n" for i, text in enumerate(texts[:8]))
        recipe = ["--format", "jsonl", "--output", str(trained), "--epochs", "1", "--batch-size", "4"]
        subprocess.run(
            [str(command), "train", "--model", str(model), *recipe],
            input=rows.encode(),
            check=True,
            capture_output=True,
        )
        return [
            report(wrong == 0, f"{model.name}: other ids in {wrong} of {len(all_texts)} texts"),
            check_embeddings(command, model, texts, ""),
            check_logits(
                f"{model.name}, fine-tuned",
                attend_logits(command, trained, texts),
                transformers_logits(trained, texts),
            ),
        ]


def cosines(a: Any, b: Any) -> Any:
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def check_similarity(command: Path, model: Path, rows: list[dict[str, str]]) -> list[bool]:
    texts = [row[column] for column in ("text", "text_pair") for row in rows]
    found = {name: embeddings(command, model, texts, "--precision", name) for name in SPEARMAN_GAPS}
    passed = []
    for name, vectors in found.items():
        similarities = cosines(*np.split(vectors, 2))
        spearman = 100 * scipy.stats.spearmanr(similarities, [float(row["score"]) for row in rows])[0]
        cosine = cosines(vectors, found["fp32"]).mean()
        good = abs(spearman - PUBLISHED_SPEARMAN) <= SPEARMAN_GAPS[name] and cosine >= LEAST_COSINE
        passed.append(
            report(good, f"STS benchmark, {name}: Spearman {spearman:.2f}, mean cosine to fp32 {cosine:.6f}")
        )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", type=Path, help="the attend program")
    parser.add_argument("models", type=Path, help="the folder of the checkpoints")
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    options = parser.parse_args()
    logging: Any = transformers.logging
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    command, models = options.command, options.models

    pairs = read_rows(options.data / "stsb-test.csv")
    sentences = [row["text"] for row in pairs]
    reviews = [row["text"] for row in read_rows(options.data / "imdb-test.csv.gz", 1000)]
    longest = sorted(reviews, key=len)[-3:]
    texts = [*sentences[::7], *reviews[:20], *longest[:2]]
    passed = [
        check_embeddings(command, models / EMBEDDER, texts, ""),
        check_embeddings(command, models / "intfloat/e5-small-v2", texts, "query: "),
        check_reranker(command, models / RERANKER, "who is playing the guitar", texts),
        check_reranker(command, models / RERANKER, longest[1], [*texts[-8:], longest[2]]),
        *check_roberta(command, models / ROBERTA, [*sentences[::40], *texts[-4:]], sentences + reviews),
        *check_similarity(command, models / EMBEDDER, pairs),
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
