"""The command line, and the places that it names."""

import argparse
import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SUITES = ["encoder", "tokenizer", "startup", "attention", "toolkit", "training"]
PRECISIONS = ["fp32", "bf16"]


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
    model: str
    decoder: str
    data: Path | None
    reference: Path | None
    llama_cpp: Path | None
    build: Path
    cache: Path
    threads: int = 0  # the one of thread_counts that this process runs with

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
    add("--precisions", type=words, default=PRECISIONS, help=f"default: {','.join(PRECISIONS)}")
    add("--engines", type=words, default=[], help="parts of peers' names, such as openvino; none for no peer")
    add("--threads", dest="thread_counts", type=lambda text: [int(n) for n in words(text)], default=[cpus])
    add("--rounds", type=int, default=3, help="turns for each engine (default: 3); 0 only compares outputs")
    add("--reviews", type=int, default=24, help="the size of the encoder's IMDB sample (default: 24)")
    add(
        "--model",
        default="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        help="folder or hub id",
    )
    add("--decoder", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="folder or hub id")
    add("--data", type=Path, help="a folder with sst2-dev.csv and imdb-test.csv.gz, each with a text column")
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
