"""What all adapters have in common."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import OWN, Process, environment, run


@dataclass(frozen=True)
class Trial:
    run: Callable  # The only part that is timed.
    answer: Callable  # From what `run` returned to numbers that the other side must match.
    reset: Callable = lambda: None  # Before each run.
    scale: float = 1  # For a run that does a stated share of the work.


class Side:
    label: str
    requirements: str | None = None  # The peer's own environment, if it has one.
    packages: tuple[str, ...] = ()  # Those whose versions go with the results.

    def __init__(self):
        self.bin = environment(self.requirements) if self.requirements else OWN
        self.cleanup = ExitStack()
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))

    def start(self):
        """Start the servers, and return once they answer."""

    def stop(self):
        self.cleanup.close()

    def spawn(self, *command, **variables):
        process = Process(*command, folder=self.folder, **variables)
        self.cleanup.callback(process.stop)
        return process

    def versions(self):
        script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
        found = run(self.bin / "python", "-c", script, *self.packages).split()
        return dict(zip(self.packages, found, strict=True))


def fitted(report, data):
    """A fit's answer. These figures do not depend on how terms are coded, or which are dropped."""
    train, shape = report["metrics"]["train"], data.shape
    if shape.columns >= shape.rows:  # Many slopes fit without error.
        return [train["r2"]]
    first = 2 if shape.redundant else 0
    return [train["mse"], train["r2"], *report["coefficients"][first : shape.columns]]
