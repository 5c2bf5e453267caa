"""Compares the `attend` command with Transformers in fp32, on real text.

    python tests/oracle/classifier_parity.py build/bin/attend MODEL_FOLDER DATA_FOLDER --cache FOLDER

DATA_FOLDER holds sst2-dev.csv, amazon.csv and imdb-test.csv.gz, each with the columns text and label.
Every logit must be within the tolerance, and `attend evaluate` must count as many SST-2 sentences right as
Transformers does. The exit status is 1 otherwise.
"""

import argparse
import csv
import gzip
import hashlib
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 2e-4
SST2 = "sst2-dev.csv"


def read_rows(path: Path, limit: int | None = None) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        return list(itertools.islice(csv.DictReader(file), limit))


def transformers_logits(model_folder: Path, texts: list[str]) -> NDArray[np.float32]:
    # Imported here because that takes seconds, which a run from the cache is spared.
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder, dtype=torch.float32)
    with torch.inference_mode():
        all_ids = tokenizer(texts, truncation=True)["input_ids"]
        return np.stack([model(torch.tensor([ids])).logits[0].numpy() for ids in all_ids])


def cached_logits(cache: Path, model_folder: Path, texts: list[str]) -> NDArray[np.float32]:
    digest = hashlib.sha256(json.dumps(texts).encode())
    for path in sorted(model_folder.iterdir()):
        if path.suffix in {".safetensors", ".json", ".txt"}:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    path = cache / f"{digest.hexdigest()[:32]}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, transformers_logits(model_folder, texts))
    return np.asarray(np.load(path), np.float32)


def run_attend(command: Path, subcommand: str, model_folder: Path, source: Path) -> list[Any]:
    arguments = [str(command), subcommand, "--model", str(model_folder), "--input", str(source), "--json"]
    output = subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def attend_logits(command: Path, model_folder: Path, texts: list[str]) -> NDArray[np.float64]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "texts.jsonl"
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return np.array([row["logits"] for row in run_attend(command, "classify", model_folder, source)])


def report(passed: bool, finding: str) -> bool:
    print("ok  " if passed else "FAIL", finding, flush=True)
    return passed


def check_logits(name: str, ours: NDArray[np.float64], theirs: NDArray[np.float32]) -> bool:
    if ours.shape != theirs.shape:
        return report(False, f"{name}: logits of the shape {ours.shape}, expected {theirs.shape}")
    gap = float(np.abs(ours - theirs).max())
    return report(gap <= TOLERANCE, f"{name}: {len(ours)} texts, largest gap in a logit {gap:.1e}")


def check_accuracy(result: Any, theirs: NDArray[np.float32], rows: list[dict[str, str]]) -> bool:
    expected = int((theirs.argmax(axis=1) == [int(row["label"]) for row in rows]).sum())
    right = round(result["accuracy"] * result["count"])
    finding = f"{SST2}: {right} of {result['count']} right; Transformers has {expected} of {len(rows)}"
    return report((right, result["count"]) == (expected, len(rows)), finding)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", type=Path, help="the attend program")
    parser.add_argument("model", type=Path, help="the folder of a classifier")
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--cache", type=Path, required=True, help="where Transformers' logits are kept")
    parser.add_argument("--reviews", type=int, default=300, help="how many IMDB reviews (default: 300)")
    options = parser.parse_args()

    limits = {SST2: None, "amazon.csv": None, "imdb-test.csv.gz": options.reviews}
    rows = {name: read_rows(options.data / name, limit) for name, limit in limits.items()}
    texts = {name: [row["text"] for row in rows[name]] for name in rows}
    theirs = {name: cached_logits(options.cache, options.model, texts[name]) for name in rows}

    passed = [
        check_logits(name, attend_logits(options.command, options.model, texts[name]), theirs[name])
        for name in rows
    ]
    if theirs[SST2].shape[1] == 2:  # a model with other labels has no accuracy on SST-2
        result = run_attend(options.command, "evaluate", options.model, options.data / SST2)[0]
        passed.append(check_accuracy(result, theirs[SST2], rows[SST2]))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
