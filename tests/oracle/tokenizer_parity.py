"""Checks that `attend tokenize` gives the ids of the `tokenizers` package, and exits with 1 if not.

    python tests/oracle/tokenizer_parity.py ATTEND MODELS [DATA]

MODELS holds checkpoints as ORG/NAME. DATA holds imdb-train.csv.gz, imdb-test.csv.gz and multilingual.txt.
"""

import argparse
import csv
import gzip
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, normalizers, pre_tokenizers

UNCASED, CASED = "google-bert/bert-base-uncased", "google-bert/bert-base-cased"
SMOLLM, ROBERTA = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/roberta-base"
CHARACTERS = [chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000]

ADDED = [
    AddedToken("<raw>", normalized=False),
    AddedToken("<raw>er", normalized=False),
    AddedToken("<left>", normalized=False, lstrip=True),
    AddedToken("{right}", normalized=False, rstrip=True),
    AddedToken("Solo", normalized=False, single_word=True),
    AddedToken("New York", normalized=True),
    AddedToken("Café", normalized=True, single_word=True),
    AddedToken("<both>", normalized=True, lstrip=True, rstrip=True),
    AddedToken("文字", normalized=True),
]
FRAGMENTS = [
    [token.content for token in ADDED]
    + ["new york", "CAFE", "[SEP]", "[sep]", "[MASK]", "<mask>", "<|im_end|>"],
    [" "],
    [
        " ",
        "  ",
        "\t",
        "\n",
        "\r\n",
        "\x0c",
        "\x00",
        "\x04",
        "\x7f",
        "\x85",
        "\xa0",
        "\xad",
        "\u2028",
        "\u3000",
    ],
    ["the", "Film", "UNBELIEVABLY", "internationalization", "x" * 15, "y" * 16, "q" * 50, "é" * 50, "##ing"],
    ["'s", "'S", "'re", "'ll", "'", "_", "-", "...", "[", "<", "“", "—", "$", "7", "2024", "²", "٣", "Ⅷ"],
    ["Dvořák", "İ", "ΟΔΟΣ", "ß", "ǅ", "ﬁ", "한국", "中", "\uf900", "が", "का", "😀", "\U0001d160", "\ufffd"],
    # Marks that are stripped, marks that survive and change places, and marks that end a run.
    [
        "\u0301",
        "\u0323",
        "\u0344",
        "\u1b44",
        "\u302e",
        "\U0001d165",
        "\U0001d16d",
        "\u1dfb",
        "\u08d4",
        "\u034f",
    ],
]


@dataclass
class Case:
    name: str
    reference: Tokenizer
    folders: list[Path]
    published: bool = True


def code_point_texts(published: bool) -> list[str]:
    """Each code point alone and inside a word. The variants leave out planes 3 to 16, nearly all empty."""
    characters = CHARACTERS if published else [c for c in CHARACTERS if c < "\U00030000"]
    groups = (characters[i : i + 64] for i in range(0, len(characters), 64))
    return ["".join(f"{c} a{c}b\n" for c in group) for group in groups]


def mixed_texts() -> list[str]:
    """Short ones, and ones long enough to cross the tokenizer's chunks."""
    rng = random.Random(0)

    def text(length: int) -> str:
        groups = rng.choices([*FRAGMENTS, CHARACTERS[:0x3400]], k=rng.randint(2, 8))
        return "".join(rng.choice(rng.choice(groups)) for _ in range(length))

    return [text(rng.randint(0, 30)) for _ in range(10_000)] + [text(4000) for _ in range(30)]


def data_texts(data: Path) -> dict[str, list[str]]:
    texts = {"multilingual.txt": (data / "multilingual.txt").read_text(encoding="utf-8").split("\n")}
    for name in ("imdb-train.csv.gz", "imdb-test.csv.gz"):
        with gzip.open(data / name, "rt", encoding="utf-8", newline="") as file:
            texts[name] = [row["text"] for row in csv.DictReader(file)]
    return texts


def cases(models: Path, scratch: Path) -> Iterator[Case]:
    def load(model: str) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(models / model / "tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def variant(name: str, tokenizer: Tokenizer) -> Case:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        tokenizer.add_tokens(ADDED)
        tokenizer.save(str(folder / "tokenizer.json"))
        return Case(name, tokenizer, [folder], published=False)

    for model in (UNCASED, CASED):
        vocab_only = scratch / f"{Path(model).name}-vocab.txt"
        vocab_only.mkdir()
        for name in ("vocab.txt", "tokenizer_config.json"):
            shutil.copyfile(models / model / name, vocab_only / name)
        yield Case(model, load(model), [models / model, vocab_only])
    for model in (SMOLLM, ROBERTA):
        yield Case(model, load(model), [models / model])

    yield variant("WordPiece with added tokens", load(UNCASED))
    spaced = load(ROBERTA)
    spaced.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    yield variant("BPE with added tokens and a prefix space", spaced)
    # [UNK] hides most of what the normalizer writes. Byte-level BPE behind it shows every byte.
    for strip in (True, False):
        revealing = load(ROBERTA)
        revealing.normalizer = normalizers.BertNormalizer(clean_text=strip, strip_accents=strip)
        yield variant(f"normalizer, cleaning and stripping {'on' if strip else 'off'}", revealing)


def check(attend: Path, case: Case, subject: str, texts: list[str], scratch: Path) -> bool:
    source = scratch / "input.jsonl"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    batches = (case.reference.encode_batch_fast(texts[i : i + 1000]) for i in range(0, len(texts), 1000))
    expected = [encoding.ids for batch in batches for encoding in batch]
    passed = True
    for folder in case.folders:
        command = [str(attend), "tokenize", "--model", str(folder), "--input", str(source), "--json"]
        lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
        rows = zip(texts, expected, lines, strict=True)
        wrong = [(text, ids, line) for text, ids, line in rows if json.loads(line)["ids"] != ids]
        file = "tokenizer.json" if (folder / "tokenizer.json").exists() else "vocab.txt"
        print(f"{case.name}, {file}, {subject}: {len(texts) - len(wrong)} of {len(texts)} equal", flush=True)
        if wrong:
            text, ids, line = min(wrong, key=lambda row: len(row[0]))
            print(f"  text     {text!a:.600}\n  expected {ids!s:.600}\n  got      {line.decode():.600}")
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("attend", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    arguments = parser.parse_args()
    mixed, data = mixed_texts(), data_texts(arguments.data) if arguments.data else {}
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(arguments.models, Path(scratch)):
            subjects = {"code points": code_point_texts(case.published), "mixed strings": mixed}
            for subject, texts in (subjects | (data if case.published else {})).items():
                passed &= check(arguments.attend.resolve(), case, subject, texts, Path(scratch))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
