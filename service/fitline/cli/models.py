"""`fitline models`."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import click

from fitline.cli.client import Client, with_client
from fitline.cli.terminal import Exit, Stop
from fitline.outputs.text import listing_text


@click.command()
@click.argument("model", required=False)
@click.option("--name", help="List only the versions of this name.")
@click.option("--delete", is_flag=True, help="Delete MODEL.")
@with_client
def models(client: Client, model: str | None, name: str | None, delete: bool) -> None:
    """List the stored models, or show one.

    MODEL is an id, a name for its newest version, name@version or name@alias.
    """
    path = "/models/" + quote(model or "", safe="@").replace(".", "%2E")  # ".." is no folder here.
    if delete and not model:
        raise Stop(Exit.USAGE, "Say which model to delete.")
    if delete:
        with client.call("DELETE", path):
            pass
    elif model:
        client.show("GET", path)
    elif client.as_json:
        click.echo(json.dumps({"models": list(_all(client, name)), "next": None}))
    else:
        click.echo(listing_text(_all(client, name)), nl=False)


def _all(client: Client, name: str | None) -> Iterator[dict[str, Any]]:
    query = {"name": name} if name else {}
    while True:
        with client.call("GET", "/models", params=query) as response:
            page = json.loads(response.read())
        yield from page["models"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]
