"""The command line, and the places that it names."""

import argparse
import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SUITES = [
    "encoder",
    "embedding",
    "reranking",
    "agreement",
    "tokenizer",
    "startup",
    "attention",
    "toolkit",
    "training",
]
# Each precision of attend, with that of the peers that it is compared with.
PRECISIONS = {"fp32": "fp32", "bf16": "bf16", "int16": "bf16", "int8": "int8"}


def any_part_in(parts: list[str], name: str) -> bool:
    return not parts or any(part.lower() in name.lower() for part in parts)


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
    threads: int = 0  # the one of thread_counts that this process runs with

    @property
    def float_precisions(self) -> list[str]:
        return [precision for precision in self.precisions if not precision.startswith("int")]

    def classes(self) -> dict[str, list[str]]:
        """The peers' precisions, each with those of attend that are in its class."""
        theirs = [PRECISIONS[precision] for precision in self.precisions]
        return {name: [ours for ours in self.precisions if PRECISIONS[ours] == name] for name in theirs}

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
        description="Times attend in turns with other engines. Lists are separated by commas.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--workloads", type=words, default=[], help="parts of names, such as 1x16,imdb")
    add("--precisions", type=words, default=list(PRECISIONS), help=f"default: {','.join(PRECISIONS)}")
    add("--engines", type=words, default=[], help="parts of peers' names, such as openvino; none for no peer")
    add("--threads", dest="thread_counts", type=lambda text: [int(n) for n in words(text)], default=[cpus])
    add("--rounds", type=int, default=3, help="turns for each engine (default: 3); 0 only compares outputs")
    add("--reviews", type=int, default=24, help="the size of the encoder's IMDB sample (default: 24)")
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
    options = Options(**vars(parser.parse_args()))
    options.suites = options.suites or SUITES

    for given, known in ((options.suites, SUITES), (options.precisions, PRECISIONS)):
        if unknown := set(given) - set(known):
            parser.error(f"{', '.join(sorted(unknown))} is none of {', '.join(known)}")
    if not all(1 <= threads <= cpus for threads in options.thread_counts):
        parser.error(f"--threads takes counts from 1 to {cpus}")
    return options
