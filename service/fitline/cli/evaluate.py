"""`fitline evaluate`."""

from collections.abc import Iterator
from typing import IO, Any

import click

from fitline.api.queries import EvaluateQuery
from fitline.cli.calling import print_json, print_lines, with_client, with_progress
from fitline.cli.flags import flags_of, given
from fitline.cli.terminal import Exit
from fitline.client import Client, Evaluation


@click.command()
@click.argument("model")
@click.argument("file", type=click.File("rb"))
@flags_of(EvaluateQuery)
@click.option(
    "--require",
    type=click.Choice(["not-worse", "better"]),
    default="not-worse",
    show_default=True,
    help="With --against: what MODEL must be for the exit status to be 0, and not 5.",
)
@with_client
def evaluate(
    client: Client, as_json: bool, model: str, file: IO[bytes], require: str, **flags: Any
) -> None:
    """Score a model on a file of labelled rows, alone or against another model."""
    against = flags["against"]
    if require == "better" and against is None:
        raise click.UsageError("--require goes with --against.")
    with with_progress(file) as rows:
        result = client.evaluate(model, rows, **given(flags))
    if as_json:
        print_json(result)
    else:
        print_lines(_lines(result, model, against), result.warnings)
    better = result.get("better")  # None if the rows cannot tell, or there is no other model.
    passes = better == result.model_id or (better is None and require == "not-worse")
    if not passes:
        raise click.exceptions.Exit(Exit.CHECK_FAILED)


def _lines(result: Evaluation, model: str, against: str | None) -> Iterator[str]:
    yield f"{model}: {_in_a_line(result.metrics)}"
    if against is None:
        return
    yield f"{against}: {_in_a_line(result.against['metrics'])}"
    test = result.comparison
    if result.better is None:
        verdict = "These rows cannot tell which is better"
    else:
        verdict = f"{model if result.better == result.model_id else against} is better"
    p_value = "" if test["p_value"] is None else f" (p = {test['p_value']:.2g})"
    yield f"{verdict} by {test['metric']}{p_value}. Rows left out: {test['rows_left_out']}."


def _in_a_line(metrics: dict[str, Any]) -> str:
    figures = (
        f"{name} {value:.6g}"
        for name, value in metrics.items()
        if name != "rows" and value is not None
    )
    return ", ".join([f"{metrics['rows']} rows", *figures])
