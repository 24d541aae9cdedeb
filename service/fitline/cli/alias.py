"""`fitline alias`."""

import click

from fitline.cli.calling import print_json, with_client
from fitline.cli.terminal import Exit, Stop
from fitline.client import Alias, Client
from fitline.outputs.layout import printable


@click.command()
@click.argument("reference", metavar="NAME[@ALIAS]")
@click.argument("version", type=int, required=False)
@click.option("--delete", is_flag=True, help="Remove NAME@ALIAS. Its version stays.")
@with_client
def alias(client: Client, as_json: bool, reference: str, version: int | None, delete: bool) -> None:
    """Point NAME@ALIAS at a VERSION, or list the aliases of NAME."""
    name, _, alias_name = reference.partition("@")
    if alias_name and version is not None and not delete:
        moved = client.set_alias(name, alias_name, version)
        if as_json:
            print_json(moved)
        else:
            before = f" It was version {moved.previous_version}." if moved.previous_version else ""
            click.echo(_sentence(moved) + before)
    elif alias_name and version is None and delete:
        client.delete_alias(name, alias_name)
    elif not alias_name and version is None and not delete:
        aliases = client.aliases(name)
        if as_json:
            print_json({"aliases": aliases})
        else:
            for each in aliases:
                click.echo(_sentence(each))
    else:
        raise Stop(
            Exit.USAGE,
            "Write NAME@ALIAS VERSION to set an alias, NAME@ALIAS --delete to remove it, or NAME "
            "to list them.",
        )


def _sentence(alias: Alias) -> str:
    return printable(f"{alias.name}@{alias.alias} is version {alias.version}.")
