"""Checks that `attend tokenize` gives the ids, offsets and word ids of `tokenizers`, and exits with 1 if not.

    python tests/oracle/tokenizer_parity.py ATTEND MODELS [DATA]

MODELS holds checkpoints as ORG/NAME. The files of any tokenizer but BERT's are downloaded if it lacks them.
DATA holds imdb-train.csv.gz, imdb-test.csv.gz and multilingual.txt.
Without --full, only a sample of the code points, the mixed strings and the reviews is checked.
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
import unicodedata
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers

UNCASED, CASED = "google-bert/bert-base-uncased", "google-bert/bert-base-cased"
SMOLLM, ROBERTA = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/roberta-base"
MODERNBERT, MPNET = "answerdotai/ModernBERT-base", "sentence-transformers/all-mpnet-base-v2"
XLMR, MULTILINGUAL = (
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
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
    # Parts of graphemes and of compositions, and what SentencePiece's table replaces.
    list("ª™©▁…e\u0301\u200d\u200c\ufe0f\ufeff\u0600\u0915\u094d\u0958\u093e\U0001f1eb\uff76\uff9e\u0f73"),
    list("\u1112\u1161\u11ab\u11a7\ud558\u3131\u314f\u0301\u09c7\u09be\u212b"),
]
Row = dict[str, str]  # a text, and perhaps a text_pair


@dataclass
class Case:
    name: str
    reference: Tokenizer
    folders: list[Path]
    published: bool = True


def in_groups(characters: list[str], pattern: str) -> list[Row]:
    groups = (characters[i : i + 64] for i in range(0, len(characters), 64))
    return [{"text": "".join(pattern.format(c) for c in group)} for group in groups]


def code_points(full: bool, published: bool) -> list[str]:
    """The variants leave out planes 3 to 16, nearly all empty. A sample favours what is normalized."""
    if full:
        return CHARACTERS if published else [c for c in CHARACTERS if c < "\U00030000"]
    plain = ("Lo", "So", "Cn", "Co")
    special = (c for c in CHARACTERS[:0x20000] if unicodedata.category(c) not in plain)
    return sorted({*special, *CHARACTERS[:0x20000:17], *CHARACTERS[::997]})


def mixed_rows(full: bool) -> list[Row]:
    """Short texts, pairs of them, and texts long enough to cross the tokenizer's chunks."""
    rng = random.Random(0)

    def text(length: int) -> str:
        groups = rng.choices([*FRAGMENTS, CHARACTERS[:0x3400]], k=rng.randint(2, 8))
        return "".join(rng.choice(rng.choice(groups)) for _ in range(length))

    scale = 5 if full else 1
    rows = [{"text": text(rng.randint(0, 30))} for _ in range(2000 * scale)]
    rows += [{"text": text(rng.randint(0, 9)), "text_pair": text(9)} for _ in range(200 * scale)]
    return rows + [{"text": text(4000)} for _ in range(6 * scale)]


def data_rows(data: Path, full: bool) -> dict[str, list[Row]]:
    multilingual = (data / "multilingual.txt").read_text(encoding="utf-8")
    texts = {
        "multilingual.txt in NFC": unicodedata.normalize("NFC", multilingual).split("\n"),
        "multilingual.txt in NFD": unicodedata.normalize("NFD", multilingual).split("\n"),
    }
    for name in ("imdb-train.csv.gz", "imdb-test.csv.gz"):
        with gzip.open(data / name, "rt", encoding="utf-8", newline="") as file:
            texts[name] = [row["text"] for row in csv.DictReader(file)][:: 1 if full else 100]
    return {name: [{"text": text} for text in some] for name, some in texts.items()}


def cases(models: Path, scratch: Path) -> Iterator[Case]:
    def folder_of(model: str) -> Path:
        if (models / model).exists():
            return models / model
        folder = scratch / model
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("config.json", "tokenizer_config.json", "tokenizer.json"):
            if not (folder / name).exists():
                urllib.request.urlretrieve(
                    f"https://huggingface.co/{model}/resolve/main/{name}", folder / name
                )
        return folder

    def load(model: str) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(folder_of(model) / "tokenizer.json"))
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
    for model in (SMOLLM, ROBERTA, MODERNBERT, MPNET, XLMR, MULTILINGUAL):
        try:
            yield Case(model, load(model), [folder_of(model)])
        except urllib.error.HTTPError as error:
            print(f"{model}: SKIPPED, since its download failed: {error}")

    yield variant("WordPiece with added tokens", load(UNCASED))
    spaced = load(ROBERTA)
    spaced.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    yield variant("BPE with added tokens and a prefix space", spaced)
    # [UNK] hides most of what the normalizer writes. Byte-level BPE behind it shows every byte.
    for strip in (True, False):
        revealing = load(ROBERTA)
        revealing.normalizer = normalizers.BertNormalizer(clean_text=strip, strip_accents=strip)
        yield variant(f"normalizer, cleaning and stripping {'on' if strip else 'off'}", revealing)
    for form in (normalizers.NFD, normalizers.NFKC, normalizers.NFKD):
        revealing = load(ROBERTA)
        revealing.normalizer = form()
        yield variant(form.__name__, revealing)

    # The steps that Transformers has written for DeBERTa-v2 and v3, and for CamemBERT.
    unigram = load(XLMR)
    table, spaces = unigram.normalizer, normalizers.Replace(Regex(" {2,}"), " ")
    unigram.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Strip(), table, spaces])
    unigram.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Punctuation(), pre_tokenizers.Metaspace()]
    )
    yield variant("Unigram, stripped and split at punctuation", unigram)
    whitespace = normalizers.Replace(Regex(r"\s{2,}|[\n\r\t]"), " ")
    unigram = load(XLMR)
    unigram.normalizer = normalizers.Sequence(
        [whitespace, normalizers.NFC(), normalizers.Strip(left=False), normalizers.Replace("...", "▁…")]
    )
    unigram.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    yield variant("Unigram with replacements and no prefix", unigram)


def answers(tokenizer: Tokenizer, rows: list[Row]) -> Iterator[dict[str, object]]:
    for start in range(0, len(rows), 200):
        batch = [
            tuple(row.values()) if "text_pair" in row else row["text"] for row in rows[start : start + 200]
        ]
        for encoding in tokenizer.encode_batch(batch):
            yield {
                "ids": encoding.ids,
                "offsets": list(map(list, encoding.offsets)),
                "word_ids": [-1 if word is None else word for word in encoding.word_ids],
            }


def check(attend: Path, case: Case, subject: str, rows: list[Row], scratch: Path) -> bool:
    source = scratch / "input.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(folder: Path, *flags: str) -> list[bytes]:
        command = [str(attend), "tokenize", "--model", str(folder), "--input", str(source), "--json", *flags]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()

    # Without offsets, the tokenizer takes other paths.
    outputs = [run(folder, *flags) for folder in case.folders for flags in (["--offsets"], [])]
    wrong = []
    for row, expected, *lines in zip(rows, answers(case.reference, rows), *outputs, strict=True):
        found = [json.loads(line) for line in lines]
        if found != [expected, {"ids": expected["ids"]}] * len(case.folders):
            wrong.append((row, expected, found))
    print(f"{case.name}, {subject}: {len(rows) - len(wrong)} of {len(rows)} equal", flush=True)
    if wrong:
        row, expected, found = min(wrong, key=lambda one: len(one[0]["text"]))
        print(f"  text {row!a:.600}")
        for answer in found:
            for key in (key for key in answer if answer[key] != expected[key]):
                print(f"  {key}: expected {expected[key]!s:.600}\n    got {answer[key]!s:.600}")
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("attend", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--full", action="store_true", help="check everything")
    parser.add_argument("--only", default="", help="check the tokenizers whose names hold this")
    arguments = parser.parse_args()
    full = arguments.full
    mixed, data = mixed_rows(full), data_rows(arguments.data, full) if arguments.data else {}
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases(arguments.models, Path(scratch)):
            if arguments.only not in case.name:
                continue
            characters = code_points(full, case.published)
            subjects = {"code points": in_groups(characters, "{0} a{0}b\n"), "mixed strings": mixed}
            if case.name == XLMR:  # the table drops this accent unless the grapheme is longer
                subjects["graphemes"] = in_groups(characters, "ª\u0301{0}ª\u0301 ")
            for subject, rows in (subjects | (data if case.published else {})).items():
                passed &= check(arguments.attend.resolve(), case, subject, rows, Path(scratch))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
