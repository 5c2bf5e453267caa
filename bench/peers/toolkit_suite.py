"""RopeAttention, the small operations and greedy generation, all in fp32."""

import runpy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from contest import Entrant, Table, note, python_entrant
from generation_peers import llama_cpp_entrant, transformers_entrant
from options import Options, model_folder
from ours import model_worker, operation_entrant
from tokenizers import Tokenizer
from torch.nn import functional
from transformers.models.llama import modeling_llama as llama

LAYER = {"hidden_size": 576, "num_heads": 9, "kv_heads": 3}
PROMPT = "Here is a long story. Once upon a time, in a lighthouse at the edge of the sea, there lived"
NEW_TOKENS = 64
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


def torch_entrant(engine: str, function: Callable[[], Any]) -> Entrant:
    def flatten(result: Any) -> torch.Tensor:
        return torch.cat([x.flatten() for x in (result if isinstance(result, tuple) else [result])])

    return python_entrant(engine, "", lambda _: function(), finish=flatten)


def rope_attention(options: Options) -> Table:
    table = Table("RopeAttention (576, 9/3), causal", options.threads, options.rounds, tolerance=2e-5)
    if options.reference is None:
        note("skipped: RopeAttention needs --reference")
        return table
    module = runpy.run_path(str(options.reference))["RopeAttention"](SimpleNamespace(**LAYER)).eval()
    for tokens in (128, 512, 2048):
        if options.wants_workload(name := f"RopeAttention, {tokens} tokens"):
            x = torch.randn(1, tokens, LAYER["hidden_size"])
            mask = torch.full((tokens, tokens), -torch.inf).triu(1)
            with ExitStack() as stack:
                entrants = [
                    operation_entrant(
                        stack, options, "rope_attention", module.state_dict() | {"x": x}, **LAYER
                    )
                ]
                if options.wants_peer("reference"):
                    entrants.append(torch_entrant("reference", partial(module, x, mask)))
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
                    entrants.append(torch_entrant("PyTorch", partial(function, *arguments)))
                table.add(name, entrants)
    return table


def generation(options: Options) -> Table:
    table = Table(f"Greedy generation, {options.decoder}", options.threads, options.rounds, tolerance=0)
    if not options.wants_workload(name := f"generation of {NEW_TOKENS} tokens"):
        return table
    folder = model_folder(options.decoder)
    with ExitStack() as stack:
        worker = model_worker(stack, options, "generate", folder, max_tokens=NEW_TOKENS)
        entrants = [worker.entrant(lambda number: [PROMPT])]
        if options.wants_peer("Transformers"):
            prompt_ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids
            entrants.append(transformers_entrant(folder, prompt_ids, NEW_TOKENS))
        if options.llama_cpp and options.wants_peer("llama.cpp"):
            entrants.append(llama_cpp_entrant(options, options.llama_cpp, folder, PROMPT, NEW_TOKENS))
        row = table.add(name, entrants)
        row |= {f"ratio to {peer.engine}": f"{peer.median / entrants[0].median:.2f}" for peer in entrants[1:]}
    return table


def run(options: Options) -> bool:
    if "fp32" not in options.precisions:
        return True
    torch.manual_seed(0)
    with torch.inference_mode():
        outputs_agree = [part(options).print() for part in (rope_attention, small_operations, generation)]
    return all(outputs_agree)
