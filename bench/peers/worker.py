"""attend as an entrant: timed inside the C++ worker, or from outside through the command."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from contest import Entrant, python_entrant
from conversation import Conversation

WARM_UP_TEXTS = 4


class Worker:
    """One job of the worker program; worker.cpp has the protocol."""

    def __init__(self, stack: ExitStack, build: Path, job: dict[str, Any]) -> None:
        self.output = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "output"
        self.conversation = Conversation(stack, build / "bin" / "peers_worker", json.dumps(job))

    def ask(self, request: dict[str, Any]) -> Any:
        return json.loads(self.conversation.ask(json.dumps(request).encode() + b"\n")[0])

    def entrant(
        self, texts_of_call: Callable[[int], list[str]] = lambda number: [], name: str = "attend"
    ) -> Entrant:
        def time_calls(numbers: range) -> list[float]:
            return list(self.ask({"calls": [texts_of_call(number) for number in numbers]}))

        def last_output() -> Any:
            self.ask({"save_output": str(self.output)})
            return np.fromfile(self.output, np.float32)

        return Entrant(name, "", time_calls, last_output)


def as_lines(texts: list[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def command_entrant(
    command: Conversation, texts_of_call: Callable[[int], list[str]], name: str, key: str = "logits"
) -> Entrant:
    return python_entrant(
        f"{name} by command",
        "",
        command.ask,
        prepare=lambda number: as_lines(texts_of_call(number)),
        finish=lambda answers: [json.loads(answer)[key] for answer in answers],
    )


def wait_until_asleep(process: subprocess.Popen[bytes]) -> None:
    """Returns once no thread of the process has been seen to run for a few looks."""
    quiet_looks = 0
    while quiet_looks < 4:
        time.sleep(0.005)
        states = [
            path.read_text().rpartition(")")[2].split()[0]
            for path in Path(f"/proc/{process.pid}/task").glob("*/stat")
        ]
        quiet_looks = 0 if {"R", "D"} & set(states) else quiet_looks + 1


def ranking_entrant(command: list[str], texts_of_call: Callable[[int], list[str]], name: str) -> Entrant:
    """`rerank` answers only at the end of its input, so each call has a new process, already warmed up."""
    logits: list[float] = []

    def call(number: int) -> float:
        lines = as_lines(texts_of_call(number))
        warm_up = texts_of_call(number + 1)[:WARM_UP_TEXTS]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, pipesize=1 << 20) as process:
            assert process.stdin and process.stdout
            process.stdin.write(as_lines(warm_up))
            process.stdin.flush()
            wait_until_asleep(process)
            start = time.perf_counter()
            process.stdin.write(lines)
            process.stdin.close()
            answers = [process.stdout.readline() for _ in range(len(warm_up) + lines.count(b"\n"))]
            seconds = time.perf_counter() - start
        if process.returncode != 0:
            raise RuntimeError(f"{command} ended with the status {process.returncode}")
        in_order = sorted(map(json.loads, answers), key=lambda answer: answer["index"])
        logits[:] = [answer["logit"] for answer in in_order[len(warm_up) :]]
        return seconds

    return Entrant(
        f"{name} by command", "", lambda numbers: [call(n) for n in numbers], logits.copy, most_calls=3
    )
