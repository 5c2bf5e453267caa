"""A table in which a failure is a gap with a note, and not the end of the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from contest import print_table


def relative_error(values: Any, exact: Any) -> float:
    values, exact = (np.asarray(x, np.float64).ravel() for x in (values, exact))
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


class Report:
    def __init__(self, title: str) -> None:
        self.title = title
        self.rows: list[dict[str, str]] = []
        self.failures: list[str] = []

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """An exception inside is attend's failure."""
        try:
            yield
        except Exception as error:
            self.failures.append(f"{what}: {str(error)[-200:]}")

    def print(self, gaps: list[str]) -> bool:
        """Returns whether attend did all that it was asked."""
        print_table(self.title, self.rows)
        notes = [f"- FAILED: {note}" for note in self.failures] + [f"- Missing: {note}" for note in gaps]
        if notes:
            print("", *notes, sep="\n", flush=True)
        return not self.failures
