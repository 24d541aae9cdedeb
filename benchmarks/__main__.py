"""Time fitline against its peers, and check that their answers agree."""

import argparse
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.cases import CASES, LIGHT_RIVALS
from benchmarks.data import Data
from benchmarks.figures import COLUMNS, RESULTS, hardware, rows, save

LINE = "{:<26}{:<36}{:<16}{:>11}{:>11}{:>9}{:>10}  {:<5}{}"


class Sides:
    """Each side starts when a case first needs it, and stops once none does."""

    def __init__(self):
        self._running = {}

    def get(self, kind):
        if kind not in self._running:
            side = self._running[kind] = kind()
            side.start()
        return self._running[kind]

    def keep_only(self, kinds=()):
        with ExitStack() as stopping:
            for kind in set(self._running) - set(kinds):
                stopping.callback(self._running.pop(kind).stop)


def matches(case, pattern):
    if pattern == "targets":
        return bool(case.targets)
    if pattern == "light":
        return case.rival in LIGHT_RIVALS and not matches(case, "huge")
    return fnmatchcase(case.name, pattern) or case.name.startswith(f"{pattern}/")


def measure(case, sides, seed, smoke):
    pair = [sides.get(case.ours), sides.get(case.rival)]
    with tempfile.TemporaryDirectory(prefix="fitline-benchmark-") as folder:
        data = Data(case.shape, seed, smoke, Path(folder))
        figures = case.procedure(case, data, pair, smoke)
    return {
        "size": str(data.shape),
        "rival": case.rival.label,
        "figures": [asdict(figure) for figure in figures],
        "seed": seed,
        "date": str(date.today()),
        "hardware": hardware(),
        "versions": {side.label: side.versions() for side in pair},
    }


def run(cases, seed, smoke, results):
    """The names of the cases that failed."""
    sides, failed = Sides(), []
    print(LINE.format(*COLUMNS))
    try:
        for at, case in enumerate(cases):
            needed = [kind for later in cases[at:] for kind in (later.ours, later.rival)]
            sides.keep_only(() if case.fresh else needed)
            try:
                result = measure(case, sides, seed, smoke)
                print(*(LINE.format(*row) for row in rows(case.name, result)), sep="\n", flush=True)
            except (RuntimeError, OSError) as error:
                print(f"{case.name:<26}FAILED: {error}", flush=True)
                result = None
                failed.append(case.name)
                sides.keep_only()
            if results:
                save(results, case.name, result)
    finally:
        sides.keep_only()
    return failed


def main():
    groups = ", ".join(dict.fromkeys(case.name.partition("/")[0] for case in CASES))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        help=f"a group ({groups}), a case, a pattern such as '*json*', `targets` for the cases "
        "with a ratio to reach, or `light` for those that need no heavy peer; by default "
        "every group but huge",
    )
    parser.add_argument("--seed", type=int, default=0, help="draws the shapes and the data")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, to check the answers")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    parser.add_argument("--results", type=Path, help="by default results.json, or none if --smoke")
    told = parser.parse_args()

    for pattern in told.patterns:
        if not any(matches(case, pattern) for case in CASES):
            parser.error(f"no case matches {pattern!r}; --list names them")
    if told.patterns:
        cases = [case for case in CASES if any(matches(case, each) for each in told.patterns)]
    else:
        cases = [case for case in CASES if told.list or not matches(case, "huge")]
    if told.list:
        for case in cases:
            print(f"{case.name:<26}{case.shape!s:<36}{case.rival.label}")
        return
    if told.smoke:
        print("Smoke run: the answers are checked, but the figures mean nothing.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    results = told.results or (None if told.smoke else RESULTS)
    try:
        failed = run(cases, told.seed, told.smoke, results)
    except KeyboardInterrupt:
        sys.exit("Stopped.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
