"""Writes tests/fixtures/rope_attention: a small RopeAttention's state dict, and what the module answers.

    python tests/oracle/rope_attention_fixture.py PATH/TO/attention.py

The file that is named defines the PyTorch module `RopeAttention(config)`.
"""

import argparse
import runpy
from pathlib import Path
from types import SimpleNamespace

import safetensors.torch
import torch

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "rope_attention"
BATCH, LENGTH, HIDDEN, HEADS, KV_HEADS = 2, 9, 48, 6, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("module", help="the Python file with RopeAttention")
    module = runpy.run_path(parser.parse_args().module)["RopeAttention"]
    torch.manual_seed(3)
    torch.set_grad_enabled(False)
    layer = module(SimpleNamespace(hidden_size=HIDDEN, num_heads=HEADS, kv_heads=KV_HEADS))

    x = 3 * torch.randn(BATCH, LENGTH, HIDDEN)  # large enough that attention is far from uniform
    bias = torch.randn(HEADS, LENGTH, LENGTH)
    padding = torch.zeros(BATCH, 1, 1, LENGTH)
    padding[1, ..., :4] = -torch.inf
    masks = {
        "full": torch.zeros(1),
        "causal": torch.full((LENGTH, LENGTH), -torch.inf).triu(1),
        "biased": bias,
        "padded": padding,
    }
    cases = {"x": x, "bias": bias} | {name: layer(x, mask) for name, mask in masks.items()}
    FOLDER.mkdir(exist_ok=True)
    safetensors.torch.save_file(layer.state_dict(), FOLDER / "weights.safetensors")
    safetensors.torch.save_file(cases, FOLDER / "cases.safetensors")


if __name__ == "__main__":
    main()
