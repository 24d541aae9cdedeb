"""`fitline drift`."""

from typing import IO, Any

import click

from fitline.api.queries import MoreRowsQuery
from fitline.cli.calling import print_json, print_lines, with_client, with_progress
from fitline.cli.flags import flags_of, given
from fitline.cli.terminal import Exit
from fitline.client import Client, Drift


@click.command()
@click.argument("model")
@click.argument("file", type=click.File("rb"))
@flags_of(MoreRowsQuery)
@with_client
def drift(client: Client, as_json: bool, model: str, file: IO[bytes], **flags: Any) -> None:
    """Say what in a file has moved since the model was trained, and if so exit with 5.

    If the file has the target, that and the model's error are checked too.
    """
    with with_progress(file) as rows:
        result = client.drift(model, rows, **given(flags))
    findings = _findings(result)
    if as_json:
        print_json(result)
    else:
        print_lines(findings or [f"Nothing has drifted in {result.rows} rows."], result.warnings)
    if findings:
        raise click.exceptions.Exit(Exit.CHECK_FAILED)


def _findings(result: Drift) -> list[str]:
    parts = [(column["name"], column) for column in result.columns]
    if result.target:
        parts.append((f"The target {result.target['name']}", result.target))
    if result.error:
        parts.append(("The error", result.error))
    return [f"{label}: {part['message']}" for label, part in parts if part["drifted"]]
