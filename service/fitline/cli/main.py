"""The command's entry point."""

from importlib import import_module

import click

from fitline import __version__

_COMMANDS = ["serve", "fit", "predict", "evaluate", "drift", "models", "alias"]


class _Commands(click.Group):
    """Imports only the command that is run. Each has a module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"fitline.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_Commands)
@click.version_option(__version__)
def main() -> None:
    """Fit regression models over HTTP."""
