"""Builds attend's side, then runs each suite in a fresh process that is held to as many CPUs as threads."""

import importlib
import multiprocessing
import os
import sys
import time
import warnings
from dataclasses import replace

import pages
from machine import PACKAGES, with_version
from options import Options, parse_options

# This runs in every process before an engine is imported: none reports usage or draws progress bars.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then uses its own stub
os.environ.update(TRANSFORMERS_VERBOSITY="error")
warnings.simplefilter("ignore")


def print_setting(options: Options) -> None:
    host = options.host
    print(f"- attend at {host.build}, on {host.processor} with {host.instruction_set}")
    print("- Peers:", ", ".join(map(with_version, PACKAGES)))
    if options.rounds == 0:
        print("- With no rounds the times are of one cold call, and say nothing about speed.")
    if options.departures:
        print(f"- The results are not stored, because of {', '.join(options.departures)}.")
    print("- A ratio is the fastest peer's median time over attend's.", flush=True)


def run_suite(name: str, options: Options) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    os.environ.update(OMP_NUM_THREADS=str(options.threads), RAYON_NUM_THREADS=str(options.threads))
    os.environ.update(
        TORCHINDUCTOR_CACHE_DIR=str(options.cache / "inductor"), TORCHINDUCTOR_COMPILE_THREADS="1"
    )
    sys.exit(0 if importlib.import_module(f"{name}_suite").run(options) else 1)


def main() -> int:
    options = parse_options()
    if options.host.instruction_set == "avx2" != options.host.best_set:
        os.environ["LD_PRELOAD"] = str(options.build.resolve() / "bin" / "hold_to_avx2.so")
    print_setting(options)
    failed = []
    for name in options.suites:
        start = time.monotonic()
        for threads in options.thread_counts:
            arguments = (name, replace(options, threads=threads))
            process = multiprocessing.get_context("spawn").Process(target=run_suite, args=arguments)
            process.start()
            process.join()
            failed += [name] if process.exitcode != 0 else []
        if not options.departures:
            pages.write()
        print(f"\nThe suite {name} took {time.monotonic() - start:.0f} s.", flush=True)
    if not options.departures:
        print(f"\n### All stored results\n\n{pages.summary(pages.machines())}")
    if failed:
        print(f"\nFailed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
