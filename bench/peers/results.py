"""The stored results: a file in bench/results for each processor, instruction set and number of cores."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "results"
LABELS = "fp32's labels"  # a kind of classification


@dataclass(kw_only=True)
class Result:
    suite: str = ""
    kind: str = ""  # the class of precisions
    workload: str
    ratio: float  # the fastest peer's time over attend's
    by_command: float | None = None  # the same, for the command
    attend: str  # its time or its rate, with the unit
    peak_share: float | None = None
    peer: str
    build: str = ""


@dataclass
class Machine:
    processor: str
    instruction_set: str
    cores: int
    results: list[Result] = field(default_factory=list)

    @property
    def path(self) -> Path:
        name = f"{self.processor} {self.instruction_set} {self.cores} cores".lower()
        return FOLDER / f"{re.sub('[^a-z0-9]+', '-', name)}.json"

    def of(self, suite: str, kind: str) -> list[Result]:
        return [result for result in self.results if (result.suite, result.kind) == (suite, kind)]

    def save(self) -> None:
        """One result on each line, so that a change is easy to read."""
        facts = json.dumps({key: value for key, value in asdict(self).items() if key != "results"})
        lines = [json.dumps({k: v for k, v in asdict(r).items() if v is not None}) for r in self.results]
        self.path.write_text(facts[:-1] + ', "results": [\n' + ",\n".join(lines) + "\n]}\n")


def load(path: Path) -> Machine:
    stored = json.loads(path.read_text())
    return Machine(**stored | {"results": [Result(**result) for result in stored["results"]]})


def store(machine: Machine, results: list[Result], whole: bool) -> None:
    """Each replaces its workload's result. If they are `whole`, they replace all of their suite and kind."""
    stored = load(machine.path) if machine.path.exists() else machine
    replaced = {(result.suite, result.kind) for result in results if whole}
    kept = [result for result in stored.results if (result.suite, result.kind) not in replaced]
    latest = {(result.suite, result.kind, result.workload): result for result in kept + results}
    stored.results = sorted(latest.values(), key=lambda result: (result.suite, result.kind))
    stored.save()
