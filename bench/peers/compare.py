"""Builds attend's side, then runs each suite in a fresh process that is held to as many CPUs as threads."""

import importlib
import importlib.metadata
import multiprocessing
import os
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

from options import Options, parse_options

PACKAGES = ["openvino", "nncf", "onnxruntime", "torch", "transformers", "tokenizers", "ctranslate2"]

# This runs in every process before an engine is imported: none reports usage or draws progress bars.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then uses its own stub
os.environ.update(TRANSFORMERS_VERBOSITY="error")
warnings.simplefilter("ignore")


def first_line(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition("\n")[0]


def print_setting(options: Options) -> None:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cmake = dict(
        re.findall(r"^(\w+):\w+=(.*)$", (options.build / "CMakeCache.txt").read_text(), re.MULTILINE)
    )
    commit = first_line("git", "-C", Path(__file__).parent, "describe", "--always", "--dirty")
    compiler = first_line(cmake["CMAKE_CXX_COMPILER"], "--version")
    print(f"- Hardware: {cpu[1] if cpu else os.uname().machine}, {len(os.sched_getaffinity(0))} CPUs")
    print(f"- attend {commit}: {compiler}, {cmake['CMAKE_BUILD_TYPE']}, -march={cmake['ATTEND_ARCH']}")
    print("- Peers:", ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PACKAGES))
    if options.rounds == 0:
        print("- With no rounds the times are of one cold call, and say nothing about speed.")
    print("- A ratio is the fastest peer's median time over attend's.", flush=True)


def run_suite(name: str, options: Options) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    os.environ.update(OMP_NUM_THREADS=str(options.threads), RAYON_NUM_THREADS=str(options.threads))
    sys.exit(0 if importlib.import_module(f"{name}_suite").run(options) else 1)


def main() -> int:
    options = parse_options()
    targets = ["peers_worker"] if set(options.suites) - {"agreement", "training"} else []
    targets += ["attend_cli"] if set(options.suites) & {"encoder", "agreement", "startup", "training"} else []
    if subprocess.call(["cmake", "--build", options.build, "--target", *targets], stdout=sys.stderr) != 0:
        return 1
    print_setting(options)
    failed = False
    for name in options.suites:
        for threads in options.thread_counts:
            arguments = (name, replace(options, threads=threads))
            process = multiprocessing.get_context("spawn").Process(target=run_suite, args=arguments)
            process.start()
            process.join()
            failed |= process.exitcode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
