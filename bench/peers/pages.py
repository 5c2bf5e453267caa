"""Writes the manual's tables and chart from bench/results. With --check, it fails if they would change.

A table stands between the lines <!-- results: NAME --> and <!-- end --> of a page.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from chart import draw
from results import FOLDER, LABELS, Machine, Result, load

ROOT = Path(__file__).resolve().parents[2]
CLASSES = ["fp32", "16 bits", "int8"]
Parts = list[tuple[str, str]]  # each a suite and a kind
SUMMARY: dict[str, Parts] = {
    f"classification at {LABELS}": [("classification", LABELS)],
    **{
        f"classification and reranking, {kind}": [("classification", kind), ("reranking", kind)]
        for kind in reversed(CLASSES)
    },
    **{f"embedding, {kind}": [("embedding", kind)] for kind in reversed(CLASSES)},
    "attention, fp32": [("attention", "fp32")],
    "small operations": [("operations", "small")],
    "fine-tuning, each side's best precision": [("training", "best")],
}
TABLES: dict[str, Parts] = {
    "classification": [("classification", kind) for kind in [*CLASSES, LABELS]],
    "reranking": [("reranking", kind) for kind in CLASSES],
    "embedding": [("embedding", kind) for kind in CLASSES],
    "attention": [("attention", "fp32"), ("attention", "bf16")],
    "operations": [("operations", "RopeAttention"), ("operations", "small")],
    "training": [("training", "fp32"), ("training", "best")],
    "startup": [("startup", precision) for precision in ("fp32", "int16", "bf16", "int8")],
    "text": [("tokenizer", "tokenizing"), ("generation", "generating")],
}


def machines() -> list[Machine]:
    found = map(load, FOLDER.glob("*.json"))
    return sorted(found, key=lambda machine: (machine.instruction_set, machine.processor, machine.cores))


def title(machine: Machine) -> str:
    name = machine.instruction_set.upper().removesuffix("_BF16_ZEN")
    return f"{machine.processor}, {name.replace('AVX512', 'AVX-512').replace('_', ' ')}"


def markdown(columns: list[tuple[str, list[str]]]) -> str:
    """A column with no cells is left out."""
    filled = [[head, "---", *cells] for head, cells in columns if any(cells)]
    return "\n".join(re.sub("  +", " ", f"| {' | '.join(row)} |") for row in zip(*filled, strict=True))


def mean(ratios: list[float | None]) -> str:
    """Blank unless every ratio is known."""
    known = [ratio for ratio in ratios if ratio is not None]
    if not known or len(known) < len(ratios):
        return ""
    return f"{geometric_mean(known):.{2 if max(known) < 50 else 0}f}"


def gathered(machine: Machine, parts: Parts) -> list[Result]:
    """Empty unless every part has been timed."""
    groups = [machine.of(*part) for part in parts]
    return [result for group in groups for result in group] if all(groups) else []


def summary(everywhere: list[Machine]) -> str:
    columns = [("times the fastest peer", list(SUMMARY))]
    for machine in everywhere:
        groups = [gathered(machine, parts) for parts in SUMMARY.values()]
        columns += [
            (
                title(machine),
                [f"**{mean([r.ratio for r in group])}**" if group else "not timed" for group in groups],
            ),
            ("least", [f"{min(r.ratio for r in group):.2f}" if len(group) > 1 else "" for group in groups]),
            ("by command", [mean([r.by_command for r in group]) for group in groups]),
        ]
    return markdown(columns)


def cells(results: list[Result], workload: str | None) -> list[str]:
    """attend's figure, the two ratios and the share of the peak. No workload means the mean of all."""
    if workload is None:
        means = [mean([r.ratio for r in results]), mean([r.by_command for r in results])]
        return ["", *(text and f"**{text}**" for text in means), ""]
    for r in results:
        if r.workload == workload:
            return [
                r.attend,
                mean([r.ratio]),
                mean([r.by_command]),
                "" if r.peak_share is None else f"{r.peak_share:.0%}",
            ]
    return [""] * 4


def fastest_peers(machine: Machine, parts: Parts) -> str:
    engines = sorted({re.sub(r" \d\S*$", "", r.peer) for part in parts for r in machine.of(*part)})
    return f" On {title(machine)}: {', '.join(engines)}." if engines else ""


def table(parts: Parts, everywhere: list[Machine]) -> str:
    rows: list[tuple[tuple[str, str], str | None]] = []
    for part in parts:
        fullest_first = sorted((machine.of(*part) for machine in everywhere), key=len, reverse=True)
        workloads = list(dict.fromkeys(r.workload for results in fullest_first for r in results))
        rows += [(part, workload) for workload in [*workloads, *([None] if len(workloads) > 2 else [])]]
    kinds = [part[1] if i == 0 or rows[i - 1][0] != part else "" for i, (part, _) in enumerate(rows)]
    columns = [("", kinds), ("workload", [workload or "geometric mean" for _, workload in rows])]
    for machine in everywhere:
        found = [cells(machine.of(*part), workload) for part, workload in rows]
        heads = [title(machine), "ratio", "by command", "of the peak"]
        columns += [(head, [row[i] for row in found]) for i, head in enumerate(heads)]
    peers = "".join(fastest_peers(machine, parts) for machine in everywhere)
    return f"{markdown(columns)}\n\nThe peers that are fastest on some row.{peers}"


def processors(everywhere: list[Machine]) -> str:
    def listed(value: Callable[[Result], str]) -> list[str]:
        return [", ".join(sorted(set(map(value, machine.results)))) for machine in everywhere]

    return markdown(
        [
            ("processor", [title(machine) for machine in everywhere]),
            ("cores", [str(machine.cores) for machine in everywhere]),
            ("attend, as measured", listed(lambda result: result.build)),
            ("fastest peers", listed(lambda result: result.peer)),
        ]
    )


def coverage(everywhere: list[Machine]) -> str:
    """What each column was measured with, and where nothing was."""
    lines = []
    for machine in everywhere:
        builds = sorted({r.build for parts in SUMMARY.values() for r in gathered(machine, parts)})
        lines += [f"- {title(machine)}: {machine.cores} cores, at {', '.join(builds)}."] if builds else []
    absent = [] if any("Intel" in machine.processor for machine in everywhere) else ["on Intel"]
    absent += [] if any("neon" in machine.instruction_set for machine in everywhere) else ["on Arm"]
    absent += [f"on more than {max(machine.cores for machine in everywhere)} cores"]
    return "\n".join([*lines, f"- **attend has not been timed {', or '.join(absent)}.**"])


def chart(everywhere: list[Machine]) -> str:
    series = {
        title(machine): [mean([r.ratio for r in gathered(machine, parts)]) for parts in SUMMARY.values()]
        for machine in everywhere
    }
    return draw(list(SUMMARY), series)


def current() -> dict[Path, str]:
    """What each file should hold."""
    everywhere = machines()
    regions: dict[str, Callable[[list[Machine]], str]] = {
        "summary": summary,
        "processors": processors,
        "coverage": coverage,
    }
    regions |= {name: partial(table, parts) for name, parts in TABLES.items()}
    files = {ROOT / "docs" / "speed.svg": chart(everywhere)}
    for page in (ROOT / "README.md", ROOT / "docs" / "performance.md"):
        files[page] = re.sub(
            r"<!-- results: (\w+) -->.*?<!-- end -->",
            lambda found: (
                f"<!-- results: {found[1]} -->\n\n{regions.pop(found[1])(everywhere)}\n\n<!-- end -->"
            ),
            page.read_text(),
            flags=re.DOTALL,
        )
    if regions:
        sys.exit(f"No page has a place for {', '.join(regions)}.")
    return files


def write() -> None:
    for path, text in current().items():
        path.write_text(text)


if __name__ == "__main__":
    if sys.argv[1:] == []:
        write()
    elif sys.argv[1:] != ["--check"]:
        sys.exit("usage: python3 bench/peers/pages.py [--check]")
    elif stale := [path.name for path, text in current().items() if path.read_text() != text]:
        sys.exit(f"Not as in bench/results: {', '.join(stale)}. Run python3 bench/peers/pages.py.")
