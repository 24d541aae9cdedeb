"""A fit on several files as one table. Each file is a shard, read here or by a cluster's worker."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Any, TypeVar

from pydantic import ValidationError

from fitline.api.queries import FitQuery
from fitline.cli.terminal import Exit, Stop, progress
from fitline.errors import Refusal
from fitline.fitting.train import train
from fitline.limits import Limits, Meter
from fitline.record.document import export
from fitline.tables.cells.arrays import joined
from fitline.tables.formats.header import no_rows
from fitline.tables.joining import HEAD_ROWS, first_rows
from fitline.tables.options import Reading
from fitline.tables.reader import open_data
from fitline.tables.table import Table

Result = TypeVar("Result")
# Runs calls, and gives each one's position and result as it finishes.
Runner = Callable[[Sequence[Callable[[], Any]]], Iterable[tuple[int, Any]]]
# These protect a server from its clients. The limits on a model's size hold, as it must be stored.
_UNCAPPED = {"max_work": math.inf, "max_body_bytes": 2**62, "max_buffered_bytes": 2**62}


def fit_files(
    paths: list[str], flags: dict[str, Any], scheduler: str | None, workers: int | None
) -> bytes:
    """Fit a model to files, and give its export, which POST /models takes."""
    try:
        options, meter = _validated(flags)
        with _runner(scheduler, workers, len(paths)) as run:
            source = Files([os.path.abspath(path) for path in paths], options.reading(meter), run)
            return export(train(source, options.fit_options(), options, meter), options.name)
    except Refusal as refusal:
        raise Stop(Exit.REFUSED, refusal.detail) from None


def _validated(flags: dict[str, Any]) -> tuple[FitQuery, Meter]:
    """Validate the flags, and the limits that the environment sets."""
    from_environment = {
        name: value
        for name in Limits.model_fields
        if (value := os.environ.get(f"FITLINE_{name.upper()}"))
    }
    try:
        limits = Limits.model_validate(from_environment | _UNCAPPED)
        return FitQuery.model_validate(flags), Meter(limits)
    except ValidationError as error:
        from fitline.api.problems import invalid

        raise invalid(error.errors()) from None


def _runner(
    scheduler: str | None, workers: int | None, files: int
) -> AbstractContextManager[Runner]:
    if scheduler is None:
        return nullcontext(lambda calls: enumerate(call() for call in calls))
    from fitline.cli.cluster import connect

    return connect(scheduler, workers or min(files, os.cpu_count() or 1))


@dataclass
class Files:
    """`Shards`, one for each file."""

    paths: list[str]
    reading: Reading
    run: Runner

    def __post_init__(self) -> None:
        self._passes = count(1)

    def __len__(self) -> int:
        return len(self.paths)

    def head(self) -> Table:
        return self._gather("Reading the columns", [partial(_head, self.paths, self.reading)])[0]

    def map(self, task: Callable[[int, Iterable[Table]], Result]) -> list[Result]:
        calls = [
            partial(_on_file, partial(task, shard), path, self.reading)
            for shard, path in enumerate(self.paths)
        ]
        return self._gather(f"Pass {next(self._passes)}", calls)

    def _gather(self, label: str, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        results = {}
        with progress(label, len(calls), "file") as advance:
            for position, result in self.run(calls):
                results[position] = result
                advance(1)
        return [results[position] for position in range(len(calls))]


def _on_file(task: Callable[[Iterable[Table]], Result], path: str, reading: Reading) -> Result:
    with _naming(path):
        return task(_tables(path, reading))


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Put a file's path in front of whatever goes wrong with it."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(refusal.code, f"{path}: {refusal.detail}", refusal.facts) from None
    except OSError as error:
        raise Refusal(
            "unreadable_file",
            f"{path}: {error.strerror or error}. On a cluster, every worker must be able to "
            "read it at that path.",
        ) from None


def _tables(path: str, reading: Reading) -> Iterator[Table]:
    """Read a file's tables. One without rows is an empty shard, not a fault."""
    with open(path, "rb") as file:
        try:
            data = open_data(file, reading)
            if isinstance(data, bytes):
                from fitline.api.intake import read_document
                from fitline.api.schemas import RowsBody

                yield from read_document(data, RowsBody, {}, reading)[1]
            else:
                yield from data
        except Refusal as refusal:
            if refusal.code not in ("no_rows", "empty_body"):
                raise


def _first_rows_if_any(tables: Iterable[Table]) -> Table | None:
    blocks = iter(tables)
    first = next(blocks, None)
    return None if first is None else first_rows(chain([first], blocks))


def _head(paths: list[str], reading: Reading) -> Table:
    """Read the first rows across files: a short one must not decide alone what is free text."""
    heads: list[Table] = []
    room = HEAD_ROWS
    for path in paths:
        if not room:
            break
        if table := _on_file(_first_rows_if_any, path, reading):
            heads.append(table.slice(0, room))
            room -= len(heads[-1])
    if not heads:
        raise no_rows()
    if len(heads) == 1:
        return heads[0]
    names = heads[0].names
    if heads[0].sparse:
        names = tuple(dict.fromkeys(chain.from_iterable(head.names for head in heads)))
    heads = [head.with_columns(names) for head in heads]
    cells = tuple(joined([head.column(at) for head in heads]) for at in range(len(names)))
    textual = any(head.textual for head in heads)
    return replace(heads[0], names=names, cells=cells, lines=None, textual=textual)
