"""What the commands that call a server share: its flags, and how results and failures show."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import click
import orjson

from fitline import container
from fitline.cli.terminal import Exit, Stop, progress
from fitline.client import Client, FitlineError
from fitline.client.uploads import remaining_bytes
from fitline.outputs.layout import printable


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that every client command has. It gets a `Client`, and `as_json`."""

    @click.option(
        "--url",
        envvar="FITLINE_URL",
        show_envvar=True,
        default=lambda: f"http://127.0.0.1:{container.port()}",
        help="The server. By default http://127.0.0.1:8000, or the port in FITLINE_PORT or PORT.",
    )
    @click.option("--api-key", envvar="FITLINE_API_KEY", show_envvar=True, help="Your API key.")
    @click.option("--json", "as_json", is_flag=True, help="Print the server's JSON, for scripts.")
    @functools.wraps(command)
    def run(url: str, api_key: str | None, as_json: bool, **arguments: Any) -> None:
        try:
            with Client(url, api_key) as client:
                command(client, as_json, **arguments)
        except FitlineError as error:
            if as_json and error.problem:
                print_json(error.problem)
            raise _stop_for(error) from None

    return run


def print_json(value: object) -> None:
    click.echo(orjson.dumps(value))


def print_lines(lines: Iterable[str], warnings: list[dict[str, Any]]) -> None:
    """Print a result, and its warnings to standard error."""
    for line in lines:
        click.echo(printable(line))
    for warning in warnings:
        click.echo(printable(f"Warning: {warning['message']}"), err=True)


@contextmanager
def with_progress(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Give the file so that, on a terminal, reading it moves a bar."""
    if not sys.stderr.isatty():
        yield file
        return
    from tqdm.utils import CallbackIOWrapper

    with progress("Sending", remaining_bytes(file), "B") as advance:
        watched: Any = CallbackIOWrapper(advance, file, "read")
        yield watched


def _stop_for(error: FitlineError) -> Stop:
    if error.code == "invalid_argument":
        return Stop(Exit.USAGE, error.detail)
    if error.status is None:
        return Stop(Exit.UNREACHABLE, f"{error.detail} --url sets it.")
    if error.code == "unauthorized":
        return Stop(Exit.REFUSED, f"{error.detail} Give it with --api-key or FITLINE_API_KEY.")
    return Stop(Exit.REFUSED if 400 <= error.status < 500 else Exit.FAILED, error.detail)
