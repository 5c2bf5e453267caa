"""attend's jobs and commands on the CPU."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from contest import Entrant
from options import Options
from worker import Worker


def cpu_worker(stack: ExitStack, options: Options, job: dict[str, Any]) -> Worker:
    return Worker(stack, options.build, job | {"device": "cpu", "threads": options.threads})


def model_worker(stack: ExitStack, options: Options, job: str, model: Path, **settings: Any) -> Worker:
    return cpu_worker(stack, options, {"job": job, "model": str(model)} | settings)


def operation_entrant(
    stack: ExitStack, options: Options, job: str, inputs: dict[str, torch.Tensor], **settings: Any
) -> Entrant:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "inputs.safetensors"
    safetensors.torch.save_file(inputs, path)
    return cpu_worker(stack, options, {"job": job, "inputs": str(path)} | settings).entrant()


def command(options: Options, subcommand: str, model: Path, precision: str, *flags: str) -> list[str]:
    settings = ["--model", model, "--precision", precision, "--device", "cpu", "--threads", options.threads]
    return [str(part) for part in [options.build / "bin" / "attend", subcommand, *settings, "--json", *flags]]
