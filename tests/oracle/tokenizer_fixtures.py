"""Writes tests/fixtures/text: tiny tokenizers, each with the answers of `tokenizers` or of Transformers.

python tests/oracle/tokenizer_fixtures.py
"""

import json
import string
import struct
from pathlib import Path

from tokenizer_parity import ADDED
from tokenizers import (
    Encoding,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AutoTokenizer

OUTPUT = Path(__file__).resolve().parent.parent / "fixtures/text"

LETTERS = [*string.ascii_lowercase, *"0123456789TFéøσςιοδ\u1112\u1161\u11ab\u0307\u1b44\U0001d165\U0001d16d"]
WORDS = "the The film good bad un ##believ ##able ##ing cafe café it s ab abc ##cd ##bcd extraordinarily"
VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]"),
    *WORDS.split(),
    *("counterrevolution", "counterrevolutionary", "counterrevolutionist"),
    *".,!?'[]<>$+=“”—中文",
    *(letter for letter in LETTERS if letter != "s"),
    *("##" + letter for letter in LETTERS if letter != "z"),
]
TEXTS = [
    "",
    " \t\n",
    "The film, it's good!",
    "Unbelievable abcd abz zab",
    "extraordinarily counterrevolution counterrevolutionary counterrevolutionist counterrevolutionize",
    "Café cafe\u0301 CAFÉS",
    "Ø İ ΟΔΟΣ 한 ab中文cd",
    "good\nbad\tfilm good\fbad go\u00adod\u00a0bad\u2028film\x00s",
    "$5+3=8 “good”—bad 😀 good😀 a\u0378b a\u2e4fb",
    "a\U0001d16d\u0301\U0001d165\u1b44 a\U0001d16d\u034f\U0001d165 a\U0001d16d\u00ad\U0001d165",
    "é" * 100 + " " + "a" * 101,
    "a[SEP]b a[sep]b [unused0] [MASK][MASK",
    "a<raw>erb <raw>e a  <left>  b {right}  c Solo Solos _Solo",
    "NEW YORK new  york a  <both>  b <both>文字",
    "in 2024 a  1 x²  \n\n  we'll WE'LL 'tis   ",
    "a\x04b aaaaaaa the<|end|> film",
    "\x01the ﬁ\x01lm… ª\u0301 ª\u0301\u0301 \u0600ª\u0301 ©\u200d™\u0301\r\n▁▁aaa .... 😀😀a😀",
    "e\u0301\u0323 é\u0323 \u1112\u1161\u11ab \u0344 \u212b x²㍿",
]
PIECES = [
    *((token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")),
    *(
        (piece, -4.0 - i / 7)
        for i, piece in enumerate(["▁", "▁the", "▁film", "▁good", "▁caf", "aa", "..", "..."])
    ),
    *((piece, -9.0) for piece in [*string.ascii_lowercase, *'.,!é中\u0301"\\', "▁a", "ab", "bc"]),
]
REPLACEMENTS = {
    **{
        "\x01": "",
        "\t": " ",
        "\n": " ",
        "\r": " ",
        "ª": "a",
        "™": "tm",
        "ﬁ": "fi",
        "…": "...",
        "\ufffd": " ",
    },
    "e\u0301": "é",
}
PAIR = ("The café", " é good film")
CORPUS = "the film  is good, we'll see the bad film in 2024   and it's aaaa aaaa café café 2024\n\n"


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def places(encoding: Encoding) -> list[int]:
    """The start, the end and the word of each token."""
    tokens = zip(encoding.offsets, encoding.word_ids, strict=True)
    return [value for span, word in tokens for value in (*span, -1 if word is None else word)]


def write_answers(name: str, tokenizer: Tokenizer) -> None:
    encodings = [tokenizer.encode(text) for text in TEXTS]
    ids = [encoding.ids for encoding in encodings]
    answers = {
        "size": tokenizer.get_vocab_size(),
        "ids": ids,
        "decoded": tokenizer.decode_batch(ids),
        "places": [places(encoding) for encoding in encodings],
        "pair_places": places(tokenizer.encode(*PAIR)),
    }
    write_json(OUTPUT / name / "expected.json", answers)


def save(name: str, tokenizer: Tokenizer) -> None:
    write_json(OUTPUT / name / "tokenizer.json", json.loads(tokenizer.to_str()))
    write_answers(name, tokenizer)


def word_piece(lowercase: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(VOCABULARY)}))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(VOCABULARY[:5])
    tokenizer.add_tokens(ADDED)
    return tokenizer


def bpe(prefix_space: bool) -> Tokenizer:
    """Trained without the Digits step, so that a missing step shows. The byte 0x04 has no token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix_space)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = [symbol for symbol in pre_tokenizers.ByteLevel.alphabet() if symbol != chr(256 + 4)]
    specials = ["<s>", "</s>", "<|end|>"]
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator([CORPUS], trainer)
    return tokenizer


def replacement_table() -> bytes:
    """REPLACEMENTS as SentencePiece stores them. Each node of the trie has a block of 256 units to itself."""
    keys = {key.encode(): value.encode() for key, value in REPLACEMENTS.items()}
    nodes = sorted({key[:size] for key in keys for size in range(len(key) + 1)})
    block = {node: 256 * (i + 1) for i, node in enumerate(nodes)}
    units, texts = [block[b""] << 10] + [0] * (256 * len(nodes) + 255), b""
    for node in nodes[1:]:
        place = block[node[:-1]] ^ node[-1]
        units[place] = (place ^ block[node]) << 10 | (node in keys) << 8 | node[-1]
        if node in keys:
            units[block[node]] = 1 << 31 | len(texts)
            texts += keys[node] + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + texts


def unigram(steps: list[normalizers.Normalizer], splitter: pre_tokenizers.PreTokenizer) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram(PIECES, unk_id=3))
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([splitter, pre_tokenizers.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([token for token, _ in PIECES[:4]])
    tokenizer.add_tokens([token for token in ADDED if token.content.startswith(("<", "{"))])
    return Tokenizer.from_str(tokenizer.to_str())  # reading rounds the scores


def save_for_transformers(name: str, files: dict[str, object]) -> None:
    """A folder whose meaning lies in the files around the vocabulary."""
    for file, content in files.items():
        write_json(OUTPUT / name / file, content)
    if "tokenizer.json" not in files:
        (OUTPUT / name / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    write_answers(name, AutoTokenizer.from_pretrained(OUTPUT / name).backend_tokenizer)


def save_as_vocabulary_and_merges(name: str, tokenizer: Tokenizer) -> None:
    """RoBERTa as it was saved before tokenizer.json."""
    write_json(OUTPUT / name / "tokenizer_config.json", {"tokenizer_class": "RobertaTokenizer"})
    tokenizer.model.save(str(OUTPUT / name))
    write_answers(name, AutoTokenizer.from_pretrained(OUTPUT / name).backend_tokenizer)


def main() -> None:
    write_json(OUTPUT / "texts.json", {"texts": TEXTS, "pair": PAIR})
    save("uncased", word_piece(lowercase=True))
    save("cased", word_piece(lowercase=False))

    digits = bpe(prefix_space=False)
    steps = [pre_tokenizers.Digits(individual_digits=True), digits.pre_tokenizer]
    digits.pre_tokenizer = pre_tokenizers.Sequence(steps)
    save("bpe_digits", digits)
    roberta = bpe(prefix_space=True)
    roberta.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    roberta.add_tokens([token for token in ADDED if token.content.isascii()])
    save("bpe_roberta", roberta)
    save_as_vocabulary_and_merges("bpe_files", bpe(prefix_space=False))
    composing = bpe(prefix_space=False)
    composing.normalizer = normalizers.NFKC()
    composing.add_tokens(["  ", "   "])
    save("bpe_nfkc", composing)

    save("unigram", unigram([normalizers.Precompiled(replacement_table())], pre_tokenizers.WhitespaceSplit()))
    replacing = [
        normalizers.Replace(Regex(r"\s{2,}|[\n\r\t]"), "  "),
        normalizers.Lowercase(),
        normalizers.NFD(),
        normalizers.Replace("ab", "b"),
        normalizers.Strip(),
        normalizers.Replace(Regex(" {2,}"), " "),
    ]
    save("unigram_replacing", unigram(replacing, pre_tokenizers.Punctuation()))

    bert = {"tokenizer_class": "BertTokenizer"}
    save_for_transformers("vocab", {"tokenizer_config.json": bert})
    save_for_transformers(
        "vocab_legacy",
        {
            "tokenizer_config.json": bert | {"strip_accents": False, "tokenize_chinese_chars": False},
            "special_tokens_map.json": {"cls_token": "[unused0]", "eos_token": "<|end|>"},
            "added_tokens.json": {"<|end|>": len(VOCABULARY), "new york": len(VOCABULARY) + 1},
        },
    )
    added = {len(VOCABULARY): {"content": "Solo", "single_word": True, "normalized": False}}
    save_for_transformers(
        "vocab_cased",
        {
            "tokenizer_config.json": bert
            | {"do_lower_case": False, "added_tokens_decoder": added, "additional_special_tokens": ["<raw>"]}
        },
    )
    save_for_transformers(
        "disagreeing",
        {
            "tokenizer.json": json.loads(word_piece(lowercase=True).to_str()),
            "tokenizer_config.json": bert | {"do_lower_case": False},
        },
    )


if __name__ == "__main__":
    main()
