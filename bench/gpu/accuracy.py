"""attend's error against PyTorch in float64, beside PyTorch's own at the same precision."""

import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

import attend_side
import torch
import torch.nn.functional as F
from report import Report, relative_error
from safetensors.torch import load_file
from torch_model import TYPES, Model, padded, with_joined_qkv
from worker import Worker
from workloads import Attention, Setup, as_texts, reviews

LIMIT = 2  # times PyTorch's error
FIRST_MOMENT_DECAY = 0.9


def output_of(worker: Worker, texts: list[str]) -> Any:
    entrant = worker.entrant(lambda number: texts)
    entrant.time_calls(range(1))
    return entrant.last_output()


def as_numbers(tensor: torch.Tensor) -> Any:
    return tensor.detach().double().cpu().numpy()


def attention_inputs(shape: Attention, precision: str) -> dict[str, torch.Tensor]:
    """Already rounded, so that only the operation's own error counts."""
    return {name: torch.from_numpy(x).to(TYPES[precision]).float() for name, x in shape.sequence().items()}


def our_attention(setup: Setup, shape: Attention, precision: str) -> Any:
    inputs = {name: x.numpy() for name, x in attention_inputs(shape, precision).items()}
    with ExitStack() as stack:
        return output_of(attend_side.attention(stack, setup, precision, shape, inputs), [])


def their_attention(setup: Setup, shape: Attention, rounded_to: str, precision: str) -> Any:
    q, k, v = (x.to(setup.device, TYPES[precision]) for x in attention_inputs(shape, rounded_to).values())
    k, v = (x.repeat_interleave(shape.group, 1) for x in (k, v))
    return as_numbers(F.scaled_dot_product_attention(q, k, v, is_causal=shape.causal))


def our_logits(setup: Setup, precision: str) -> Any:
    with ExitStack() as stack:
        texts = as_texts(reviews(2 * setup.sizes.batch))
        return output_of(attend_side.classifier(stack, setup, precision), texts)


@cache
def their_logits(setup: Setup, precision: str) -> Any:
    batch = padded(reviews(2 * setup.sizes.batch), precision, setup.device)
    return as_numbers(Model(setup, precision).logits(*batch))


def joined(tensors: dict[str, Any]) -> Any:
    return as_numbers(torch.cat([tensors[name].flatten() for name in sorted(tensors)]))


def our_gradient(setup: Setup, precision: str) -> Any:
    """From AdamW's first moment, in a run that repeats one batch at a rate too small to move a weight."""
    flags = ("--dropout", 0, "--clip", 0, "--learning-rate", 1e-20, "--epochs", 100_000)
    with ExitStack() as stack:
        process, output = attend_side.train(stack, setup, precision, reviews(setup.sizes.batch), *flags)
        assert process.stdout
        process.stdout.readline()
        process.terminate()  # it writes a checkpoint first
        _, messages = process.communicate()
        if process.returncode != -signal.SIGTERM:
            raise RuntimeError(f"the status is {process.returncode}: {messages.decode()}")
        saved = load_file(output / "training.checkpoint")
        means = {name.removeprefix("mean/"): x for name, x in saved.items() if name.startswith("mean/")}
        return joined(with_joined_qkv(means)) / (1 - FIRST_MOMENT_DECAY ** len(saved["losses"]))


@cache
def their_gradient(setup: Setup, precision: str) -> Any:
    model, rows = Model(setup, "fp32" if precision == "bf16" else precision, True), reviews(setup.sizes.batch)
    count = 2 if precision == "fp64" else len(rows)  # float64 has no fused attention, and needs much memory
    labels = torch.arange(count, device=setup.device) % 2
    for first in range(0, len(rows), count):
        batch = padded(rows[first : first + count], precision, setup.device)
        torch.autograd.backward(model.loss(*batch, labels) / len(rows))
    return joined({name: weight.grad for name, weight in model.weights.items()})


def run(setup: Setup) -> bool:
    report = Report(f"Relative error against float64; the ratio may be at most {LIMIT}")
    gaps: list[str] = []

    def add(what: str, precision: str, ours: Callable[[str], Any], theirs: Callable[[str], Any]) -> None:
        row = {"output": what, "precision": precision, "attend": ""}
        report.rows.append(row)
        try:
            exact = theirs("fp64")
            their_error = relative_error(theirs(precision), exact)
        except Exception as error:
            gaps.append(f"PyTorch, {what}, {precision}: {str(error)[:160]}")
            return
        row["PyTorch"] = f"{their_error:.1e}"
        with report.checking(f"{what}, {precision}"):
            our_error = relative_error(ours(precision), exact)
            row |= {"attend": f"{our_error:.1e}", "ratio": f"{our_error / their_error:.2f}"}
            if not our_error <= LIMIT * their_error:
                raise ArithmeticError("the error is too large")

    for shape in (setup.sizes.attention[0], setup.sizes.attention[-1]):
        for precision in setup.precisions:
            ours, theirs = (
                partial(our_attention, setup, shape),
                partial(their_attention, setup, shape, precision),
            )
            add(f"attention {replace(shape, batch=1)}", precision, ours, theirs)
    for precision in setup.precisions:
        add("logits", precision, partial(our_logits, setup), partial(their_logits, setup))
    for precision in setup.sizes.steps:
        add("gradient", precision, partial(our_gradient, setup), partial(their_gradient, setup))
    their_gradient.cache_clear()
    torch.cuda.empty_cache()
    return report.print(gaps)
