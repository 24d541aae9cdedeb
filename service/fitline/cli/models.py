"""`fitline models`."""

import click

from fitline.cli.calling import print_json, with_client
from fitline.cli.terminal import Exit, Stop
from fitline.client import Client
from fitline.outputs.text import listing_text


@click.command()
@click.argument("model", required=False)
@click.option("--name", help="List only the versions of this name.")
@click.option("--delete", is_flag=True, help="Delete MODEL.")
@with_client
def models(
    client: Client, as_json: bool, model: str | None, name: str | None, delete: bool
) -> None:
    """List the stored models, or show one.

    MODEL is an id, a name for its newest version, name@version or name@alias.
    """
    if delete:
        if not model:
            raise Stop(Exit.USAGE, "Say which model to delete.")
        client.delete(model)
    elif model and as_json:
        print_json(client.model(model))
    elif model:
        click.echo(client.summary(model), nl=False)
    elif as_json:
        print_json({"models": client.models(name or None), "next": None})
    else:
        click.echo(listing_text(client.models(name or None)), nl=False)
