"""`fitline predict`."""

import sys
from pathlib import Path
from typing import IO, Any

import click

from fitline.api.queries import PredictQuery
from fitline.cli.client import Client, upload, with_client
from fitline.cli.flags import flags_of, given
from fitline.outputs.text import printable

_FORMATS = {
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".arrow": "application/vnd.apache.arrow.file",
}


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
def predict(client: Client, model: str, file: IO[bytes], output: str, **flags: Any) -> None:
    """Print a file as CSV with a column of predictions.

    MODEL is an id, a name, name@version or name@alias. FILE may be - for standard input.
    """
    accept = _FORMATS.get(Path(output).suffix.lower(), "text/csv")
    query = given(flags) | {"model_id": model}
    with client.call("POST", "/predict", accept, params=query, **upload(file)) as response:
        if output == "-" and sys.stdout.isatty():
            for line in response.iter_lines():
                click.echo(printable(line))
        else:
            with click.open_file(output, "wb", lazy=True) as target:
                for chunk in response.iter_bytes():
                    target.write(chunk)
    if warnings := response.headers.get("Fitline-Warnings"):
        click.echo(f"Rows with warnings: {printable(warnings)}. --json explains them.", err=True)
