"""Fused attention alone, on the shapes of common models and on odd ones."""

import json
from contextlib import ExitStack
from typing import NamedTuple

import torch
from attention_peers import Problem, onnx_entrants, openvino_entrants, torch_entrant
from contest import Entrant, Table, compete, wait_until_idle
from encoder_peers import TORCH_TYPES
from machine import output_of
from options import Options
from ours import operation_entrant

TOLERANCES = {"fp32": 2e-5, "bf16": 5e-2}


class Shape(NamedTuple):
    name: str
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    causal: bool = False

    @property
    def operations(self) -> int:
        """A multiply and an add in each of two products, for every pair of a query and a key that it sees."""
        pairs = self.queries * (self.queries + 1) // 2 if self.causal else self.queries * self.keys
        return 4 * self.batch * self.heads * pairs * self.size

    def __str__(self) -> str:
        sizes = f"{self.batch}, {self.heads}/{self.kv_heads}, {self.queries}, {self.keys}, {self.size}"
        return f"{self.name}{', causal' * self.causal}: {sizes}"


SHAPES = [
    Shape("short encoder", 8, 12, 12, 128, 128, 64),
    Shape("long encoder", 8, 12, 12, 512, 512, 64),
    Shape("small decoder", 1, 9, 3, 2048, 2048, 64, causal=True),
    Shape("large decoder", 1, 32, 8, 2048, 2048, 128, causal=True),
    Shape("decode step", 1, 32, 8, 1, 4096, 128),
    Shape("odd, small heads", 13, 12, 12, 37, 37, 32),
    Shape("odd, image patches", 3, 16, 16, 197, 197, 80),
    Shape("odd, cross", 2, 5, 5, 77, 1500, 40),
    Shape("odd, prompt", 2, 14, 2, 333, 333, 96, causal=True),
    Shape("odd, one KV head", 1, 8, 1, 1001, 1001, 256, causal=True),
    Shape("odd, decode batch", 5, 9, 3, 1, 777, 64),
]
# K and V of the decode steps above fit in a large cache. These do not, as in a model with many layers.
FROM_MEMORY = [Shape("decode from memory", 8, 32, 8, 1, 8192, 128)]


def random_problem(shape: Shape, precision: str) -> Problem:
    torch.manual_seed(0)
    q = torch.randn(shape.batch, shape.heads, shape.queries, shape.size)
    k, v = torch.randn(2, shape.batch, shape.kv_heads, shape.keys, shape.size)
    dtype = TORCH_TYPES[precision]
    return Problem(q.to(dtype), k.to(dtype, copy=True), v.to(dtype, copy=True), shape.causal)


def peers(options: Options, problem: Problem, precision: str) -> list[Entrant]:
    entrants = [torch_entrant(problem)] if options.wants_peer("PyTorch") else []
    if options.wants_peer("ONNX Runtime"):
        entrants += onnx_entrants(problem, options.threads)
    if options.wants_peer("OpenVINO"):
        entrants += openvino_entrants(problem, precision, options.threads)
    return entrants


def bandwidth_cell(stack: ExitStack, options: Options, problem: Problem, attention: Entrant) -> str:
    """K and V read once, beside a loop that only reads as many bytes on the same threads."""
    size = problem.k.nbytes + problem.v.nbytes
    reading = operation_entrant(stack, options, "read", {}, bytes=size)
    compete([[reading]], options.rounds)
    ours, limit = size / attention.median / 1e9, size / reading.median / 1e9
    return f"{ours:.1f} of {limit:.1f} ({ours / limit:.0%})"


def multiply_peak(options: Options, precision: str) -> float:
    """Operations a second. It moves with the clock, so it is measured beside each shape."""
    wait_until_idle()
    flags = [
        f"filter=multiply_peak/{precision}",
        "format=json",
        "min_time=0.05",
        f"repetitions={options.rounds or 1}",
    ]
    report = output_of(options.build / "bin" / "bench_peak", *(f"--benchmark_{flag}" for flag in flags))
    return max(run["op/s"] for run in json.loads(report)["benchmarks"])


def compare(options: Options, name: str, shapes: list[Shape], precision: str) -> bool:
    title = f"{name} (batch, heads/KV heads, queries, keys, size), {precision}"
    table = Table(title, options.threads, options.rounds, TOLERANCES[precision])
    for shape in (shape for shape in shapes if options.wants_workload(str(shape))):
        with ExitStack() as stack:
            problem = random_problem(shape, precision)
            inputs = {"q": problem.q, "k": problem.k, "v": problem.v}
            ours = operation_entrant(stack, options, f"attention {precision}", inputs, causal=shape.causal)
            row = table.add(str(shape), [ours, *peers(options, problem, precision)])
            share = shape.operations / ours.median / multiply_peak(options, precision)
            row["share of the multiply peak"] = f"{share:.0%}"
            if str(shape) in table.results:
                table.results[str(shape)].peak_share = round(share, 2)
            if shape.queries == 1:
                row["GB/s, of a plain read"] = bandwidth_cell(stack, options, problem, ours)
    if shapes is SHAPES:
        options.keep("attention", precision, table.results.values())
    return table.print()


def run(options: Options) -> bool:
    tables = [("Attention", SHAPES), ("Bandwidth", FROM_MEMORY)]
    precisions = [precision for precision in options.timed_precisions if precision in TOLERANCES]
    agreed = [compare(options, *table, precision) for precision in precisions for table in tables]
    return all(agreed)
