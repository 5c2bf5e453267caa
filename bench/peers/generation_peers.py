"""Other engines continuing a prompt greedily with a Llama-style model in fp32."""

import importlib.metadata
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from contest import Entrant, python_entrant
from options import Options
from tokenizers import Tokenizer


def load_decoder(folder: Path) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def transformers_entrant(folder: Path, prompt_ids: list[int], tokens: int) -> Entrant:
    model, ids = load_decoder(folder), torch.tensor([prompt_ids])
    return python_entrant(
        "Transformers",
        "",
        lambda _: model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=tokens, do_sample=False
        ),
        finish=lambda all_ids: all_ids[0, len(prompt_ids) :],
    )


def write_vocabulary(writer: Any, folder: Path, config: Any) -> None:
    """SmolLM2's byte-level BPE."""
    source = json.loads((folder / "tokenizer.json").read_text())
    added = {token["content"] for token in source["added_tokens"]}
    tokens = sorted(source["model"]["vocab"], key=source["model"]["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in added else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in source["model"]["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)


def write_gguf(folder: Path, path: Path) -> None:
    model = load_decoder(folder)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    write_vocabulary(writer, folder, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not halves
            values = values.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names[name.removesuffix(".weight")] + ".weight", values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp_entrant(options: Options, programs: Path, folder: Path, prompt: str, tokens: int) -> Entrant:
    """Each call is a process. Its own report of the prompt and the steps gives the time without loading."""
    name = f"gguf-{importlib.metadata.version('gguf')}"
    model = (
        options.converted(folder, name, lambda target: write_gguf(folder, target / "f32.gguf")) / "f32.gguf"
    )
    settings = f"-n {tokens} -t {options.threads} -c 1024 --temp 0 -no-cnv --no-display-prompt --perf".split()
    command = [str(programs / "llama-completion"), "-m", str(model), "-p", prompt, *settings]
    texts = []

    def call() -> float:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
        texts.append(done.stdout.removesuffix("\n\n"))
        return sum(map(float, re.findall(r"eval time = *([\d.]+) ms", done.stderr))) / 1e3

    version = subprocess.run([command[0], "--version"], capture_output=True, text=True, check=True).stderr
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    setting = "".join(re.findall(r"version: .*\((\w+)\)", version))
    return Entrant(
        "llama.cpp",
        setting,
        lambda numbers: [call() for _ in numbers],
        lambda: tokenizer.encode(texts[-1]).ids,
    )
