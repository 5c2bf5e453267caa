"""How attend scales on the many cores of a GPU's host, on random weights of DistilBERT's shape.

With --peers it then times PyTorch and ONNX Runtime beside it, on all the cores.
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))

import numpy as np
from contest import Entrant, Table, print_table, python_entrant
from speed import warm_median
from worker import Worker
from workloads import Setup, as_texts, reviews, token_ids, write_model

PEER_BATCH = 8


def workloads(threads: int) -> dict[str, list[Any]]:
    """The file grows with the threads, so that it takes about the same time."""
    return {"1 x 128": token_ids([128]), "8 x 64": token_ids([64] * 8), "a file": reviews(8 * threads)}


def start(stack: ExitStack, setup: Setup, precision: str, threads: int) -> Worker:
    job = {"job": "classify", "model": str(setup.model), "device": "cpu"}
    return Worker(stack, setup.build, job | {"precision": precision, "threads": threads})


def classifying(worker: Worker, rows: list[Any]) -> Entrant:
    texts = as_texts(rows)
    return worker.entrant(lambda number: texts)


def resident_megabytes(worker: Worker) -> int:
    status = Path(f"/proc/{worker.conversation.process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) // 1024


def scaling(setup: Setup, cores: int) -> None:
    table = []
    for precision in ("fp32", "int16", "int8"):
        for threads in (2**power for power in range(cores.bit_length())):
            row = {"precision": precision, "threads": str(threads)}
            with ExitStack() as stack:
                worker = start(stack, setup, precision, threads)
                for name, rows in workloads(threads).items():
                    seconds = warm_median(classifying(worker, rows), 1 if name == "a file" else 2 + threads)
                    row[name] = f"{sum(map(len, rows)) / seconds:,.0f}"
                table.append(row | {"resident MB": str(resident_megabytes(worker))})
    print_table("Tokens a second", table)


def peers(setup: Setup, cores: int) -> bool:
    import onnxruntime  # only here, since they take seconds
    import torch
    from torch_model import Model, padded

    class Exported(torch.nn.Module):
        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return models["fp32"].logits(ids, mask)

    torch.set_num_threads(cores)
    models = {precision: Model(setup, precision) for precision in ("fp32", "bf16")}
    path, axes = str(setup.scratch / "model.onnx"), {"ids": [0, 1], "mask": [0, 3]}
    example = padded(token_ids([9, 20]), "fp32", "cpu")
    torch.onnx.export(Exported(), example, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = cores
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, settings)

    def on_onnx(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(session.run(None, {"ids": ids.numpy(), "mask": mask.numpy()})[0])

    def peer(name: str, logits: Callable[..., torch.Tensor], precision: str, rows: list[Any]) -> Entrant:
        batches = [
            padded(rows[i : i + PEER_BATCH], precision, "cpu") for i in range(0, len(rows), PEER_BATCH)
        ]
        call = torch.inference_mode()(lambda _: [logits(*batch).float() for batch in batches])
        return python_entrant(name, precision, call, finish=np.concatenate)

    agree = True
    for ours, theirs, tolerance in (("fp32", "fp32", 1e-3), ("int16", "bf16", 0.1)):
        table = Table(f"attend in {ours}", cores, 3, tolerance)
        with ExitStack() as stack:
            worker = start(stack, setup, ours, cores)
            for name, unsorted in workloads(cores).items():
                rows = sorted(unsorted, key=len)
                others = [peer("PyTorch", models[theirs].logits, theirs, rows)]
                others.append(peer("ONNX Runtime", on_onnx, "fp32", rows))  # it has no 16 bits on a CPU
                table.add(name, [classifying(worker, rows), *others])
        agree &= table.print()
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a CMake build folder with peers_worker")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="tiny sizes, to check this script")
    arguments, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(arguments.build, Path(scratch), "cpu", arguments.tiny)
        write_model(setup.model, setup.sizes)
        scaling(setup, cores)
        return 0 if not arguments.peers or peers(setup, cores) else 1


if __name__ == "__main__":
    sys.exit(main())
