"""Writes the Unicode tables of include/attend/text by asking the `tokenizers` package about every code point.

Its steps use Unicode data of several ages, so no single Unicode release gives the same answers. It does not
show the classes that decide where a grapheme ends, so those come from the `regex` package, which must have
the same Unicode release: 17, as in regex 2025.11.3.

    python scripts/generate_unicode.py
"""

import functools
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

import regex
import tokenizers
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

OUTPUT = Path(__file__).resolve().parent.parent / "include/attend/text"
CHARACTERS = [chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000]
HANGUL = range(0xAC00, 0xD7A4)  # decomposed by arithmetic
FLAG_BITS = 11
FIRST_MARK, LAST_MARK = "\u0334", "\u0345"  # of the lowest and the highest combining class
GRAPHEME_BITS = 5
# A character has the first class that fits, or else "other".
GRAPHEME_CLASSES = {
    "control": r"[\p{GCB=Control}\r\n]",
    "prepend": r"\p{GCB=Prepend}",
    "joiner": r"\p{GCB=ZWJ}",
    "linker": r"\p{InCB=Linker}",
    "extend": r"(?=\p{InCB=Extend})\p{GCB=Extend}",
    "non_joiner": r"\p{GCB=Extend}",
    "spacing_mark": r"\p{GCB=SpacingMark}",
    "consonant": r"\p{InCB=Consonant}",
    "pictograph": r"\p{Extended_Pictographic}",
    "regional": r"\p{GCB=Regional_Indicator}",
    "lead": r"\p{GCB=L}",
    "vowel": r"\p{GCB=V}",
    "tail": r"\p{GCB=T}",
    "syllable": r"[\p{GCB=LV}\p{GCB=LVT}]",
}


def bert_step(step: str) -> Callable[[str], str]:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    normalize: Callable[[str], str] = normalizers.BertNormalizer(
        **{name: name == step for name in steps}
    ).normalize_str
    return normalize


clean, space_han = bert_step("clean_text"), bert_step("handle_chinese_chars")
strip_accents, lowercase = bert_step("strip_accents"), bert_step("lowercase")
nfd, nfkd, nfc = (form().normalize_str for form in (normalizers.NFD, normalizers.NFKD, normalizers.NFC))


def is_combining(c: str) -> bool:
    return nfd(c) == c and any(nfd(pair) != pair for pair in (c + FIRST_MARK, LAST_MARK + c))


def flag_tests() -> dict[str, tuple[str, Callable[[str], bool]]]:
    """For each flag, its description and the question that decides it."""
    bert = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    gpt2 = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
    digits = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    lone_word = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    lone_word.add_tokens([AddedToken("<w>", single_word=True)])
    return {
        "removed": ("deleted by BERT's cleaning", lambda c: clean(c) == ""),
        "space": ("separates words", lambda c: not bert(c)),
        "han": ("gets a space on each side", lambda c: space_han(c) != c),
        "punctuation": ("a word of its own for BERT", lambda c: len(bert(f"a{c}a")) == 3),
        "accent": ("deleted when accents are stripped", lambda c: strip_accents(c) == ""),
        "combining": ("has a place in the canonical order of marks", is_combining),
        "letter": ("a letter in GPT-2's pattern", lambda c: len(gpt2("a" + c)) == 1),
        "number": ("a number in GPT-2's pattern", lambda c: len(gpt2("1" + c)) == 1),
        "digit": ("split off by the Digits step", lambda c: len(digits("a" + c)) == 2),
        "word": ("stops a single_word token beside it", lambda c: 1 not in lone_word.encode("<w>" + c).ids),
    }


def runs(value_of: Callable[[str], int], bits: int) -> Iterable[str]:
    previous = None
    for c in CHARACTERS:
        value = value_of(c)
        if value != previous:
            yield hex(ord(c) << bits | value)
        previous = value


def mapping(source: str, target: str) -> str:
    first, second = map(ord, target.ljust(2, "\0"))
    return f"{{{ord(source)},{first},{second}}}"


def decompositions() -> Iterable[str]:
    """Each as a head, which may decompose again, and at most one more character."""
    full = {c: nfd(c) for c in CHARACTERS if nfd(c) != c and ord(c) not in HANGUL}
    composed = {parts: c for c, parts in full.items()}
    for c, parts in full.items():
        yield mapping(c, parts if len(parts) <= 2 else composed[parts[:-1]] + parts[-1])


def mark_ranks() -> Iterable[str]:
    """The canonical order of the combining marks, from 1."""

    def compare(a: str, b: str) -> int:
        return int(nfd(a + b) != a + b) - int(nfd(b + a) != b + a)

    ranks: dict[str, int] = {}
    rank, previous = 1, FIRST_MARK
    for c in sorted(filter(is_combining, CHARACTERS), key=functools.cmp_to_key(compare)):
        rank += compare(c, previous)
        ranks[c], previous = rank, c
    return (mapping(c, chr(ranks[c])) for c in sorted(ranks))


def compositions() -> Iterable[str]:
    whole = (c for c in CHARACTERS if nfd(c) != c and nfc(c) == c and ord(c) not in HANGUL)
    return (mapping(c, parts) for parts, c in sorted((nfc(nfd(c)[:-1]) + nfd(c)[-1], c) for c in whole))


def compatible_forms() -> tuple[list[str], list[str]]:
    """A row for each character that NFKD spells otherwise than NFD, and the spellings that the rows share."""
    forms = {c: nfkd(c) for c in CHARACTERS if nfkd(c) != nfd(c)}
    pool = ""
    for form in sorted(forms.values(), key=len, reverse=True):
        pool += "" if form in pool else form
    rows = [f"{{{ord(c)},{pool.index(form)},{len(form)}}}" for c, form in forms.items()]
    return rows, [str(ord(c)) for c in pool]


def grapheme_runs() -> Iterable[str]:
    pattern = regex.compile("|".join(f"({test})" for test in GRAPHEME_CLASSES.values()))
    return runs(lambda c: found.lastindex if (found := pattern.match(c)) else 0, GRAPHEME_BITS)


def table(comment: str, declaration: str, items: Iterable[str]) -> str:
    rows = textwrap.fill(", ".join(items), 110, initial_indent="  ", subsequent_indent="  ")
    return f"/// {comment}\ninline constexpr {declaration}[] = {{\n{rows}}};\n"


def write_header(name: str, include: str, sections: list[str]) -> None:
    namespace = "namespace attend::inline ATTEND_ISA::text::unicode"
    start = (
        "// Generated by scripts/generate_unicode.py "
        f"from tokenizers {tokenizers.__version__}. Do not edit.\n"
        "// clang-format off\n#pragma once\n\n#include <cstdint>\n\n"
        f'#include "attend/{include}"\n\n{namespace} {{\n'
    )
    (OUTPUT / name).write_text("\n".join([start, *sections, f"}}  // {namespace}\n"]))


def write_properties() -> None:
    tests = flag_tests()
    flags = "".join(
        f"  {name} = 1 << {bit},  ///< {about}\n" for bit, (name, (about, _)) in enumerate(tests.items())
    )
    sections = [
        f"enum Flag : std::uint32_t {{\n{flags}}};\ninline constexpr int flag_bits = {FLAG_BITS};\n",
        (
            "/// `second` is 0 where one value is enough. Tables are sorted by `from`.\n"
            "struct Mapping {\n  char32_t from, first, second;\n};\n"
        ),
        table(
            "The first code point of each run of equal flags, shifted left by flag_bits, plus those flags.",
            "std::uint32_t flag_runs",
            runs(lambda c: sum(test(c) << bit for bit, (_, test) in enumerate(tests.values())), FLAG_BITS),
        ),
        table(
            "Canonical, without Hangul. `first` may decompose again.",
            "Mapping decompositions",
            decompositions(),
        ),
        table(
            "Without context.",
            "Mapping lowercases",
            (mapping(c, lowercase(c)) for c in CHARACTERS if lowercase(c) != c),
        ),
    ]
    write_header("unicode_data.hpp", "core/target.hpp", sections)


def write_normalization() -> None:
    rows, pool = compatible_forms()
    classes = "".join(f"  {name},\n" for name in ("other", *GRAPHEME_CLASSES))
    sections = [
        table(
            "`first` is a combining mark's place in the canonical order.", "Mapping mark_ranks", mark_ranks()
        ),
        table("Without Hangul, and sorted by `first` and `second`.", "Mapping compositions", compositions()),
        table(
            "`first` is a place in compatible_parts, and `second` a count.", "Mapping compatible_forms", rows
        ),
        table("Full compatibility decompositions, which overlap.", "char32_t compatible_parts", pool),
        (
            f"enum class GraphemeClass : std::uint8_t {{\n{classes}}};\n"
            f"inline constexpr int grapheme_bits = {GRAPHEME_BITS};\n"
        ),
        table(
            "The first code point of each run of one class, shifted left by grapheme_bits, plus that class.",
            "std::uint32_t grapheme_runs",
            grapheme_runs(),
        ),
    ]
    write_header("normalization_data.hpp", "text/unicode_data.hpp", sections)


if __name__ == "__main__":
    write_properties()
    write_normalization()
