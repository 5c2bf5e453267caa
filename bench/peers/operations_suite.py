"""RopeAttention and the small operations, in fp32."""

import runpy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from contest import Entrant, Table, note, python_entrant
from options import Options
from ours import operation_entrant
from torch.nn import functional
from transformers.models.llama import modeling_llama as llama

LAYER = {"hidden_size": 576, "num_heads": 9, "kv_heads": 3}
Shapes = dict[str, tuple[int, ...]]
OPERATIONS: dict[str, tuple[Shapes, Callable[..., Any]]] = {
    "rotate_half": ({"x": (1, 9, 512, 64)}, llama.rotate_half),
    "apply_rotary_pos_emb": (
        {"q": (1, 9, 512, 64), "k": (1, 3, 512, 64), "cos": (1, 512, 64), "sin": (1, 512, 64)},
        llama.apply_rotary_pos_emb,
    ),
    "repeat_kv": ({"x": (1, 3, 512, 64)}, lambda x: llama.repeat_kv(x, 3)),
    "embedding": (
        {"table": (30522, 768), "ids": (8, 128)},
        lambda table, ids: functional.embedding(ids, table),
    ),
    "matmul": ({"a": (8, 12, 128, 64), "b": (8, 12, 64, 128)}, torch.matmul),
    "softmax": ({"x": (8, 12, 128, 128)}, lambda x: x.softmax(-1)),
    "linear": ({"x": (512, 768), "weight": (768, 768), "bias": (768,)}, functional.linear),
    "layer_norm": (
        {"x": (512, 768), "weight": (768,), "bias": (768,)},
        lambda x, weight, bias: functional.layer_norm(x, (768,), weight, bias),
    ),
    "gelu": ({"x": (512, 3072)}, functional.gelu),
}


def torch_entrant(function: Callable[[], Any]) -> Entrant:
    def flatten(result: Any) -> torch.Tensor:
        return torch.cat([x.flatten() for x in (result if isinstance(result, tuple) else [result])])

    return python_entrant("PyTorch", "", lambda _: function(), finish=flatten)


def rope_attention(options: Options) -> Table:
    table = Table("RopeAttention (576, 9/3), causal", options.threads, options.rounds, tolerance=2e-5)
    if options.reference is None:
        note("skipped: RopeAttention needs --reference")
        return table
    module = runpy.run_path(str(options.reference))["RopeAttention"](SimpleNamespace(**LAYER)).eval()
    for tokens in (128, 512, 2048):
        if options.wants_workload(name := f"RopeAttention, {tokens:,} tokens"):
            x = torch.randn(1, tokens, LAYER["hidden_size"])
            mask = torch.full((tokens, tokens), -torch.inf).triu(1)
            with ExitStack() as stack:
                entrants = [
                    operation_entrant(
                        stack, options, "rope_attention", module.state_dict() | {"x": x}, **LAYER
                    )
                ]
                if options.wants_peer("PyTorch"):
                    entrants.append(torch_entrant(partial(module, x, mask)))
                table.add(name, entrants)
    return table


def small_operations(options: Options) -> Table:
    tolerance = 1e-3  # linear's results reach 100
    table = Table("Small operations, each making its result", options.threads, options.rounds, tolerance)
    for job, (shapes, function) in OPERATIONS.items():
        if options.wants_workload(name := f"{job} {list(next(iter(shapes.values())))}"):
            inputs = {key: torch.randn(shape) for key, shape in shapes.items()}
            if "ids" in inputs:  # the worker reads only floats
                inputs["ids"] = torch.randint(len(inputs["table"]), shapes["ids"]).float()
            arguments = [x.long() if key == "ids" else x for key, x in inputs.items()]
            with ExitStack() as stack:
                entrants = [operation_entrant(stack, options, job, inputs)]
                if options.wants_peer("PyTorch"):
                    entrants.append(torch_entrant(partial(function, *arguments)))
                table.add(name, entrants)
    return table


def run(options: Options) -> bool:
    if "fp32" not in options.precisions:
        return True
    torch.manual_seed(0)
    right = True
    with torch.inference_mode():
        for kind, part in (("RopeAttention", rope_attention), ("small", small_operations)):
            table = part(options)
            options.keep("operations", kind, table.results.values())
            right &= table.print()
    return right
