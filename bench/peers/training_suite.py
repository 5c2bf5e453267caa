"""Fine-tuning steps on IMDB batches: `attend train` in turns with PyTorch, on the same batches.

Both count real tokens only, and time a whole step: forward, backward, clipping and AdamW, with dropout on.
With no rounds, they take one step on a tiny batch without dropout, and their losses must agree.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from contest import Table, note
from conversation import Conversation
from corpus import IMDB, read_texts
from options import Options, model_folder

Batch = list[dict[str, Any]]
Step = dict[str, float]  # loss, tokens, seconds and peak_kib

LOSS_TOLERANCE = {"fp32": 2e-3, "bf16": 0.1}


def our_step(options: Options, precision: str, batches: list[Batch]) -> Step:
    """The last step of a run over the batches. The command cannot wait for its turn, so each is a new run."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.jsonl"
        rows.write_text("".join(json.dumps(row) + "\n" for batch in batches for row in batch))
        command = [
            *(options.build / "bin" / "attend", "train", "--json", "--no-shuffle", "--device", "cpu"),
            *("--model", model_folder(options.model), "--input", rows, "--output", Path(folder) / "model"),
            *("--precision", precision, "--threads", options.threads, "--batch-size", len(batches[0])),
            *(() if options.rounds else ("--dropout", 0)),
        ]
        with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE) as process:
            assert process.stdout
            lines = process.stdout.readlines()
            _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"attend train ended with the status {os.waitstatus_to_exitcode(status)}")
    return dict(json.loads(lines[-1]), peak_kib=usage.ru_maxrss)


def peer_step(peer: Conversation, batch: Batch) -> Step:
    step: Step = json.loads(peer.ask(json.dumps(batch).encode() + b"\n")[0])
    time.sleep(0.5)  # its threads spin for a while
    return step


def take_turns(
    options: Options, precision: str, warm_up: list[Batch], batches: list[Batch]
) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = {"attend": []}
    with ExitStack() as stack:
        if options.wants_peer("PyTorch"):
            script = Path(__file__).with_name("training_peer.py")
            dropout = [] if options.rounds else [0]
            peer = Conversation(
                stack, sys.executable, script, model_folder(options.model), precision, *dropout
            )
            steps["PyTorch"] = []
            for batch in warm_up:
                peer_step(peer, batch)
        for number, batch in enumerate(batches, 1):
            note(f"Training, {precision}: batch {number} of {len(batches)}")
            if "PyTorch" in steps:
                steps["PyTorch"].append(peer_step(peer, batch))
            steps["attend"].append(our_step(options, precision, [*warm_up, batch]))
    return steps


def speed(steps: list[Step]) -> float:
    return statistics.median(step["tokens"] / step["seconds"] for step in steps)


def run(options: Options) -> bool:
    texts = read_texts(options, IMDB)
    if not texts:
        return True
    size = 32 if options.rounds else 2
    sample = random.Random(0).sample(texts, size * (options.rounds + 1))
    rows = [{"text": text, "label": i % 2} for i, text in enumerate(sample)]  # labels do not change the work
    batches = [rows[first : first + size] for first in range(0, len(rows), size)]
    warm_up = [batches.pop()] if options.rounds else []

    table = Table(f"Training, {options.model}", options.threads, options.rounds, tolerance=0)
    for precision in options.float_precisions:
        steps = take_turns(options, precision, warm_up, batches)
        row = {"workload": f"IMDB, batches of {size}, {precision}"}
        for engine, taken in steps.items():
            row[f"{engine}, tokens/s"] = f"{speed(taken):,.0f}"
            row[f"{engine}, peak GB"] = f"{max(step['peak_kib'] for step in taken) * 1024 / 1e9:.2f}"
        if "PyTorch" in steps:
            row["ratio"] = f"{speed(steps['attend']) / speed(steps['PyTorch']):.2f}"
            for ours, theirs in zip(steps["attend"], steps["PyTorch"], strict=True):
                gap = 0 if options.rounds else abs(ours["loss"] - theirs["loss"])
                if ours["tokens"] != theirs["tokens"] or not gap <= LOSS_TOLERANCE[precision]:
                    note(f"attend's step {ours} differs from PyTorch's {theirs}")
                    table.outputs_agree = False
                    row["ratio"] = "WRONG"
        table.rows.append(row)
    return table.print()
