"""Writes tests/fixtures/ops/rope.safetensors: the answers of a reference attention.py and of Transformers.

usage: make_ops_fixtures.py PATH/TO/attention.py
"""

import argparse
import runpy
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import LlamaConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

OUTPUT = Path(__file__).parent.parent / "fixtures" / "ops" / "rope.safetensors"
POSITIONS = [0, 1, 255, 256, 257, 2047, 8191, 32767, 131071]
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 2048}
SCALINGS: dict[str, dict[str, Any]] = {
    "linear": {"rope_type": "linear", "factor": 3.0},
    "llama3": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 2048,
    },
    "yarn": YARN,
    "yarn_partial": YARN | {"partial_rotary_factor": 0.5, "attention_factor": 1.5},
    "yarn_tuned": YARN
    | {"beta_fast": 16, "beta_slow": 2, "truncate": False, "mscale": 1.0, "mscale_all_dim": 0.7},
}


def reference_answers(path: Path) -> dict[str, torch.Tensor]:
    reference = runpy.run_path(str(path))
    torch.manual_seed(0)
    q, k, odd = torch.randn(2, 4, 5, 6), torch.randn(2, 2, 5, 6), torch.randn(1, 1, 2, 5)
    cos, sin = reference["RotaryEmbedder"](6, 10000.0)(q)
    rotate = reference["apply_rotary_pos_emb"]
    answers = {"q": q, "k": k, "odd": odd, "cos": cos, "sin": sin}
    answers["q_rotated"], answers["k_rotated"] = rotate(q, k, cos, sin)
    answers["q_length_first"] = rotate(q.transpose(1, 2), k.transpose(1, 2), cos, sin, unsqueeze_dim=2)[0]
    answers["q_half"] = reference["rotate_half"](q)
    answers["odd_half"] = reference["rotate_half"](odd)
    answers["k_repeated"] = reference["repeat_kv"](k, 3)
    far = reference["RotaryEmbedder"](64, 100000.0)
    far_cos, far_sin = far(torch.empty(POSITIONS[-1] + 1, 1))
    answers["far_positions"] = torch.tensor([POSITIONS])
    answers["far_cos"], answers["far_sin"] = far_cos[:, POSITIONS], far_sin[:, POSITIONS]
    return answers


def scaling_answers() -> dict[str, torch.Tensor]:
    answers = {}
    for name, scaling in SCALINGS.items():
        settings: dict[str, Any] = {
            "head_dim": 64,
            "max_position_embeddings": 8192,
            "rope_parameters": scaling | {"rope_theta": 50000.0},
        }
        frequencies, factor = ROPE_INIT_FUNCTIONS[scaling["rope_type"]](LlamaConfig(**settings))
        answers[f"{name}.frequencies"] = frequencies
        answers[f"{name}.attention_factor"] = torch.tensor([factor])
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    answers = reference_answers(parser.parse_args().reference) | scaling_answers()
    save_file({name: value.contiguous() for name, value in answers.items()}, OUTPUT)


if __name__ == "__main__":
    main()
