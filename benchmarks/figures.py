"""A measured figure, what it is held to, and how it is shown and saved."""

import json
import os
import platform
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks import HERE

RESULTS = HERE / "results.json"
COLUMNS = ("Case", "Size", "Figure", "fitline", "Rival", "Ratio", "Target", "Met", "Against")
UNITS = {
    "time": "s",
    "p99": "s",
    "throughput": "/s",
    "idle memory": " MB",
    "peak memory": " MB",
    "resident memory": " MB",
    "memory growth": "%",
    "least 90% coverage": "%",
    "most 90% coverage": "%",
}


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float
    theirs: float | None = None
    target: float | None = None  # The least ratio.
    ceiling: float | None = None  # The most that `ours` may be.
    series: list = field(default_factory=list)  # Ours and theirs by round; for a soak, s and MB.
    floor: float | None = None  # The least that `ours` may be.

    @property
    def ratio(self):
        """Above 1 where fitline is better."""
        if self.theirs is None or "R²" in self.name:
            return None
        return self.ours / self.theirs if self.name == "throughput" else self.theirs / self.ours

    @property
    def met(self):
        if self.ceiling is not None:
            return self.ours <= self.ceiling
        if self.floor is not None:
            return self.ours >= self.floor
        return self.ratio >= self.target if self.target else None

    @property
    def goal(self):
        if self.ceiling is not None:
            return f"≤ {self.show(self.ceiling)}"
        if self.floor is not None:
            return f"≥ {self.show(self.floor)}"
        return f"{self.target:g}×" if self.target else ""

    def show(self, value):
        if "R²" in self.name:
            return f"{value:.3f}"
        unit = UNITS[self.name]
        if unit == "s":
            value, unit = (value * 1000, " ms") if value < 1 else (value, " s")
        return _digits(value) + unit


def _digits(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 2}f}"


def rows(name, result):
    """A saved case as text under COLUMNS, one row for each of its figures."""
    for figure in (Figure(**saved) for saved in result["figures"]):
        paired = figure.theirs is not None
        yield (
            name,
            result["size"],
            figure.name,
            figure.show(figure.ours),
            figure.show(figure.theirs) if paired else "",
            f"{_digits(figure.ratio)}×" if figure.ratio else "",
            figure.goal,
            {True: "yes", False: "NO", None: ""}[figure.met],
            result["rival"] if paired else "",
        )


def hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def load(path):
    return json.loads(path.read_text()) if path.exists() else {}


def save(path, name, result):
    """Merged with the other cases' results, each on a line so that changes are easy to read."""
    results = sorted((load(path) | {name: result}).items())
    lines = [f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results if result]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
