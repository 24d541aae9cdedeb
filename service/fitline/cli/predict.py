"""`fitline predict`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click

from fitline.api.queries import PredictQuery
from fitline.cli.calling import with_client, with_progress
from fitline.cli.flags import flags_of, given
from fitline.cli.terminal import Exit, Stop
from fitline.client import Client
from fitline.outputs.layout import printable


@click.command()
@click.argument("model")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    default="-",
    help="Write here, not to standard output. .parquet, .arrow and .json choose that format.",
)
@flags_of(PredictQuery, without={"model_id"})
@with_client
def predict(
    client: Client, as_json: bool, model: str, file: IO[bytes], output: str, **flags: Any
) -> None:
    """Print a file as CSV with a column of predictions.

    MODEL is an id, a name, name@version or name@alias. FILE may be - for standard input.
    """
    format = "json" if as_json else None
    with _opened(output) as target, with_progress(file) as rows:
        warnings = client.predict_to_file(model, rows, target, format=format, **given(flags))
    if warnings:
        counts = ", ".join(f"{code}={count}" for code, count in warnings.items())
        click.echo(f"Rows with warnings: {printable(counts)}. --json explains them.", err=True)


@contextmanager
def _opened(output: str) -> Iterator[IO[bytes]]:
    """Give the file to write. A terminal gets its content afterwards, made safe to show."""
    if output != "-" or not sys.stdout.isatty():
        try:
            # Being lazy, it leaves an old file alone until there is something to write.
            with click.open_file(output, "wb", lazy=True) as file:
                yield file
        except click.FileError as error:
            raise Stop(Exit.USAGE, f"Cannot write {output}: {error.message}.") from None
        return
    with tempfile.TemporaryFile(prefix="fitline-") as file:
        yield file
        file.seek(0)
        for line in file:
            click.echo(printable(line.decode(errors="replace").rstrip("\r\n")))
