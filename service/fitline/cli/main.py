"""The command's entry point."""

import click

from fitline import __version__
from fitline.cli.serve import serve


@click.group()
@click.version_option(__version__)
def main() -> None:
    """Fit regression models over HTTP."""


main.add_command(serve)
