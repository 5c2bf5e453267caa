"""Talks to another process. It imports no engine, since a child's peak memory starts at its parent's."""

import subprocess
from contextlib import ExitStack, suppress


class Conversation:
    """A program that answers each line of its input with a line. It ends with `stack`."""

    def __init__(self, stack: ExitStack, *command: object) -> None:
        pipe = subprocess.PIPE
        # The pipes hold a whole batch, so writing all of it before reading cannot block.
        process = subprocess.Popen([str(part) for part in command], stdin=pipe, stdout=pipe, pipesize=1 << 20)
        self.process = stack.enter_context(process)

    def ask(self, lines: bytes) -> list[bytes]:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError), open(self.process.stdin.fileno(), "wb", closefd=False) as requests:
            requests.write(lines)  # a program that has ended is reported below
        answers = [self.process.stdout.readline() for _ in range(lines.count(b"\n"))]
        if not all(answers):
            raise RuntimeError(f"{self.process.args!r} ended with the status {self.process.wait()}")
        return answers
