"""Times engines in turns on one workload, compares their outputs, and prints tables of the results."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from machine import with_version
from results import Result

TURN_SECONDS = 0.12
MOST_CALLS = 200  # in one turn
FAR_BEHIND = 1.25  # a peer that takes this many times the fastest peer's time gets no further turn
LONG_SECONDS = 1.5  # a call this long needs no warm-up, and is a round of its own
LONG_ROUNDS = 2


@dataclass(eq=False)
class Entrant:
    """An engine in one of its settings. Calls are numbered, and a number means the same input to all."""

    engine: str
    setting: str
    time_calls: Callable[[range], list[float]]  # the seconds of each
    last_output: Callable[[], Any]
    most_calls: int = MOST_CALLS
    seconds: list[float] = field(default_factory=list)
    first_output: Any = None

    @property
    def name(self) -> str:
        return self.engine + (self.setting and f" ({self.setting})")

    @property
    def is_command(self) -> bool:
        return self.engine.endswith("by command")

    @property
    def is_ours(self) -> bool:
        return self.engine.startswith("attend")

    @property
    def median(self) -> float:
        return statistics.median_low(self.seconds)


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


def contenders(
    groups: list[list[Any]], cost: Callable[[Any], float], margin: float = FAR_BEHIND
) -> list[Any]:
    """Those that are near the best in any of their groups."""
    near = (one for group in groups for one in group if cost(one) <= margin * min(map(cost, group)))
    return list(dict.fromkeys(near))


def take_turn(entrant: Entrant, first_call: int) -> list[float]:
    wait_until_idle()
    seconds: list[float] = []
    while sum(seconds) < TURN_SECONDS and len(seconds) < entrant.most_calls:
        fitting = math.ceil((TURN_SECONDS - sum(seconds)) / min(seconds or entrant.seconds))
        count = min(fitting, entrant.most_calls - len(seconds))
        seconds += entrant.time_calls(range(first_call + len(seconds), first_call + len(seconds) + count))
    return seconds


def compete(classes: list[list[Entrant]], rounds: int) -> None:
    """Fills each entrant's seconds and first output. One that is in several classes is timed once for all."""
    entrants = list(dict.fromkeys(entrant for members in classes for entrant in members))
    for entrant in entrants:
        wait_until_idle()
        entrant.seconds = entrant.time_calls(range(1))
        entrant.first_output = entrant.last_output()

    rivals = [[entrant for entrant in members if not entrant.is_ours] for members in classes]
    peers = [entrant for entrant in entrants if not entrant.is_ours]
    is_long = min(entrant.median for entrant in peers or entrants) > LONG_SECONDS
    for number in range(1, min(rounds, LONG_ROUNDS)) if is_long else range(rounds):
        near = contenders(rivals, lambda entrant: min(entrant.seconds)) if number > 0 else peers
        for entrant in entrants:
            if entrant.is_ours or entrant in near:
                seconds = take_turn(entrant, 1 + number * MOST_CALLS)
                entrant.seconds = (entrant.seconds if number > 0 else []) + seconds


def fastest(entrants: list[Entrant]) -> Entrant:
    return min(entrants, key=lambda entrant: entrant.median)


def result_of(workload: str, entrants: list[Entrant]) -> Result:
    peer = fastest([entrant for entrant in entrants if not entrant.is_ours])
    ours = fastest([entrant for entrant in entrants if entrant.is_ours and not entrant.is_command])
    commands = [entrant for entrant in entrants if entrant.is_command]
    return Result(
        workload=workload,
        ratio=round(peer.median / ours.median, 2),
        by_command=round(peer.median / fastest(commands).median, 2) if commands else None,
        attend=f"{milliseconds(ours.median)} ms",
        peer=with_version(peer.engine),
    )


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
        self.attend_is_right = True
        self.results: dict[str, Result] = {}  # of the workloads that have a peer, and where attend is right
        self.rows: list[dict[str, str]] = []
        self.ratios: dict[str, list[float]] = {}

    def add(self, workload: str, entrants: list[Entrant]) -> dict[str, str]:
        """Runs a workload. The first peer's output is taken as right. The caller may add cells to the row."""
        note(f"{self.title}: {workload}")
        compete([entrants], self.rounds)
        judge = next((entrant for entrant in entrants if not entrant.is_ours), entrants[0])
        return self.record(workload, entrants, judge.name, judge.first_output)

    def record(self, workload: str, entrants: list[Entrant], judge: str, expected: Any) -> dict[str, str]:
        """Adds entrants that have competed. A peer that is wrong is named, and still has to be beaten."""
        gaps = {entrant: output_gap(entrant.first_output, expected, self.measure) for entrant in entrants}
        wrong = [entrant for entrant in entrants if gaps[entrant] > self.tolerance]
        engines = dict.fromkeys(entrant.engine for entrant in entrants)
        bests = [fastest([entrant for entrant in entrants if entrant.engine == name]) for name in engines]

        row = {"workload": workload}
        for best in bests:
            row[f"{best.engine}, ms"] = milliseconds(best.median) + (best.setting and f" ({best.setting})")
        if peers := [best.median for best in bests if not best.is_ours]:
            for ours in (best for best in bests if best.is_ours):
                column = ours.engine.replace("attend", "ratio")
                self.ratios.setdefault(column, []).append(min(peers) / ours.median)
                row[column] = f"{self.ratios[column][-1]:.2f}"
        our_gap = max(gap for entrant, gap in gaps.items() if entrant.is_ours)
        row[f"attend's {self.measure} gap in output"] = f"{our_gap:.1e}"
        if wrong:
            row[f"WRONG, against {judge}"] = "; ".join(f"{one.name} by {gaps[one]:.1e}" for one in wrong)
        if any(entrant.is_ours for entrant in wrong):
            self.attend_is_right = False
        elif peers:
            self.results[workload] = result_of(workload, entrants)
        self.rows.append(row)
        return row

    def print(self) -> bool:
        """Returns whether all of attend's outputs were right."""
        rows = list(self.rows)
        if len(rows) > 1 and self.ratios:
            for name, summarize in (("geometric mean", statistics.geometric_mean), ("minimum", min)):
                summary = {column: f"**{summarize(ratios):.2f}**" for column, ratios in self.ratios.items()}
                rows.append({"workload": name} | summary)
        if rows:
            print_table(self.title, rows, is_late=lambda c: c != "workload" and not c.endswith(", ms"))
        return self.attend_is_right
