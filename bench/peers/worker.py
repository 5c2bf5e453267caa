"""attend as an entrant: timed inside the C++ worker, or from outside through the command."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from contest import Entrant, python_entrant
from conversation import Conversation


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


def command_entrant(command: Conversation, texts_of_call: Callable[[int], list[str]], name: str) -> Entrant:
    return python_entrant(
        f"{name} by command",
        "",
        command.ask,
        prepare=lambda number: "".join(f"{text}\n" for text in texts_of_call(number)).encode(),
        finish=lambda answers: [json.loads(answer)["logits"] for answer in answers],
    )
