"""DistilBERT in plain PyTorch.

It computes what Transformers' does, with less overhead: one product for Q, K and V, and a ready-made mask.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from workloads import Setup

TYPES = {"fp64": torch.float64, "fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ALIGNMENT = 16  # of a batch's length: the fused kernels want it, and cuDNN plans each shape anew


def with_joined_qkv(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    joined = dict(tensors)
    for name in tensors:
        if "q_lin" in name:
            parts = [joined.pop(name.replace("q_lin", f"{part}_lin")) for part in "qkv"]
            joined[name.replace("q_lin", "qkv")] = torch.cat(parts)
    return joined


def padded(rows: list[Any], precision: str, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids [batch, length], and an additive mask [batch, 1, 1, length]."""
    length = -(-max(map(len, rows)) // ALIGNMENT) * ALIGNMENT
    ids = torch.from_numpy(np.stack([np.pad(row, (0, length - len(row))) for row in rows]))
    mask = torch.where(ids == 0, -1e4, 0.0).view(len(rows), 1, 1, length)
    return ids.to(device), mask.to(device, TYPES[precision])


class Model:
    def __init__(self, setup: Setup, precision: str, trained: bool = False, dropout: bool = False) -> None:
        stored = with_joined_qkv(load_file(setup.model / "model.safetensors"))
        self.weights = {
            name: torch.nn.Parameter(values.to(setup.device, TYPES[precision]), trained)
            for name, values in stored.items()
        }
        self.heads, self.layers, self.dropout = setup.sizes.heads, setup.sizes.layers, dropout

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, self.weights[name + ".weight"], self.weights[name + ".bias"])

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight = self.weights[name + ".weight"]
        return F.layer_norm(x, weight.shape, weight, self.weights[name + ".bias"], 1e-12)

    def logits(self, ids: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        x = F.embedding(ids, self.weights["distilbert.embeddings.word_embeddings.weight"])
        positions = torch.arange(ids.shape[1], device=ids.device)
        x = x + F.embedding(positions, self.weights["distilbert.embeddings.position_embeddings.weight"])
        x = F.dropout(self.norm("distilbert.embeddings.LayerNorm", x), 0.1, self.dropout)
        for number in range(self.layers):
            layer = f"distilbert.transformer.layer.{number}."
            qkv = self.linear(layer + "attention.qkv", x).unflatten(2, (3, self.heads, -1))
            q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))
            y = F.scaled_dot_product_attention(q, k, v, mask, 0.1 if self.dropout else 0.0)
            y = self.linear(layer + "attention.out_lin", y.transpose(1, 2).flatten(2))
            x = self.norm(layer + "sa_layer_norm", x + y)
            y = self.linear(layer + "ffn.lin2", F.gelu(self.linear(layer + "ffn.lin1", x)))
            x = self.norm(layer + "output_layer_norm", x + F.dropout(y, 0.1, self.dropout))
        x = F.relu(self.linear("pre_classifier", x[:, 0]))
        return self.linear("classifier", F.dropout(x, 0.2, self.dropout))

    def loss(self, ids: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Summed over the batch. A bf16 mask turns on autocast."""
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=mask.dtype == torch.bfloat16):
            return F.cross_entropy(self.logits(ids, mask), labels, reduction="sum")
