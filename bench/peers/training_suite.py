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

from contest import LONG_ROUNDS, note, print_table
from conversation import Conversation
from corpus import IMDB, read_texts
from machine import with_version
from options import Options, model_folder
from results import Result

Batch = list[dict[str, Any]]
Step = dict[str, float]  # loss, tokens, seconds and peak_kib
Steps = dict[str, list[Step]]  # by precision

LOSS_TOLERANCE = {"fp32": 2e-3, "int16": 0.02, "bf16": 0.1}
WARM_UP_REVIEWS = 4  # the other texts of the first batch are one word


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


def take_turns(options: Options, warm_up: list[Batch], batches: list[Batch]) -> tuple[Steps, Steps]:
    """attend's steps and PyTorch's. PyTorch has no integer precision to train in."""
    ours: Steps = {precision: [] for precision in options.timed_precisions if precision in LOSS_TOLERANCE}
    theirs: Steps = {
        options.peers_precision(precision): [] for precision in ours if options.wants_peer("PyTorch")
    }
    script, dropout = Path(__file__).with_name("training_peer.py"), [] if options.rounds else [0]
    with ExitStack() as stack:
        peers = {}
        for precision in theirs:
            peers[precision] = Conversation(
                stack, sys.executable, script, model_folder(options.model), precision, *dropout
            )
            for batch in warm_up:
                peer_step(peers[precision], batch)
        for number, batch in enumerate(batches, 1):
            note(f"Training: batch {number} of {len(batches)}")
            for precision, peer in peers.items():
                theirs[precision].append(peer_step(peer, batch))
            for precision, steps in ours.items():
                steps.append(our_step(options, precision, [*warm_up, batch]))
    return ours, theirs


def speed(steps: list[Step]) -> float:
    return statistics.median(step["tokens"] / step["seconds"] for step in steps)


def figures(steps: list[Step]) -> str:
    return f"{speed(steps):,.0f} tokens/s, {max(step['peak_kib'] for step in steps) * 1024 / 1e9:.2f} GB"


def agree(options: Options, precision: str, ours: list[Step], theirs: list[Step]) -> bool:
    for our, their in zip(ours, theirs, strict=True):
        gap = 0 if options.rounds else abs(our["loss"] - their["loss"])
        if our["tokens"] != their["tokens"] or not gap <= LOSS_TOLERANCE[precision]:
            note(f"WRONG: attend's step in {precision}, {our}, differs from PyTorch's {their}")
            return False
    return True


def run(options: Options) -> bool:
    texts = read_texts(options, IMDB)
    if not texts:
        return True
    size = 32 if options.rounds else 2
    count = size * (min(options.rounds, LONG_ROUNDS) or 1)
    sample = random.Random(0).sample(texts, count + WARM_UP_REVIEWS) + ["good"] * (size - WARM_UP_REVIEWS)
    rows = [{"text": text, "label": i % 2} for i, text in enumerate(sample)]  # labels do not change the work
    batches = [rows[first : first + size] for first in range(0, count, size)]
    ours, theirs = take_turns(options, [rows[count:]] if options.rounds else [], batches)

    table = [
        {"engine": f"{engine} in {precision}", "speed and peak memory": figures(steps)}
        for engine, taken in (("attend", ours), ("PyTorch", theirs))
        for precision, steps in taken.items()
    ]
    print_table(f"Training, {options.model}, {options.threads} threads", table)
    if not theirs:
        return True
    if not all(agree(options, name, ours[name], theirs[options.peers_precision(name)]) for name in ours):
        return False

    pairs = {"fp32": ("fp32", "fp32")} if "fp32" in ours else {}
    if "int16" in ours:
        pairs["best"] = (
            max(ours, key=lambda name: speed(ours[name])),
            max(theirs, key=lambda name: speed(theirs[name])),
        )
    for kind, (our, their) in pairs.items():
        ratio = round(speed(ours[our]) / speed(theirs[their]), 2)
        print(f"\n{kind}: attend in {our} is {ratio:.2f} times as fast as PyTorch in {their}.", flush=True)
        attend = figures(ours[our]) + f" in {our}" * (kind == "best")
        result = Result(
            workload=f"batches of {size}", ratio=ratio, attend=attend, peer=with_version("PyTorch")
        )
        options.keep("training", kind, [result])
    return True
