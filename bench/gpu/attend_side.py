"""How attend is started: as a job of the worker program, or as the command."""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from conversation import Conversation
from safetensors.numpy import save_file
from worker import Worker
from workloads import Attention, Setup, as_texts


def start_job(stack: ExitStack, setup: Setup, **job: Any) -> Worker:
    return Worker(stack, setup.build, job | {"device": setup.device, "threads": 0})


def classifier(stack: ExitStack, setup: Setup, precision: str) -> Worker:
    return start_job(stack, setup, job="classify", model=str(setup.model), precision=precision)


def attention(
    stack: ExitStack, setup: Setup, precision: str, shape: Attention, inputs: dict[str, Any], **job: Any
) -> Worker:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=setup.scratch))) / "inputs.safetensors"
    save_file(inputs, path)
    return start_job(stack, setup, job=f"attention {precision}", inputs=str(path), causal=shape.causal, **job)


def command(setup: Setup, subcommand: str, precision: str, *flags: object) -> list[str]:
    common = ["--json", "--model", setup.model, "--device", setup.device, "--precision", precision]
    return [str(part) for part in [setup.build / "bin" / "attend", subcommand, *common, *flags]]


def classify_command(stack: ExitStack, setup: Setup, precision: str) -> Conversation:
    return Conversation(stack, *command(setup, "classify", precision))


def train(
    stack: ExitStack, setup: Setup, precision: str, rows: list[Any], *flags: object
) -> tuple["subprocess.Popen[bytes]", Path]:
    """Starts a run on these texts in order, with alternating labels. Returns it with its output folder."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=setup.scratch)))
    texts, output = folder / "texts.jsonl", folder / "output"
    texts.write_text("\n".join(json.dumps({"text": t, "label": i % 2}) for i, t in enumerate(as_texts(rows))))
    flags = ("--input", texts, "--output", output, "--no-shuffle", "--batch-size", setup.sizes.batch, *flags)
    pipe = subprocess.PIPE
    process = stack.enter_context(
        subprocess.Popen(command(setup, "train", precision, *flags), stdout=pipe, stderr=pipe)
    )
    stack.callback(process.kill)
    return process, output
