"""Time builds of the command in turns, as whole processes, and compare each one's best time with the first's.

python3 bench/builds.py --data DATA build/bin/attend build-portable/bin/attend
"""

import argparse
import csv
import gzip
import itertools
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

PRECISIONS = ["fp32", "bf16", "int16", "int8"]


def sample(source: Path, rows: int, folder: Path) -> str:
    """A table of the first rows of `source`."""
    path = folder / f"{rows}-{source.name.removesuffix('.gz')}"
    with (gzip.open if source.suffix == ".gz" else open)(source, "rt", newline="", encoding="utf-8") as lines:
        with path.open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows(itertools.islice(csv.reader(lines), rows + 1))
    return str(path)


def workloads(data: Path, folder: Path) -> Iterator[tuple[str, int, list[str]]]:
    """Each has a name, the times that it runs in one round, and its arguments."""
    sentences, reviews = data / "sst2-dev.csv", data / "imdb-test.csv.gz"
    for precision in PRECISIONS:
        for name, repeats, arguments in [
            ("start to first answer", 8, ["classify", "A gorgeous, witty film."]),
            ("classify 300 sentences", 1, ["classify", "--input", sample(sentences, 300, folder)]),
            ("classify 24 reviews", 1, ["classify", "--input", sample(reviews, 24, folder)]),
            ("embed 872 sentences", 1, ["embed", "--input", str(sentences)]),
            ("generate 32 tokens", 1, ["generate", "--max-tokens", "32", "The tide comes in because"]),
        ]:
            yield f"{name}, {precision}", repeats, [*arguments, "--precision", precision]
    for precision in PRECISIONS[:2]:
        model = ["--output", str(folder / "model"), "--overwrite", "--precision", precision]
        yield f"train 6 steps, {precision}", 1, ["train", "--input", sample(sentences, 192, folder), *model]
    yield "tokenize 25,000 reviews", 1, ["tokenize", "--input", sample(reviews, 25_000, folder)]


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(command)} failed: {done.stderr}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", help="each may start with `env NAME=VALUE`")
    parser.add_argument("--data", type=Path, required=True, help="see docs/performance.md")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of the workloads' names")
    options = parser.parse_args()
    commands = [shlex.split(command) for command in options.commands]

    print("| workload | first, ms |", " | ".join(options.commands[1:]), "|")
    print("| --- " * (len(commands) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, repeats, arguments in workloads(options.data, Path(folder)):
            if options.only not in name:
                continue
            seconds(commands[0] + arguments)  # downloads the model, and brings it into memory
            times: list[list[float]] = [[] for _ in commands]
            for turn in range(options.rounds * repeats):
                for place in range(len(commands)):
                    which = (turn + place) % len(commands)
                    times[which].append(seconds(commands[which] + arguments))
            first, *others = map(min, times)  # a busy host only ever adds time
            cells = [name, f"{1000 * first:.1f}", *(f"{first / other:.2f}" for other in others)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
