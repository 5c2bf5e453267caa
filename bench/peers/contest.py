"""Times engines in turns on one workload, compares their outputs, and prints tables of the results."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

TURN_SECONDS = 0.2
MOST_CALLS = 200  # in one turn
FAR_BEHIND = 1.3  # a peer that takes this many times the fastest peer's time gets no further turn


@dataclass
class Entrant:
    """An engine in one of its settings. Calls are numbered, and a number means the same input to all."""

    engine: str
    setting: str
    time_calls: Callable[[range], list[float]]  # the seconds of each
    last_output: Callable[[], Any]
    seconds: list[float] = field(default_factory=list)

    @property
    def is_ours(self) -> bool:
        return self.engine.startswith("attend")

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def python_entrant(
    engine: str,
    setting: str,
    call: Callable[[Any], Any],
    prepare: Callable[[int], Any] = lambda number: None,
    finish: Callable[[Any], Any] = lambda result: result,
) -> Entrant:
    """Of `finish(call(prepare(number)))`, only `call` is timed."""
    result: list[Any] = []

    def time_calls(numbers: range) -> list[float]:
        seconds = []
        for argument in [prepare(number) for number in numbers]:
            result.clear()
            start = time.perf_counter()
            result.append(call(argument))
            seconds.append(time.perf_counter() - start)
        return seconds

    return Entrant(engine, setting, time_calls, lambda: finish(result[0]))


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wait_until_idle() -> None:
    """Returns once the last engine's threads have stopped spinning. attend's stop within the first pause."""
    pause = 0.01
    for _ in range(300):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    raise RuntimeError("an idle engine keeps spinning; unset OMP_WAIT_POLICY and the like")


def output_gap(a: Any, b: Any, measure: str) -> float:
    a, b = (np.asarray(values, np.float64).ravel() for values in (a, b))
    if a.shape != b.shape:
        return math.inf
    gaps = np.nan_to_num(np.abs(a - b), nan=math.inf)
    return float(gaps.mean() if measure == "mean" else gaps.max())


def compete(entrants: list[Entrant], rounds: int, tolerance: float, measure: str = "largest") -> float:
    """Fills each entrant's seconds, and returns the largest gap between attend's output and another's."""
    gap, reference = 0.0, None
    for entrant in entrants:
        wait_until_idle()
        entrant.seconds = entrant.time_calls(range(1))
        reference = entrant.last_output() if reference is None else reference
        own_gap = output_gap(entrant.last_output(), reference, measure)
        if own_gap > tolerance:
            note(f"{entrant.engine} {entrant.setting} differs from {entrants[0].engine} by {own_gap:.1e}")
        gap = max(gap, own_gap)

    # The first call warms up, unless it is long enough to be a round of its own.
    counted = min(entrant.median for entrant in entrants) > 2 * TURN_SECONDS
    next_call = 1
    for round_number in range(int(counted), rounds):
        best_peer = min((min(entrant.seconds) for entrant in entrants if not entrant.is_ours), default=0)
        for entrant in entrants:
            if round_number > 0 and not entrant.is_ours and min(entrant.seconds) > FAR_BEHIND * best_peer:
                continue
            wait_until_idle()
            seconds: list[float] = []
            while sum(seconds) < TURN_SECONDS and len(seconds) < MOST_CALLS:
                fitting = math.ceil((TURN_SECONDS - sum(seconds)) / min(seconds or entrant.seconds))
                first = next_call + len(seconds)
                seconds += entrant.time_calls(range(first, min(first + fitting, next_call + MOST_CALLS)))
            entrant.seconds = (entrant.seconds if round_number > 0 else []) + seconds
        next_call += MOST_CALLS
    return gap


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{max(0, 2 - math.floor(math.log10(seconds * 1e3)))}f}"


def print_table(
    title: str, rows: list[dict[str, str]], is_late: Callable[[str], bool] = lambda column: "ratio" in column
) -> None:
    columns = sorted(dict.fromkeys(column for row in rows for column in row), key=is_late)
    print(f"\n### {title}\n")
    for row in [{column: column for column in columns}, dict.fromkeys(columns, "---"), *rows]:
        print("|", " | ".join(row.get(column, "") for column in columns), "|", flush=True)


class Table:
    """One row for each workload, with every engine in its fastest setting."""

    def __init__(
        self, title: str, threads: int, rounds: int, tolerance: float, measure: str = "largest"
    ) -> None:
        """`tolerance` bounds the largest or the mean gap between the values of two outputs."""
        self.measure = measure
        self.title = f"{title}, {threads} thread{'s' * (threads > 1)}"
        self.rounds = rounds
        self.tolerance = tolerance
        self.outputs_agree = True
        self.rows: list[dict[str, str]] = []
        self.ratios: dict[str, list[float]] = {}

    def add(self, workload: str, entrants: list[Entrant]) -> dict[str, str]:
        """Runs a workload whose first entrant is attend. The caller may add cells to the row."""
        note(f"{self.title}: {workload}")
        gap = compete(entrants, self.rounds, self.tolerance, self.measure)
        self.outputs_agree &= gap <= self.tolerance
        engines = dict.fromkeys(entrant.engine for entrant in entrants)
        bests = [min((e for e in entrants if e.engine == name), key=lambda e: e.median) for name in engines]

        row = {"workload": workload}
        for best in bests:
            row[f"{best.engine}, ms"] = milliseconds(best.median) + (best.setting and f" ({best.setting})")
        if peers := [best.median for best in bests if not best.is_ours]:
            for ours in (best for best in bests if best.is_ours):
                column = ours.engine.replace("attend", "ratio")
                self.ratios.setdefault(column, []).append(min(peers) / ours.median)
                row[column] = f"{self.ratios[column][-1]:.2f}"
        row[f"{self.measure} gap in output"] = f"{gap:.1e}" + " WRONG" * (gap > self.tolerance)
        self.rows.append(row)
        return row

    def print(self) -> bool:
        """Returns whether all outputs agreed."""
        rows = list(self.rows)
        if len(rows) > 1 and self.ratios:
            for name, summarize in (("geometric mean", statistics.geometric_mean), ("minimum", min)):
                summary = {column: f"**{summarize(ratios):.2f}**" for column, ratios in self.ratios.items()}
                rows.append({"workload": name} | summary)
        if rows:
            print_table(self.title, rows, is_late=lambda c: c != "workload" and not c.endswith(", ms"))
        return self.outputs_agree
