"""Compares recipes for int8 in PyTorch, on a real DistilBERT classifier with two labels.

Usage: simulate_int8.py MODEL TABLE...   (CSV files with a text column)
Only texts near the boundary can change their label, so it prints the error in their logits' difference.
"""

import csv
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers

HARDEST = 90
SEEDS = 3  # of a rotation's signs


@dataclass
class Recipe:
    name: str
    bits: int = 8
    asymmetric: bool = False  # the activations
    fold_norm: bool = False  # moves a LayerNorm's gain and bias into the next weights
    group: int = 0  # channels for each scale; 0 for a whole row
    rotation: int = 0  # channels in a block
    balance: bool = False  # moves the square root of each weight column's norm into the activations


RECIPES = [
    Recipe("a scale for each token and each output", asymmetric=True),
    Recipe("the same, with the norms folded into the weights", asymmetric=True, fold_norm=True),
    Recipe("a scale for each 128 channels", group=128),
    Recipe("rotated in blocks of 256", rotation=256),
    Recipe("a scale for each 128 channels", bits=7, group=128),
    Recipe("rotated in blocks of 16", bits=7, rotation=16),
    Recipe("rotated in blocks of 256", bits=7, rotation=256),
    Recipe("the same, with the weights' columns balanced", bits=7, rotation=256, balance=True),
]


def rotated(x: torch.Tensor, block: int, seed: int) -> torch.Tensor:
    matrix = torch.diag(torch.randn(block, generator=torch.Generator().manual_seed(seed)).sign())
    hadamard = torch.ones(1, 1)
    while len(hadamard) < block:
        hadamard = torch.kron(hadamard, torch.tensor([[1.0, 1.0], [1.0, -1.0]])) / 2**0.5
    return (x.reshape(-1, block) @ (matrix @ hadamard)).view(x.shape)


def rounded(x: torch.Tensor, recipe: Recipe, asymmetric: bool) -> torch.Tensor:
    rows = x.reshape(-1, recipe.group or x.shape[-1])
    low = rows.amin(1, True) if asymmetric else 0
    step = (rows - low).abs().amax(1, True) / (2 ** (recipe.bits - (not asymmetric)) - 1)
    return (((rows - low) / step).round() * step + low).view(x.shape)


def linear(layer: Any, norm: Any, recipe: Recipe, seed: int, x: torch.Tensor) -> Any:
    weight, bias = layer.weight, layer.bias
    if recipe.fold_norm and norm is not None:
        x, weight, bias = (x - norm.bias) / norm.weight, weight * norm.weight, bias + weight @ norm.bias
    if recipe.balance:
        factors = weight.norm(dim=0).sqrt()
        x, weight = x * factors, weight / factors
    if recipe.rotation:
        x, weight = rotated(x, recipe.rotation, seed), rotated(weight, recipe.rotation, seed)
    return rounded(x, recipe, recipe.asymmetric) @ rounded(weight, recipe, False).T + bias


def apply(model: Any, recipe: Recipe, seed: int) -> None:
    before = model.distilbert.embeddings.LayerNorm
    for block in model.distilbert.transformer.layer:
        attention = block.attention
        layers = [(layer, before) for layer in (attention.q_lin, attention.k_lin, attention.v_lin)]
        layers += [(attention.out_lin, None), (block.ffn.lin1, block.sa_layer_norm), (block.ffn.lin2, None)]
        for layer, norm in layers:
            layer.forward = partial(linear, layer, norm, recipe, seed)
        before = block.output_layer_norm


def main(folder: str, tables: list[str]) -> None:
    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    texts: list[str] = []
    for table in tables:
        with open(table, encoding="utf-8", newline="") as file:
            texts += [row["text"] for row in csv.DictReader(file)]
    texts.sort(key=len)

    def margins(chosen: list[str]) -> torch.Tensor:
        batches = (chosen[i : i + HARDEST // 2] for i in range(0, len(chosen), HARDEST // 2))
        inputs = (tokenizer(batch, padding=True, truncation=True, return_tensors="pt") for batch in batches)
        return torch.cat([model(**batch).logits.diff()[:, 0] for batch in inputs])

    exact = margins(texts)
    hardest = exact.abs().argsort()[:HARDEST].sort().values
    print("| bits | recipe | error |\n| --- | --- | --- |")
    for recipe in RECIPES:
        errors = []
        for seed in range(SEEDS if recipe.rotation else 1):
            apply(model, recipe, seed)
            errors.append(margins([texts[i] for i in hardest]) - exact[hardest])
        print(
            f"| {recipe.bits} | {recipe.name} | {torch.cat(errors).square().mean().sqrt():.2f} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
