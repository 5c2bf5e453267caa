"""Compares attend with PyTorch on a GPU, on random weights of DistilBERT's shape, and prints Markdown tables.

The status is 1 if attend fails or is not accurate enough. A PyTorch setting that fails is only noted.
"""

import argparse
import importlib.metadata
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))

import speed
from contest import note
from torch_side import PyTorch
from workloads import Setup, write_model

TIMED = {"attention": speed.attention, "inference": speed.inference, "training": speed.training}
SUITES = ["accuracy", *TIMED]
ENGINES = ["attend", "eager", "compiled"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"of {', '.join(SUITES)}; default: all, but accuracy only with PyTorch")
    add("--build", type=Path, required=True, help="a CMake build folder with attend_cli and peers_worker")
    add("--engines", default=",".join(ENGINES), help="attend always runs; default: %(default)s")
    add("--patience", type=float, default=170, help="seconds for PyTorch to compile; default: %(default)s")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu goes with --tiny")
    add("--tiny", action="store_true", help="tiny sizes, to check these scripts")
    arguments = parser.parse_intermixed_args()
    arguments.engines = arguments.engines.split(",")
    if unknown := (set(arguments.suites) - set(SUITES)) | (set(arguments.engines) - set(ENGINES)):
        parser.error(f"there is no {', '.join(unknown)}")
    if arguments.device == "cpu" and not arguments.tiny:
        parser.error("--device cpu needs --tiny; bench/peers/run compares engines on the CPU")
    arguments.suites = arguments.suites or (list(TIMED) if arguments.engines == ["attend"] else SUITES)
    return arguments


def describe(setup: Setup) -> str:
    def output(*command: object) -> str:
        return subprocess.check_output([str(part) for part in command], text=True).strip()

    parts = [output(setup.build / "bin" / "attend", "--version")]
    if setup.device == "cuda":
        parts.append(output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"))
    for package in importlib.metadata.distributions():
        if package.name in ("torch", "triton") or package.name.startswith("nvidia-cudnn"):
            parts.append(f"{package.name} {package.version}")
    return "; ".join(parts)


def main() -> int:
    arguments, start = parse_arguments(), time.monotonic()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        setup = Setup(arguments.build, scratch, arguments.device, arguments.tiny)
        print(describe(setup), flush=True)
        if arguments.suites != ["attention"]:
            write_model(setup.model, setup.sizes)
        pytorch = PyTorch(stack, setup, arguments.suites, arguments.engines)
        passed = True
        if "accuracy" in arguments.suites:  # it is not timed, so it runs while PyTorch compiles
            import accuracy  # only here, since importing PyTorch takes seconds

            passed = accuracy.run(setup)
        pytorch.wait_until_ready(start + arguments.patience)
        note(f"timing starts after {time.monotonic() - start:.0f} s")
        for name, suite in TIMED.items():
            if name in arguments.suites:
                passed &= suite(setup, pytorch)
    note(f"done after {time.monotonic() - start:.0f} s")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
