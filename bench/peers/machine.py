"""What a run is measured on: the processor, attend's build and the peers' releases."""

import importlib.metadata
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PACKAGES = {
    "OpenVINO": "openvino",
    "NNCF": "nncf",
    "ONNX Runtime": "onnxruntime",
    "PyTorch": "torch",
    "zentorch": "zentorch",
    "CTranslate2": "ctranslate2",
    "Transformers": "transformers",
    "tokenizers": "tokenizers",
}


def with_version(engine: str) -> str:
    with suppress(KeyError, importlib.metadata.PackageNotFoundError):
        return f"{engine} {importlib.metadata.version(PACKAGES[engine])}"
    return engine


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, input="", stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def processor_name() -> str:
    """A virtual machine may hide the model, so the compiler is asked for the generation of a Zen."""
    if zen := re.search(r"__znver(\d)__", output_of("c++", "-march=native", "-dM", "-E", "-")):
        return f"AMD Zen {zen[1]}"
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return re.sub(r"\((R|TM)\)", "", name[1]) if name else "Arm"


@dataclass
class Host:
    processor: str
    instruction_set: str  # the one that attend uses
    best_set: str  # the best that the processor has
    has_bf16: bool
    build: str

    @property
    def int8_saturates(self) -> bool:
        """x86 without VNNI sums each pair of 8-bit products in 16 bits."""
        return self.instruction_set in ("baseline", "avx2", "avx512")


def describe_host(build: Path) -> Host:
    here = Path(__file__).parent
    lines = output_of(
        build / "bin" / "attend", "info", "--model", here / "../../tests/fixtures/models/distilbert"
    )
    info = dict(re.findall(r"^(.+?)  +(.*)$", lines, re.MULTILINE))
    commit = output_of("git", "-C", here, "rev-parse", "--short", "HEAD")
    edited = output_of("git", "-C", here, "status", "--porcelain", "--", ":/include", ":/cli", ":/src")
    return Host(
        processor_name(),
        info["instruction set"],
        info["best for cpu"],
        info["fast bf16"] == "true",
        f"commit {commit}{' and edits' * bool(edited)} ({info['compiler']})",
    )
