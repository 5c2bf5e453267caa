"""How often each precision gives the label of attend in fp32, and its accuracy, beside the peers in int8.

Nothing here is timed, so answers are cached: by the program that gave them, the model and the texts.
"""

import hashlib
import importlib.metadata
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from corpus import AMAZON, IMDB, SST2, read_column, read_texts
from encoder_peers import Checkpoint, Peer
from encoder_suite import padded_batches
from options import Options, model_folder
from ours import classify_command

LEAST_AGREEMENT = {"fp32": 1.0, "bf16": 0.997, "int16": 0.999, "int8": 0.995}
MOST_ACCURACY_LOST = 0.003
Logits = Callable[[list[str]], Any]


def our_logits(command: list[str], texts: list[str]) -> Any:
    lines = "".join(f"{text}\n" for text in texts).encode()
    answers = subprocess.run([*command, "--input", "-"], input=lines, stdout=subprocess.PIPE, check=True)
    return [json.loads(answer)["logits"] for answer in answers.stdout.splitlines()]


def peer_logits(peer: Peer, checkpoint: Checkpoint, texts: list[str]) -> Any:
    """One text at a time, since a batch shares one scale in ONNX Runtime."""
    ids = checkpoint.encode(texts)
    return np.concatenate(peer.classify([padded_batches(checkpoint, [row], len(row))[0] for row in ids]))


def cached_labels(checkpoint: Checkpoint, program: str, logits: Logits, texts: list[str]) -> Any:
    def answer(target: Path) -> None:
        np.save(target / "logits.npy", logits(texts))

    key = hashlib.sha256(repr((program, texts)).encode()).hexdigest()[:16]
    found = np.load(checkpoint.options.converted(checkpoint.folder, f"answers-{key}", answer) / "logits.npy")
    return found.argmax(1) if found.shape[1] > 1 else (found[:, 0] > 0).astype(int)


def run(options: Options) -> bool:
    checkpoint = Checkpoint(options, model_folder(options.model))
    build = hashlib.sha256((options.build / "bin" / "attend").read_bytes()).hexdigest()
    engines: dict[str, tuple[str, Logits]] = {}  # each with its version
    for precision in dict.fromkeys(["fp32", *options.precisions]):
        engines[precision] = (
            build,
            partial(our_logits, classify_command(options, checkpoint.folder, precision)),
        )
    for peer in checkpoint.peers("int8") if "int8" in options.precisions else []:
        if peer.setting in ("latency with f32", "fused", ""):  # one setting of each
            version = importlib.metadata.version(peer.engine.lower().replace(" ", ""))
            engines[f"{peer.engine} int8"] = (version, partial(peer_logits, peer, checkpoint))

    print(f"\n### Agreement with fp32 and accuracy, {options.model}\n")
    print("| texts | engine | other labels | agreement | accuracy |\n| --- | --- | --- | --- | --- |")
    met = True
    for file, limit in ((SST2, None), (AMAZON, None), (IMDB, options.agreement_reviews)):
        if not options.wants_workload(file) or not (texts := read_texts(options, file, limit)):
            continue
        truth = np.array(read_column(options, file, "label", limit), int)
        labels = {
            name: cached_labels(checkpoint, name + version, logits, texts)
            for name, (version, logits) in engines.items()
        }
        for name, given in labels.items():
            same, accuracy = np.mean(given == labels["fp32"]), np.mean(given == truth)
            lost = np.mean(labels["fp32"] == truth) - accuracy
            missed = name in LEAST_AGREEMENT and (
                same < LEAST_AGREEMENT[name] or lost > MOST_ACCURACY_LOST + 1e-9
            )
            met &= not missed
            others = np.sum(given != labels["fp32"])
            cells = f"{len(texts):,} of {file} | {name} | {others} | {same:.2%} | {accuracy:.2%}"
            print(f"| {cells}{' MISSED' * int(missed)} |", flush=True)
    return met
