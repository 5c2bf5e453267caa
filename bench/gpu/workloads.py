"""The model, texts and tensors that both sides get. All are made up from seeds, so nothing is downloaded."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

# Tokens in an IMDB test review, cut at 512, at every twentieth of the distribution.
IMDB_LENGTHS = [11, 77, 112, 142, 155, 164, 173, 184, 196, 211, 228]
IMDB_LENGTHS += [246, 268, 294, 327, 368, 422, 490, 512, 512, 512]
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS_OF_LENGTH = {1: 26, 2: 200, 3: 1000, 4: 3000, 7: 26291}  # with Zipf's law, 4.5 bytes a token
SINGLE_LENGTHS = (16, 128)
WARM_STEPS = 4
ROUNDS = 3


@dataclass(frozen=True)
class Attention:
    batch: int
    heads: int
    tokens: int
    size: int
    causal: bool = False
    group: int = 1  # query heads for each KV head

    def __str__(self) -> str:
        grouped = f", {self.heads // self.group} KV heads" * (self.group > 1)
        return f"{self.batch}x{self.heads}x{self.tokens}x{self.size}" + ", causal" * self.causal + grouped

    @property
    def operations(self) -> float:
        return 4 * self.batch * self.heads * self.tokens**2 * self.size / (1 + self.causal)

    @property
    def copies(self) -> int:
        """How many sets of 16-bit inputs are several times a GPU's L2 cache."""
        values = self.batch * self.tokens * self.size * (self.heads + 2 * self.heads // self.group)
        return min(8, max(2, math.ceil(250e6 / (2 * values))))

    def sequence(self) -> dict[str, Any]:
        """The inputs of one sequence, which a batch repeats."""
        random = np.random.default_rng(0)
        heads = {"q": self.heads, "k": self.heads // self.group, "v": self.heads // self.group}
        return {x: random.standard_normal((1, n, self.tokens, self.size), "f4") for x, n in heads.items()}


@dataclass(frozen=True)
class Sizes:
    width: int
    heads: int
    layers: int
    texts: dict[str, int]  # to classify, by precision
    steps: dict[str, int]  # to time, by precision
    batch: int
    sorted_batches: list[int]
    launches: int  # between two waits, and calls with one text
    attention: list[Attention]


FULL = Sizes(
    width=768,
    heads=12,
    layers=6,
    texts={"fp32": 512, "bf16": 4096, "fp16": 1024},
    steps={"fp32": 10, "bf16": 40},
    batch=32,
    sorted_batches=[32, 128, 256],
    launches=100,
    attention=[
        Attention(32, 12, 512, 64),
        Attention(32, 32, 512, 64),
        Attention(32, 32, 512, 64, causal=True),
        Attention(8, 32, 2048, 64),
        Attention(32, 32, 512, 32),
        Attention(32, 16, 512, 128),
        Attention(8, 32, 2048, 128, causal=True, group=4),
    ],
)
# For checking these scripts.
TINY = Sizes(
    width=32,
    heads=1,
    layers=1,
    texts={"fp32": 8, "bf16": 16, "fp16": 8},
    steps={"fp32": 2, "bf16": 2},
    batch=4,
    sorted_batches=[4, 8],
    launches=1,
    attention=[Attention(1, 2, 64, 32), Attention(1, 4, 64, 32, causal=True, group=2)],
)


@dataclass(frozen=True)
class Setup:
    build: Path
    scratch: Path
    device: str
    tiny: bool

    @property
    def sizes(self) -> Sizes:
        return TINY if self.tiny else FULL

    @property
    def model(self) -> Path:
        return self.scratch / "model"

    @property
    def precisions(self) -> list[str]:
        return ["fp32", "bf16", "fp16"] if self.device == "cuda" else ["fp32", "bf16"]


@cache
def vocabulary() -> Any:
    def word(number: int, length: int) -> str:
        scattered = number * 1_000_003  # shares no factor with 26, so the words differ
        return "".join(chr(ord("a") + scattered // 26**place % 26) for place in range(length))

    words = [word(number, length) for length, count in WORDS_OF_LENGTH.items() for number in range(count)]
    return np.array(SPECIAL_TOKENS + words, object)


def token_ids(lengths: list[int], seed: int = 0) -> list[Any]:
    """Texts of these lengths, [CLS] and [SEP] included."""
    chances = 1 / (6 + np.arange(sum(WORDS_OF_LENGTH.values())))
    words = np.random.default_rng(seed).choice(len(chances), sum(lengths), p=chances / chances.sum())
    rows = np.split(words + len(SPECIAL_TOKENS), np.cumsum(lengths)[:-1])
    for row in rows:
        row[[0, -1]] = SPECIAL_TOKENS.index("[CLS]"), SPECIAL_TOKENS.index("[SEP]")
    return rows


def reviews(count: int, seed: int = 0) -> list[Any]:
    """The seed chooses the words and not the lengths. A smaller count gives the first of a larger one's."""
    places = np.random.default_rng(2**31).random(count) * (len(IMDB_LENGTHS) - 1)
    return token_ids(np.interp(places, range(len(IMDB_LENGTHS)), IMDB_LENGTHS).astype(int).tolist(), seed)


def as_texts(rows: list[Any]) -> list[str]:
    return [" ".join(vocabulary()[row[1:-1]].tolist()) for row in rows]


def random_weights(width: int, layers: int) -> dict[str, Any]:
    """Attention is sharp enough, and its output small enough, that logits depend on the text."""
    random = np.random.default_rng(0)
    weights = {}

    def add(name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> None:
        weights[name] = random.standard_normal(shape, "f4") * deviation + mean

    def linear(name: str, outputs: int, inputs: int, gain: float = 1) -> None:
        add(f"{name}.weight", (outputs, inputs), gain / math.sqrt(inputs))
        add(f"{name}.bias", (outputs,), 0.02)

    def norm(name: str) -> None:
        add(f"{name}.weight", (width,), 0.1, mean=1)
        add(f"{name}.bias", (width,), 0.02)

    add("distilbert.embeddings.word_embeddings.weight", (len(vocabulary()), width), 0.05)
    add("distilbert.embeddings.position_embeddings.weight", (512, width), 0.02)
    norm("distilbert.embeddings.LayerNorm")
    for layer in (f"distilbert.transformer.layer.{number}" for number in range(layers)):
        for name, gain in (("q", 1.5), ("k", 1.5), ("v", 1), ("out", 0.7)):
            linear(f"{layer}.attention.{name}_lin", width, width, gain)
        norm(f"{layer}.sa_layer_norm")
        linear(f"{layer}.ffn.lin1", 4 * width, width)
        linear(f"{layer}.ffn.lin2", width, 4 * width, 0.7)
        norm(f"{layer}.output_layer_norm")
    linear("pre_classifier", width, width)
    linear("classifier", 2, width)
    return weights


def write_model(folder: Path, sizes: Sizes) -> None:
    config = {
        "model_type": "distilbert",
        "architectures": ["DistilBertForSequenceClassification"],
        "vocab_size": len(vocabulary()),
        "max_position_embeddings": 512,
        "dim": sizes.width,
        "hidden_dim": 4 * sizes.width,
        "n_heads": sizes.heads,
        "n_layers": sizes.layers,
        "activation": "gelu",
        "dropout": 0.1,
        "attention_dropout": 0.1,
        "seq_classif_dropout": 0.2,
        "id2label": {"0": "0", "1": "1"},
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true, "model_max_length": 512}')
    (folder / "vocab.txt").write_text("\n".join(vocabulary()) + "\n")
    save_file(random_weights(sizes.width, sizes.layers), folder / "model.safetensors", {"format": "pt"})
