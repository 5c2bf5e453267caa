"""Embeddings, by a model that pools by the mean and normalizes. The peers do both in their graphs."""

import json
from typing import Any

import torch
import transformers
from corpus import STSB
from encoder_contest import compare, workloads
from encoder_peers import TORCH_TYPES, Checkpoint, Head
from options import Options, model_folder

TOLERANCES = {"fp32": (2e-4, "largest"), "bf16": (0.02, "largest"), "int8": (0.02, "mean")}  # of a value


def normalized_mean(states: torch.Tensor, mask: torch.Tensor) -> Any:
    return torch.nn.functional.normalize((states * mask[:, :, None].to(states.dtype)).sum(1))


class MeanPooled(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return normalized_mean(
            self.model(input_ids=input_ids, attention_mask=attention_mask)[0], attention_mask
        )


class Embedder(Checkpoint):
    job = "embed"

    def encode(self, texts: list[str], max_length: int | None = None) -> list[list[int]]:
        settings = json.loads((self.folder / "sentence_bert_config.json").read_text())
        return super().encode(texts, max_length or settings.get("max_seq_length"))

    def module(self, precision: str = "fp32", attention: str = "sdpa") -> Any:
        model: Any = transformers.AutoModel.from_pretrained(
            self.folder, dtype=TORCH_TYPES[precision], attn_implementation=attention
        )
        model.pooler = None  # nothing reads it
        return MeanPooled(model).eval()

    def head(self) -> Head:
        return normalized_mean


def run(options: Options) -> bool:
    checkpoint = Embedder(options, model_folder(options.embedder))
    chosen = workloads(checkpoint, "1x16,1x256", ("256 STS sentences", STSB, 256))
    return compare("embedding", checkpoint, chosen, TOLERANCES)
