"""Other engines' fused attention. Each gets its inputs ready in its own layout and reuses its output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
import openvino
import torch
from contest import Entrant, python_entrant
from encoder_peers import onnx_session_options, openvino_settings
from onnxruntime.capi import onnxruntime_pybind11_state as onnx_errors

ONNX_TYPES = {
    torch.float32: onnx.TensorProto.FLOAT,
    torch.bfloat16: onnx.TensorProto.BFLOAT16,
    torch.int32: onnx.TensorProto.INT32,
}


@dataclass
class Problem:
    q: torch.Tensor  # [batch, heads, queries, size]
    k: torch.Tensor  # [batch, kv_heads, keys, size]
    v: torch.Tensor
    causal: bool  # only where there are as many queries as keys

    @property
    def group(self) -> int:
        return self.q.shape[1] // self.k.shape[1]

    def repeated(self, x: torch.Tensor) -> torch.Tensor:
        return x.repeat_interleave(self.group, dim=1)


def torch_entrant(p: Problem) -> Entrant:
    attend = torch.nn.functional.scaled_dot_product_attention
    return python_entrant(
        "PyTorch",
        "",
        lambda _: attend(p.q, p.k, p.v, is_causal=p.causal, enable_gqa=p.group > 1),
        finish=torch.Tensor.float,
    )


def merge_heads(x: torch.Tensor) -> torch.Tensor:
    """[batch, length, heads x size]"""
    return x.transpose(1, 2).flatten(2).contiguous()


def onnx_entrant(
    p: Problem, threads: int, op: str, inputs: dict[str, torch.Tensor], in_place: list[str], **attributes: Any
) -> Iterator[Entrant]:
    """One operator, if it has a kernel for the type. `in_place` are the inputs that it also gives back."""
    result = torch.empty_like(inputs["q"])
    outputs = {"out": result} | {f"new_{name}": inputs[name] for name in in_place}

    def described(tensors: dict[str, torch.Tensor]) -> list[Any]:
        describe = onnx.helper.make_tensor_value_info
        return [describe(name, ONNX_TYPES[x.dtype], list(x.shape)) for name, x in tensors.items()]

    domain = "" if op == "Attention" else "com.microsoft"
    node = onnx.helper.make_node(op, list(inputs), list(outputs), domain=domain, **attributes)
    graph = onnx.helper.make_graph([node], op, described(inputs), described(outputs))
    opsets = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    try:
        session = onnxruntime.InferenceSession(model, onnx_session_options(threads), ["CPUExecutionProvider"])
    except onnx_errors.NotImplemented:
        return
    binding = session.io_binding()
    for bind, tensors in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, x in tensors.items():
            bind(name, "cpu", 0, ONNX_TYPES[x.dtype], list(x.shape), x.data_ptr())

    def output(_: None) -> torch.Tensor:
        merged = inputs["q"].dim() == 3  # naming `inputs` here also keeps the bound memory alive
        return (torch.unflatten(result, 2, (p.q.shape[1], -1)).transpose(1, 2) if merged else result).float()

    yield python_entrant("ONNX Runtime", op, lambda _: session.run_with_iobinding(binding), finish=output)


def onnx_entrants(p: Problem, threads: int) -> Iterator[Entrant]:
    batch, heads, queries, _ = p.q.shape
    _, kv_heads, keys, _ = p.k.shape
    yield from onnx_entrant(
        p, threads, "Attention", {"q": p.q, "k": p.k, "v": p.v}, [], is_causal=int(p.causal)
    )

    inputs = {"q": merge_heads(p.q), "k": p.repeated(p.k), "v": p.repeated(p.v)}
    yield from onnx_entrant(
        p, threads, "MultiHeadAttention", inputs, [], num_heads=heads, unidirectional=int(p.causal)
    )

    if (p.causal or queries == 1) and p.q.shape[3] % 8 == 0:  # always causal, over a cache that it extends
        inputs = {
            "q": merge_heads(p.q),
            "k": merge_heads(p.k[:, :, -queries:]),
            "v": merge_heads(p.v[:, :, -queries:]),
            "k_cache": p.k.clone(),
            "v_cache": p.v.clone(),
            "last_positions": torch.full((batch,), keys - 1, dtype=torch.int32),
            "length": torch.tensor([keys], dtype=torch.int32),
        }
        caches = ["k_cache", "v_cache"]
        yield from onnx_entrant(
            p, threads, "GroupQueryAttention", inputs, caches, num_heads=heads, kv_num_heads=kv_heads
        )


def openvino_entrant(
    setting: str, inputs: list[torch.Tensor], causal: bool, precision: str, threads: int
) -> Entrant:
    element = {"fp32": openvino.Type.f32, "bf16": openvino.Type.bf16}[precision]
    parameters = [openvino.opset13.parameter(list(x.shape), element) for x in inputs]
    node = openvino.opset13.scaled_dot_product_attention(*parameters, causal=causal)
    settings = openvino_settings(precision, threads)
    request = (
        openvino.Core()
        .compile_model(openvino.Model([node], parameters), "CPU", settings)
        .create_infer_request()
    )
    for index, x in enumerate(inputs):
        request.get_input_tensor(index).data.view(np.uint8)[:] = x.view(torch.uint8).numpy()

    def output(_: Any) -> torch.Tensor:
        return torch.from_numpy(request.get_output_tensor().data).view(inputs[0].dtype).float()

    return python_entrant("OpenVINO", setting, lambda _: request.infer(share_outputs=True), finish=output)


def openvino_entrants(p: Problem, precision: str, threads: int) -> Iterator[Entrant]:
    """Its operation has no groups of heads, so they are spelled in each way that it can run."""
    repeated = [p.q, p.repeated(p.k), p.repeated(p.v)]
    yield openvino_entrant("repeated K, V" if p.group > 1 else "", repeated, p.causal, precision, threads)
    if p.group > 1:
        by_group = [x.reshape(p.k.shape[0] * p.k.shape[1], -1, *x.shape[2:]) for x in (p.q, p.k, p.v)]
        yield openvino_entrant("broadcast K, V", by_group, p.causal, precision, threads)
    if p.group > 1 and not p.causal:
        stacked = [p.q.reshape(*p.k.shape[:2], -1, p.q.shape[3]), p.k, p.v]
        yield openvino_entrant("a group as queries", stacked, False, precision, threads)
