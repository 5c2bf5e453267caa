"""Trains with the `attend` command, and checks that Transformers opens each result and gives our logits.

    python tests/oracle/trained_parity.py build/bin/attend [MODEL_FOLDER...]

Each model, by default the tiny fixtures, is trained with both heads, on two labels and on three. The exit
status is 1 if Transformers misses a tensor, has one left over, or differs in a label or a logit.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import transformers
from classifier_parity import attend_logits, check_logits, report, transformers_logits
from make_model_fixtures import FIXTURES, TEXTS, AutoClassifier

BASES = [
    "distilbert",
    "bert",
    "roberta",
    "distilbert-f16-sharded",
    "bert-bf16",
    "distilbert-linear-head",
    "bert-linear-head",
]


def check(command: Path, base: Path, head: str, labels: list[str], scratch: Path) -> bool:
    data, output = scratch / "data.jsonl", scratch / "model"
    texts = [text for text in TEXTS if text]
    rows = zip(texts, itertools.cycle(labels))
    data.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    options = ["--model", str(base), "--input", str(data), "--output", str(output), "--head", head]
    recipe = ["--labels", ",".join(labels), "--epochs", "3", "--learning-rate", "1e-4"]
    subprocess.run([str(command), "train", *options, *recipe], check=True, capture_output=True)

    name = f"{base.name}, {head} head, {len(labels)} labels"
    model, loading = AutoClassifier.from_pretrained(output, output_loading_info=True)
    if any(loading.values()) or model.config.id2label != dict(enumerate(labels)):
        return report(False, f"{name}: {loading}, with the labels {model.config.id2label}")
    return check_logits(name, attend_logits(command, output, texts), transformers_logits(output, texts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", type=Path, help="the attend program")
    parser.add_argument("models", type=Path, nargs="*", default=[FIXTURES / name for name in BASES])
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    passed = []
    for base, head, count in itertools.product(options.models, ["standard", "linear"], [2, 3]):
        with tempfile.TemporaryDirectory() as scratch:
            passed.append(check(options.command, base, head, ["no", "yes", "maybe"][:count], Path(scratch)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
