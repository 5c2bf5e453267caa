"""attend from process start to its first answer, against peers that start with their imports done.

Every load is in a fresh process, with the files in the page cache, and each peer has what it can keep from
an earlier start: OpenVINO its compiled model, ONNX Runtime its optimized graph and packed weights.
"""

import json
import multiprocessing
import re
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
import transformers
from contest import Entrant, Table, note
from corpus import IMDB
from encoder_contest import TOLERANCES
from encoder_peers import (
    Batch,
    Checkpoint,
    Classify,
    LogitsOnly,
    load_torch,
    onnx_classify,
    onnx_session_options,
    openvino_classify,
    openvino_settings,
    torch_classify,
)
from options import PRECISIONS, Options, model_folder
from ours import command as our_command

TEXT = "A patient, funny film that trusts its audience."
MEMORY_SECONDS = 5  # for each round
# Transformers imports these at the first load, which would count against it.
IMPORTS = [
    "startup_suite",
    "transformers.models.bert.modeling_bert",
    "transformers.models.distilbert.modeling_distilbert",
]


def load_openvino(path: Path, precision: str, threads: int) -> Classify:
    settings = openvino_settings(precision, threads) | {"CACHE_DIR": str(path.parent / "compiled")}
    return openvino_classify(openvino.Core().compile_model(path, "CPU", settings))


def load_onnx(path: Path, threads: int) -> Classify:
    settings = onnx_session_options(threads)
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnx_classify(path, settings)


def load_transformers(folder: Path, precision: str) -> Classify:
    return torch_classify(LogitsOnly(load_torch(folder, precision)))


def optimized_onnx(checkpoint: Checkpoint, precision: str, form: str) -> Path:
    """With the weights beside the graph and already packed, so that they are mapped and not parsed."""
    source = checkpoint.onnx_in(precision)

    def convert(target: Path) -> None:
        settings = onnx_session_options(checkpoint.options.threads)
        settings.optimized_model_filepath = str(target / "model.onnx")
        settings.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights"
        )
        settings.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
        onnx_classify(source / f"{form}.onnx", settings)

    return checkpoint.options.converted(checkpoint.folder, f"{source.name}-{form}", convert) / "model.onnx"


def loaders(checkpoint: Checkpoint, precision: str) -> list[tuple[str, str, Callable[[], Classify]]]:
    wants, threads = checkpoint.options.wants_peer, checkpoint.options.threads
    found: list[tuple[str, str, Callable[[], Classify]]] = []
    if checkpoint.wants_openvino(precision):
        found.append(
            (
                "OpenVINO",
                "cached",
                partial(load_openvino, checkpoint.openvino_in(precision), precision, threads),
            )
        )
    if wants("ONNX Runtime") and precision != "bf16":
        for form in ("plain", "fused"):
            found.append(
                (
                    "ONNX Runtime",
                    form,
                    partial(load_onnx, optimized_onnx(checkpoint, precision, form), threads),
                )
            )
    if wants("PyTorch") and precision != "int8":
        found.append(("PyTorch", "", partial(load_transformers, checkpoint.folder, precision)))
    return found


def start_peer(load: Callable[[], Classify], batch: Batch, count_answer: bool) -> tuple[float, Any]:
    start = time.perf_counter()
    classify = load()
    loaded = time.perf_counter()
    logits = classify([batch])[0]
    return (time.perf_counter() if count_answer else loaded) - start, logits


def in_fresh_process(function: Callable[[], tuple[float, Any]]) -> tuple[float, Any]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["compare", *IMPORTS])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function).result()


def start_attend(command: list[str]) -> tuple[float, Any]:
    start = time.perf_counter()
    with subprocess.Popen([*command, TEXT], stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = process.stdout.readline()
        return time.perf_counter() - start, json.loads(answer)["logits"]


def starting_entrant(engine: str, setting: str, start: Callable[[], tuple[float, Any]]) -> Entrant:
    logits = [start()[1]]  # fills the caches

    def time_calls(numbers: range) -> list[float]:
        seconds, logits[:] = map(list, zip(*(start() for _ in numbers), strict=True))
        return seconds

    return Entrant(engine, setting, time_calls, lambda: logits[-1])


def peak_megabytes(command: list[str], source: Path, seconds: float) -> float:
    """Read from /proc, because a child's rusage starts from the memory of its parent."""
    peak = 0
    with subprocess.Popen([*command, "--input", str(source)], stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and process.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{command} ended with the status {process.returncode}")
        process.terminate()
    return peak * 1024 / 1e6


def run(options: Options) -> bool:
    checkpoint = Checkpoint(options, model_folder(options.model))
    ids = np.array([transformers.AutoTokenizer.from_pretrained(checkpoint.folder)(TEXT)["input_ids"]])
    batch = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    outputs_agree = True
    for precision in options.timed_precisions:
        title = f"Start to first answer, {options.model}, {precision}"
        table = Table(title, options.threads, options.rounds, *TOLERANCES[PRECISIONS[precision]])
        command = our_command(options, "classify", checkpoint.folder, precision)
        for name, count_answer in (("peers only load", False), ("peers answer too", True)):
            if options.wants_workload(name):
                entrants = [starting_entrant("attend", "", partial(start_attend, command))]
                for engine, setting, load in loaders(checkpoint, options.peers_precision(precision)):
                    start = partial(in_fresh_process, partial(start_peer, load, batch, count_answer))
                    entrants.append(starting_entrant(engine, setting, start))
                table.add(name, entrants)
        outputs_agree &= table.print()
        options.keep("startup", precision, table.results.values())

        if options.data is None:
            note("skipped: peak memory needs --data")
        elif options.wants_workload("memory"):
            seconds = MEMORY_SECONDS * options.rounds or 1
            peak = peak_megabytes(command, options.data / IMDB, seconds)
            print(
                f"\nPeak memory of attend in {precision}, in {seconds} s on {IMDB}: {peak:.0f} MB", flush=True
            )
    return outputs_agree
