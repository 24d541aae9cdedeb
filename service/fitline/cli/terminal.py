"""What the commands say beside their result: progress, and why they stopped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

import click

from fitline.outputs.layout import printable


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNREACHABLE = 3
    FAILED = 4
    CHECK_FAILED = 5  # The call worked, and found drift or a model that falls short.


class Stop(click.ClickException):
    """Ends the command with a message and an exit status."""

    def __init__(self, status: Exit, message: str) -> None:
        super().__init__(printable(message))
        self.exit_code = status  # type: ignore[misc]


@contextmanager
def progress(label: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Give the function that moves the bar on. There is a bar only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=unit == "B", leave=False) as bar:
        yield bar.update
