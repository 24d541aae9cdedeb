"""`fitline fit`."""

import glob
import os
from typing import Any

import click

from fitline.api.queries import FitQuery
from fitline.cli.calling import print_json, with_client, with_progress
from fitline.cli.flags import flags_of, given
from fitline.cli.terminal import Exit, Stop
from fitline.client import Client, Model


@click.command()
@click.argument("files", nargs=-1, required=True)
@flags_of(FitQuery)
@click.option(
    "--scheduler",
    metavar="ADDRESS|local",
    help="Read the files on this Dask cluster; local starts one on this machine.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Processes of the local cluster; by default one for each core.",
)
@with_client
def fit(
    client: Client,
    as_json: bool,
    files: tuple[str, ...],
    scheduler: str | None,
    workers: int | None,
    **flags: Any,
) -> None:
    """Fit a model to files, and store it on the server.

    One file, or - for standard input, is sent to the server. Several files, or a quoted pattern
    such as 'data/*.csv', are read as one table, here or on a cluster, and only the model is sent.
    """
    paths = [path for pattern in files for path in _matches(pattern)]
    if workers and scheduler != "local":
        raise Stop(Exit.USAGE, "--workers goes with --scheduler local.")
    if len(paths) == 1 and not scheduler:
        model = _fit_on_server(client, paths[0], given(flags))
    else:
        model = _fit_here(client, paths, given(flags), scheduler, workers)
    if as_json:
        print_json(model)
    else:
        click.echo(client.summary(model), nl=False)


def _fit_on_server(client: Client, path: str, options: dict[str, Any]) -> Model:
    try:
        file = click.open_file(path, "rb")
    except OSError as error:
        raise Stop(Exit.USAGE, f"Cannot read {path}: {error.strerror}.") from None
    with file, with_progress(file) as rows:
        return client.fit(rows, **options)


def _fit_here(
    client: Client,
    paths: list[str],
    options: dict[str, Any],
    scheduler: str | None,
    workers: int | None,
) -> Model:
    if streams := [path for path in paths if not os.path.isfile(path)]:
        raise Stop(Exit.USAGE, f"{streams[0]} cannot be read twice. Save it as a file first.")
    client.models(limit=1)  # A wrong address or key should show before the work, not after it.
    from fitline.cli.shards import fit_files

    return client.import_model(fit_files(paths, options, scheduler, workers))


def _matches(pattern: str) -> list[str]:
    """List the files that a pattern means. The name of a file that exists is no pattern."""
    literal = pattern == "-" or os.path.exists(pattern)
    found = [pattern] if literal else sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
    if not (paths := [path for path in found if not os.path.isdir(path)]):
        hint = f" For the files in it, write '{os.path.join(pattern, '*')}'." if literal else ""
        raise Stop(Exit.USAGE, f"No file matches {pattern}.{hint}")
    return paths
