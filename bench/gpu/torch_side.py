"""PyTorch's processes, one for each setting. They compile side by side, and are timed one at a time."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from workloads import Setup

TIMING_SECONDS = 40  # the most that one peer's timing may take


class Peer:
    """One run of torch_peer.py. If it fails or is late, its cases are gaps."""

    def __init__(self, stack: ExitStack, setup: Setup, *setting: str) -> None:
        self.task, self.precision, self.mode, self.backend = setting
        name = "-".join(setting)
        self.log = setup.scratch / f"{name}.log"
        self.gaps: list[str] = []
        # A folder each, so that no graph compiled for one attention back end can stand in for another's.
        cache = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", setup.scratch / "compiled")).absolute() / name
        environment = {"TORCHINDUCTOR_COMPILE_THREADS": "4", **os.environ}
        environment |= {"TORCHINDUCTOR_CACHE_DIR": str(cache), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, str(Path(__file__).with_name("torch_peer.py")), str(setup.scratch)]
        self.process = subprocess.Popen(
            [*command, setup.device, "tiny" if setup.tiny else "full", *setting],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self.log.open("w")),
            bufsize=0,
            env=environment,
            start_new_session=True,  # so that its compilers end with it
        )
        stack.callback(self.end)

    def end(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def reply(self, deadline: float) -> bytes:
        assert self.process.stdout
        late = not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]
        line = b"" if late else self.process.stdout.readline()
        if not line:
            self.end()
            last_words = " ".join(self.log.read_text(errors="replace").split())[-160:]
            self.gaps.append("it took too long" if late else f"it ended with: {last_words}")
        return line

    def seconds(self) -> dict[str, float]:
        """Times the cases, and ends the process."""
        assert self.process.stdin
        if self.gaps:
            return {}
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        results = json.loads(self.reply(time.monotonic() + TIMING_SECONDS) or "{}")
        self.end()
        for error in {result for result in results.values() if isinstance(result, str)}:
            self.gaps.append(f"{'; '.join(case for case in results if results[case] == error)}: {error}")
        return {case: result for case, result in results.items() if not isinstance(result, str)}


class PyTorch:
    def __init__(self, stack: ExitStack, setup: Setup, suites: list[str], modes: list[str]) -> None:
        masked, unmasked = ["efficient", "cuDNN"], ["flash", "cuDNN"]
        settings = [
            ("training", "training", "bf16", "compiled", masked),
            ("training", "training_in_halves", "bf16", "compiled", masked),
            ("inference", "inference", "bf16", "compiled", masked),
            ("inference", "single", "bf16", "compiled", ["flash"]),
            ("training", "training", "bf16", "eager", masked),
            ("training", "training_in_halves", "bf16", "eager", masked),
            ("training", "training", "fp32", "eager", ["efficient"]),
            ("training", "training_in_halves", "fp32", "eager", ["efficient"]),
            ("inference", "inference", "bf16", "eager", masked),
            ("inference", "inference", "fp16", "eager", masked),
            ("inference", "inference", "fp32", "eager", ["efficient"]),
            ("inference", "single", "bf16", "eager", unmasked),
            ("attention", "attention", "bf16", "eager", unmasked),
        ]
        self.peers = [
            Peer(stack, setup, task, precision, mode, backend)
            for suite, task, precision, mode, backends in settings
            if suite in suites and mode in modes and precision in setup.precisions
            for backend in (backends if setup.device == "cuda" else backends[-1:])
        ]

    def wait_until_ready(self, deadline: float) -> None:
        for peer in self.peers:
            peer.reply(deadline)

    def seconds(self, task: str, precision: str) -> dict[tuple[str, str, str], float]:
        """By mode, back end and case."""
        return {
            (peer.mode, peer.backend, case): seconds
            for peer in self.peers
            if peer.task.startswith(task) and peer.precision == precision
            for case, seconds in peer.seconds().items()
        }

    def gaps(self, task: str) -> list[str]:
        return [
            f"PyTorch {peer.task}, {peer.mode}, {peer.backend}, {peer.precision}: {gap}"
            for peer in self.peers
            if peer.task.startswith(task)
            for gap in peer.gaps
        ]
