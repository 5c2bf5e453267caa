"""The timed tables. A ratio is attend's speed over PyTorch's."""

import json
import statistics
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import attend_side
import numpy as np
from contest import Entrant
from report import Report, relative_error
from torch_side import PyTorch
from worker import command_entrant
from workloads import ROUNDS, SINGLE_LENGTHS, WARM_STEPS, Setup, as_texts, reviews, token_ids

Timings = dict[tuple[str, str, str], float]  # PyTorch's seconds, by mode, back end and case
LOGIT_TOLERANCE = 0.2  # against attend in fp32: far above rounding, and below a wrong answer


def warm_median(entrant: Entrant, calls: int) -> float:
    """The last call is number 0."""
    return statistics.median(entrant.time_calls(range(calls, -1, -1))[1:])


def fastest(timings: Timings, mode: str = "", case: str = "") -> tuple[float, str] | None:
    """The least seconds of a mode among the cases that start with `case`, and the setting that gave them."""
    found = [
        (seconds, backend + name.removeprefix(case))
        for (own_mode, backend, name), seconds in timings.items()
        if mode in ("", own_mode) and name.startswith(case)
    ]
    return min(found, default=None)


def attention(setup: Setup, pytorch: PyTorch) -> bool:
    report, launches = Report("Attention in bf16, TFLOP/s"), setup.sizes.launches
    theirs = pytorch.seconds("attention", "bf16")
    with ExitStack() as stack:
        workers = {}
        for shape in setup.sizes.attention:
            job = {"repeats": shape.batch, "copies": shape.copies, "launches": launches}
            workers[shape] = attend_side.attention(stack, setup, "bf16", shape, shape.sequence(), **job)
        for worker in workers.values():
            with suppress(Exception):  # it fails again below
                worker.ask({"calls": []})  # all have started before any is timed
        for shape, worker in workers.items():
            seconds = {backend: s for (_, backend, case), s in theirs.items() if case == str(shape)}
            with report.checking(str(shape)):
                seconds = {"attend": warm_median(worker.entrant(), ROUNDS) / launches} | seconds
            row = {name: f"{shape.operations / s / 1e12:.0f}" for name, s in seconds.items()}
            if {"attend", "cuDNN"} <= seconds.keys():
                row["share of cuDNN"] = f"{seconds['cuDNN'] / seconds['attend']:.0%}"
            report.rows.append({"shape": str(shape)} | row)
    return report.print(pytorch.gaps("attention"))


def start_classifying(stack: ExitStack, setup: Setup, precision: str, way: str, texts: Any) -> Entrant:
    if way == "pipe":
        return command_entrant(attend_side.classify_command(stack, setup, precision), texts, "attend")
    return attend_side.classifier(stack, setup, precision).entrant(texts)


def inference(setup: Setup, pytorch: PyTorch) -> bool:
    report = Report("Inference on IMDB's lengths, thousands of real tokens/s")
    rounds = [as_texts(reviews(max(setup.sizes.texts.values()), seed)) for seed in range(ROUNDS + 1)]
    reference = None
    for precision in setup.precisions:
        count, theirs = setup.sizes.texts[precision], pytorch.seconds("inference", precision)
        thousands = sum(map(len, reviews(count))) / 1e3
        in_order, best = fastest(theirs, case="in order"), fastest(theirs)
        for way in ["library", "pipe"] if precision == "bf16" else ["library"]:
            with report.checking(f"{precision}, {way}"), ExitStack() as stack:
                texts = [texts[:count] for texts in rounds]
                entrant = start_classifying(stack, setup, precision, way, texts.__getitem__)
                seconds = warm_median(entrant, ROUNDS)
                row = {"precision": precision, "engine": f"attend from text, {way}"}
                row["in order"] = f"{thousands / seconds:,.0f}"
                for column, peer in (("ratio to in order", in_order), ("ratio to best", best)):
                    if peer:
                        row[column] = f"{peer[0] / seconds:.2f}"
                report.rows.append(row)
                logits = np.ravel(entrant.last_output())[: 2 * min(setup.sizes.texts.values())]
                reference = logits if reference is None else reference
                if not (error := relative_error(logits, reference)) < LOGIT_TOLERANCE:
                    raise ArithmeticError(f"its logits are {error:.1e} from those of the first row")
        for mode in sorted({mode for mode, _, _ in theirs}, reverse=True):
            row = {"precision": precision, "engine": f"PyTorch from ids, {mode}"}
            for case in ("in order", "sorted"):
                if peer := fastest(theirs, mode, case):
                    row[case] = f"{thousands / peer[0]:,.0f} ({peer[1]})"
            report.rows.append(row)
    return report.print(pytorch.gaps("inference")) & single(setup, pytorch)


def compared(ours: float | None, theirs: Timings, case: str, show: Callable[[float], str]) -> dict[str, str]:
    row = {"attend": show(ours) if ours else ""}
    for mode in ("eager", "compiled"):
        if peer := fastest(theirs, mode, case):
            row[f"PyTorch {mode}"] = f"{show(peer[0])} ({peer[1]})"
    if ours and (best := fastest(theirs, case=case)):
        row["ratio to best"] = f"{best[0] / ours:.2f}"
    return row


def single(setup: Setup, pytorch: PyTorch) -> bool:
    report, calls = Report("One text at a time in bf16, microseconds"), setup.sizes.launches
    theirs = pytorch.seconds("single", "bf16")
    with ExitStack() as stack:
        worker = attend_side.classifier(stack, setup, "bf16")
        for length in SINGLE_LENGTHS:
            name, ours = f"{length} tokens", None
            with report.checking(name):
                texts = [[text] for text in as_texts(token_ids([length] * (ROUNDS * calls + 1)))]
                ours = warm_median(worker.entrant(texts.__getitem__), ROUNDS * calls)
            report.rows.append({"text": name} | compared(ours, theirs, name, lambda s: f"{s * 1e6:,.0f}"))
    return report.print(pytorch.gaps("single"))


def training_seconds(setup: Setup, precision: str, rows: list[Any]) -> float:
    """Of a step of the mean size, at the median speed."""
    with ExitStack() as stack:
        process, _ = attend_side.train(stack, setup, precision, rows)
        lines, messages = process.communicate()
    if process.returncode:
        raise RuntimeError(f"the status is {process.returncode}: {messages.decode()}")
    steps = [json.loads(line) for line in lines.splitlines()]
    if sum(step["tokens"] for step in steps) != sum(map(len, rows)):
        raise ArithmeticError("it counts other tokens than PyTorch is given")
    steps = steps[WARM_STEPS:]
    for_each_token = statistics.median(step["seconds"] / step["tokens"] for step in steps)
    return for_each_token * statistics.mean(step["tokens"] for step in steps)


def training(setup: Setup, pytorch: PyTorch) -> bool:
    size = setup.sizes.batch
    report = Report(f"Training on IMDB's lengths in batches of {size}, milliseconds a step")
    for precision, steps in setup.sizes.steps.items():
        rows, ours = reviews(size * (WARM_STEPS + steps)), None
        theirs = {
            (mode, f"{backend}, {case}", ""): seconds
            for (mode, backend, case), seconds in pytorch.seconds("training", precision).items()
        }
        with report.checking(precision):
            ours = training_seconds(setup, precision, rows)
        tokens = sum(map(len, rows[size * WARM_STEPS :])) / steps
        row = {"precision": precision, "real tokens a step": f"{tokens:,.0f}"}
        report.rows.append(row | compared(ours, theirs, "", lambda s: f"{s * 1e3:.2f}"))
    return report.print(pytorch.gaps("training"))
