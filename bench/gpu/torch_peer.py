"""PyTorch in one setting. Arguments: SCRATCH DEVICE SIZES TASK PRECISION MODE BACKEND.

It compiles and warms up its cases, and prints a line. Given a line, it times them and prints their seconds
as a JSON object, in which a case that failed has its error in their place.
"""

import json
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch._dynamo
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_model import TYPES, Model, padded
from workloads import ROUNDS, SINGLE_LENGTHS, WARM_STEPS, Attention, Setup, reviews, token_ids

BACKENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}

Run = Callable[[], Any]  # returns its outputs
Cases = dict[str, Callable[[], tuple[Run, int]]]  # each makes a run, and says how many calls are in it


def of_any_shape(ids: torch.Tensor, *others: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """So that one compiled graph serves every batch size and length."""
    for tensor in (ids, *others):
        for axis in {0, tensor.dim() - 1}:
            if tensor.shape[axis] > 1:
                torch._dynamo.maybe_mark_dynamic(tensor, axis)
    return ids, *others


def inference(setup: Setup, precision: str, wrap: Any) -> Cases:
    logits = wrap(Model(setup, precision).logits)
    arrived = reviews(setup.sizes.texts[precision])
    by_length = sorted(arrived, key=len, reverse=True)

    def case(rows: list[Any], size: int) -> tuple[Run, int]:
        parts = [rows[first : first + size] for first in range(0, len(rows), size)]
        batches = [of_any_shape(*padded(part, precision, setup.device)) for part in parts]
        return torch.inference_mode()(lambda: torch.cat([logits(*batch) for batch in batches]).cpu()), 1

    cases: Cases = {f"sorted by {n}": partial(case, by_length, n) for n in setup.sizes.sorted_batches[::-1]}
    return cases | {"in order": partial(case, arrived, setup.sizes.batch)}


def single(setup: Setup, precision: str, wrap: Any) -> Cases:
    logits = wrap(Model(setup, precision).logits)

    def as_graph(example: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
        graph, stream, place = torch.cuda.CUDAGraph(), torch.cuda.Stream(), example
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                logits(place)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            result = logits(place)

        def replay(ids: torch.Tensor) -> torch.Tensor:
            place.copy_(ids)
            graph.replay()
            return result

        return replay

    def case(length: int, graphed: bool) -> tuple[Run, int]:
        rows = token_ids([length] * (setup.sizes.launches + 1))
        example, *texts = (of_any_shape(torch.tensor(row[None], device=setup.device))[0] for row in rows)
        with torch.inference_mode():
            call = as_graph(example) if graphed else logits
        return torch.inference_mode()(lambda: torch.cat([call(ids).cpu() for ids in texts])), len(texts)

    return {
        f"{length} tokens" + ", CUDA graph" * graphed: partial(case, length, graphed)
        for graphed in (False, True)
        for length in SINGLE_LENGTHS[::-1]
    }


def training(setup: Setup, precision: str, wrap: Any, pieces: int) -> Cases:
    """Each batch goes through the model in this many pieces, sorted by length."""
    model = Model(setup, "fp32", trained=True, dropout=True)
    loss, weights, size = wrap(model.loss), list(model.weights.values()), setup.sizes.batch
    optimizer = torch.optim.AdamW(weights, lr=5e-5, fused=True)
    rows = reviews(size * (WARM_STEPS + setup.sizes.steps[precision]))[size * WARM_STEPS :]

    def split(batch: list[Any], count: int) -> list[tuple[torch.Tensor, ...]]:
        batch = sorted(batch, key=len, reverse=True)
        return [
            of_any_shape(
                *padded(batch[first : first + count], precision, setup.device),
                torch.arange(count, device=setup.device) % 2,
            )
            for first in range(0, size, count)
        ]

    batches = [split(rows[first : first + size], size // pieces) for first in range(0, len(rows), size)]

    def run() -> torch.Tensor:
        for parts in batches:
            for part in parts:
                (loss(*part) / size).backward()
            norm = torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
        return norm

    return {"whole" if pieces == 1 else f"{pieces} sorted pieces": lambda: (run, len(batches))}


def attention(setup: Setup, precision: str, wrap: Any) -> Cases:
    def case(shape: Attention) -> tuple[Run, int]:
        sequence = [torch.from_numpy(x).to(setup.device, TYPES[precision]) for x in shape.sequence().values()]
        copies = [[x.repeat(shape.batch, 1, 1, 1) for x in sequence] for _ in range(shape.copies)]
        attend = partial(F.scaled_dot_product_attention, is_causal=shape.causal, enable_gqa=shape.group > 1)

        @torch.inference_mode()
        def run() -> torch.Tensor:
            for launch in range(setup.sizes.launches):
                out = attend(*copies[launch % len(copies)])
            return out

        return run, setup.sizes.launches

    return {str(shape): partial(case, shape) for shape in setup.sizes.attention}


TASKS: dict[str, Callable[[Setup, str, Any], Cases]] = {
    "inference": inference,
    "single": single,
    "training": partial(training, pieces=1),
    "training_in_halves": partial(training, pieces=2),  # apart, since it may need a second compilation
    "attention": attention,
}


def main(scratch: str, device: str, sizes: str, task: str, precision: str, mode: str, backend: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints is no reply
    torch.set_num_threads(1)
    setup = Setup(Path(), Path(scratch), device, sizes == "tiny")
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wrap = torch.compile if mode == "compiled" else lambda function: function

    def seconds_of(run: Run) -> float:
        wait()
        start = time.perf_counter()
        run()
        wait()
        return time.perf_counter() - start

    runs: dict[str, tuple[Run, int]] = {}
    results: dict[str, float | str] = {}
    with sdpa_kernel(BACKENDS[backend] if device == "cuda" else SDPBackend.MATH):
        for name, make in TASKS[task](setup, precision, wrap).items():
            try:
                run, calls = make()
                if not run().isfinite().all():
                    raise ArithmeticError("its output is not finite")
                runs[name] = run, calls
            except Exception as error:
                traceback.print_exc()
                results[name] = " ".join(f"{type(error).__name__}: {error}".split())[:160]
            torch.cuda.empty_cache()  # the other peers need room
        print("ready", file=replies, flush=True)
        if sys.stdin.readline():
            for name, (run, calls) in runs.items():
                results[name] = statistics.median(seconds_of(run) for _ in range(ROUNDS)) / calls
            print(json.dumps(results), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
