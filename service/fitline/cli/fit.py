"""`fitline fit`."""

import glob
import os
from typing import Any

import click

from fitline.api.queries import FitQuery
from fitline.cli.client import Client, upload, with_client
from fitline.cli.flags import flags_of, given
from fitline.cli.terminal import Exit, Stop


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
    client: Client, files: tuple[str, ...], scheduler: str | None, workers: int | None, **flags: Any
) -> None:
    """Fit a model to files, and store it on the server.

    One file, or - for standard input, is sent to the server. Several files, or a quoted pattern
    such as 'data/*.csv', are read as one table, here or on a cluster, and only the model is sent.
    """
    paths = [path for pattern in files for path in _matches(pattern)]
    if workers and scheduler != "local":
        raise Stop(Exit.USAGE, "--workers goes with --scheduler local.")
    if len(paths) == 1 and not scheduler:
        try:
            file = click.open_file(paths[0], "rb")
        except OSError as error:
            raise Stop(Exit.USAGE, f"Cannot read {paths[0]}: {error.strerror}.") from None
        with file:
            client.show("POST", "/fit", params=given(flags), **upload(file))
        return
    if streams := [path for path in paths if not os.path.isfile(path)]:
        raise Stop(Exit.USAGE, f"{streams[0]} cannot be read twice. Save it as a file first.")
    with client.call("GET", "/models", params={"limit": 1}):
        pass  # A wrong address or key should show before the work, not after it.
    from fitline.cli.shards import fit_files

    client.show("POST", "/models", content=fit_files(paths, given(flags), scheduler, workers))


def _matches(pattern: str) -> list[str]:
    literal = pattern == "-" or os.path.exists(pattern)
    found = [pattern] if literal else sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
    if not (paths := [path for path in found if not os.path.isdir(path)]):
        hint = f" For the files in it, write '{os.path.join(pattern, '*')}'." if literal else ""
        raise Stop(Exit.USAGE, f"No file matches {pattern}.{hint}")
    return paths
