"""The command line, and the places that it names."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from machine import Host, describe_host
from results import Machine, Result, store

SUITES = [
    "classification",
    "reranking",
    "embedding",
    "attention",
    "operations",
    "training",
    "generation",
    "startup",
    "tokenizer",
    "agreement",
]
# Each precision of attend, with that of the peers that it is compared with where the processor has it.
PRECISIONS = {"fp32": "fp32", "bf16": "bf16", "int16": "bf16", "int8": "int8"}
# Results are stored only if these have their defaults, so that they mean the same on every processor.
STANDARD = [
    "engines",
    "threads",
    "reviews",
    "shapes",
    "model",
    "embedder",
    "reranker",
    "decoder",
    "no_command",
]


def any_part_in(parts: list[str], name: str) -> bool:
    return not parts or any(part.lower().replace(" ", "") in name.lower().replace(" ", "") for part in parts)


@dataclass
class Options:
    suites: list[str]
    workloads: list[str]
    precisions: list[str]
    engines: list[str]
    thread_counts: list[int]
    rounds: int
    reviews: int
    agreement_reviews: int
    shapes: list[tuple[int, int]]
    model: str
    embedder: str
    reranker: str
    decoder: str
    data: Path | None
    reference: Path | None
    llama_cpp: Path | None
    build: Path
    cache: Path
    no_command: bool
    host: Host
    departures: list[str]  # the reasons not to store the results
    threads: int = 0  # the one of thread_counts that this process runs with

    @property
    def timed_precisions(self) -> list[str]:
        """Without its instructions, bf16 is only a slower fp32."""
        return [precision for precision in self.precisions if precision != "bf16" or self.host.has_bf16]

    def peers_precision(self, ours: str) -> str:
        return "fp32" if PRECISIONS[ours] == "bf16" and not self.host.has_bf16 else PRECISIONS[ours]

    def keep(self, suite: str, kind: str, results: Collection[Result]) -> None:
        if results and not self.departures:
            machine = Machine(self.host.processor, self.host.instruction_set, self.threads)
            named = [replace(result, suite=suite, kind=kind, build=self.host.build) for result in results]
            store(machine, named, whole=not self.workloads)

    def wants_workload(self, name: str) -> bool:
        return any_part_in(self.workloads, name)

    def wants_peer(self, name: str) -> bool:
        return any_part_in(self.engines, name)

    def converted(self, model: Path, name: str, convert: Callable[[Path], object]) -> Path:
        """The cached folder that `convert` fills from a model. `name` holds the converter's version."""
        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in model.iterdir())
        folder = self.cache / hashlib.sha256(repr(files).encode()).hexdigest()[:16] / name
        if not folder.exists():
            partial = folder.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            convert(partial)
            partial.rename(folder)
        return folder


def model_folder(model: str) -> Path:
    """A folder as it is; a hub id from $ATTEND_MODELS or else from the hub."""
    for folder in (Path(model), Path(os.environ.get("ATTEND_MODELS", "")) / model):
        if folder.is_dir():
            return folder
    import huggingface_hub

    return Path(huggingface_hub.snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def words(text: str) -> list[str]:
    return text.split(",")


def shapes(text: str) -> list[tuple[int, int]]:
    return [(int(texts), int(tokens)) for texts, tokens in (shape.split("x") for shape in words(text))]


def parse_options() -> Options:
    cpus = len(os.sched_getaffinity(0))
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "attend" / "peers"
    parser = argparse.ArgumentParser(
        prog="bench/peers/run",
        description="Times attend in turns with other engines, stores the results in bench/results, and "
        "rewrites the manual's tables. Lists are separated by commas.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--workloads", type=words, default=[], help="parts of names, such as 1x16,imdb")
    add("--precisions", type=words, default=list(PRECISIONS), help=f"default: {','.join(PRECISIONS)}")
    add("--engines", type=words, default=[], help="parts of peers' names, such as openvino; none for no peer")
    add("--threads", type=lambda text: [int(n) for n in words(text)], default=[cpus])
    add("--rounds", type=int, default=5, help="turns for each engine (default: 5); 0 only compares outputs")
    add("--reviews", type=int, default=24, help="the size of the IMDB sample (default: 24)")
    add("--agreement-reviews", type=int, default=5000, help="the same for agreement (default: 5000)")
    add("--shapes", type=shapes, default=[], help="texts x tokens, such as 8x128, in place of a suite's own")
    add(
        "--model",
        default="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        help="folder or hub id",
    )
    add("--embedder", default="sentence-transformers/all-MiniLM-L6-v2", help="one that pools by the mean")
    add("--reranker", default="cross-encoder/ms-marco-MiniLM-L6-v2", help="folder or hub id")
    add("--decoder", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="folder or hub id")
    add("--data", type=Path, help="the folder of data sets that docs/performance.md describes")
    add("--reference", type=Path, help="a Python file that defines RopeAttention for PyTorch")
    add("--llama-cpp", type=Path, help="the folder of llama.cpp's programs")
    add("--build", type=Path, required=True, help="the CMake build folder, which `run` sets from $BUILD")
    add("--cache", type=Path, default=cache, help="where converted models are kept (default: %(default)s)")
    add("--no-command", action="store_true", help="time the encoders only from C++")
    add("--no-build", action="store_true", help="use the programs as they are")
    given = parser.parse_args()
    given.suites = given.suites or SUITES

    for names, known in ((given.suites, SUITES), (given.precisions, PRECISIONS)):
        if unknown := set(names) - set(known):
            parser.error(f"{', '.join(sorted(unknown))} is none of {', '.join(known)}")
    if not all(1 <= threads <= cpus for threads in given.threads):
        parser.error(f"--threads takes counts from 1 to {cpus}")

    values = vars(given)
    build = ["cmake", "--build", given.build, "--target", "peers_programs"]
    if not values.pop("no_build") and subprocess.call(build, stdout=sys.stderr) != 0:
        sys.exit(1)
    departures = [
        f"--{name.replace('_', '-')}" for name in STANDARD if values[name] != parser.get_default(name)
    ]
    departures += ["fewer than two rounds"] * (given.rounds < 2) + ["no --data"] * (given.data is None)
    values["thread_counts"] = values.pop("threads")
    return Options(**values, host=describe_host(given.build), departures=departures)
