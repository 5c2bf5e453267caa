"""The texts that engines are timed on."""

import csv
import gzip
import itertools
import random
from typing import Any

from contest import note
from options import Options

IMDB = "imdb-test.csv.gz"
SST2 = "sst2-dev.csv"
AMAZON = "amazon.csv"
STSB = "stsb-test.csv"


def read_column(options: Options, name: str, column: str, limit: int | None = None) -> list[str]:
    """Empty without --data."""
    if options.data is None:
        note(f"skipped: {name} needs --data")
        return []
    opener = gzip.open if name.endswith(".gz") else open
    with opener(options.data / name, "rt", encoding="utf-8", newline="") as file:
        return [row[column] for row in itertools.islice(csv.DictReader(file), limit)]


def read_texts(options: Options, name: str, limit: int | None = None) -> list[str]:
    """One line for each."""
    return [text.replace("\n", " ") for text in read_column(options, name, "text", limit)]


def whole_words(tokenizer: Any) -> list[str]:
    """The words that are one token each."""
    return sorted(
        word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha() and word.islower()
    )


def random_texts(words: list[str], batch: int, tokens: int, seed: int) -> list[str]:
    """Texts of exactly `tokens` tokens, with the two special ones."""
    generator = random.Random(seed)
    return [" ".join(generator.choices(words, k=tokens - 2)) for _ in range(batch)]
