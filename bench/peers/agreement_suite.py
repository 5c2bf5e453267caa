"""How often each precision gives the label of attend in fp32, and its accuracy, beside the peers in int8.

Nothing here is timed, so answers are cached: by the program that gave them, the model and the texts.
"""

import hashlib
import json
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from corpus import AMAZON, IMDB, SST2, read_column, read_texts
from encoder_peers import Checkpoint
from labels import labels_of, peer_logits
from machine import with_version
from options import Options, model_folder
from ours import command
from worker import as_lines

LEAST_AGREEMENT = {"fp32": 1.0, "bf16": 0.997, "int16": 0.999, "int8": 0.995, "int8 --no-recheck": 0.995}
MOST_ACCURACY_LOST = 0.003
Logits = Callable[[list[str]], Any]


def our_logits(classify: list[str], texts: list[str]) -> Any:
    answers = subprocess.run(classify, input=as_lines(texts), stdout=subprocess.PIPE, check=True)
    return [json.loads(answer)["logits"] for answer in answers.stdout.splitlines()]


def run(options: Options) -> bool:
    checkpoint = Checkpoint(options, model_folder(options.model))
    build = hashlib.sha256((options.build / "bin" / "attend").read_bytes()).hexdigest()
    engines: dict[str, tuple[str, Logits]] = {}  # each with its version
    for name in dict.fromkeys(["fp32", *options.timed_precisions]):
        for flags in [[], ["--no-recheck"]] if name == "int8" else [[]]:
            classify = command(options, "classify", checkpoint.folder, name, *flags)
            engines[" ".join([name, *flags])] = (build, partial(our_logits, classify))
    for peer in checkpoint.peers("int8") if "int8" in options.precisions else []:
        if peer.setting in ("int8, latency", "int8, fused", "int8"):  # one setting of each
            logits = partial(peer_logits, peer, checkpoint)
            engines[f"{peer.engine} int8"] = (with_version(peer.engine), logits)

    print(f"\n### Agreement with fp32 and accuracy, {options.model}\n")
    print("| texts | engine | other labels | agreement | accuracy |\n| --- | --- | --- | --- | --- |")
    met = True
    for file, limit in ((SST2, None), (AMAZON, None), (IMDB, options.agreement_reviews)):
        if not options.wants_workload(file) or not (texts := read_texts(options, file, limit)):
            continue
        truth = np.array(read_column(options, file, "label", limit), int)
        labels = {
            name: labels_of(
                checkpoint.cached_array(
                    (name, version, options.host.instruction_set, texts), partial(answer, texts)
                )
            )
            for name, (version, answer) in engines.items()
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
