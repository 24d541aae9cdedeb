"""`fitline serve`."""

import importlib
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click
from pydantic import ValidationError

from fitline import container
from fitline.cli.threads import thread_variables
from fitline.errors import Refusal
from fitline.settings import Settings


def _settings_as_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, field in reversed(Settings.model_fields.items()):
        flag, default = f"--{name.replace('_', '-')}", field.default
        if field.annotation is bool and default:
            flag += f"/--no-{flag[2:]}"
        text = field.description
        if default and isinstance(default, int | float | str):
            text = f"{text} [default: {default}]"
        command = click.option(
            flag, name, default=None, is_flag=field.annotation is bool, help=text
        )(command)
    return command


@click.command()
@_settings_as_options
def serve(**flags: Any) -> None:
    """Run the service. Each flag is also a FITLINE_* environment variable."""
    # Workers are new processes, and the environment is how they get their settings.
    os.environ.update(
        {
            f"FITLINE_{name.upper()}": str(value)
            for name, value in flags.items()
            if value is not None
        }
    )
    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{name}: " for name in first["loc"])
        raise click.UsageError(place + first["msg"].removeprefix("Value error, ")) from None
    os.environ.update(thread_variables(container.cpus(), settings.workers, os.environ))
    with ExitStack() as cleanup:
        if settings.workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fitline-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        try:
            _run(settings)
        except Refusal as refusal:
            raise click.ClickException(refusal.detail) from None


def _free_port(settings: Settings) -> int:
    """The port that was asked for, or for 0 one that the system picks."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        with socket.create_server((settings.host, settings.port), family=family) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen: {error.strerror}. Choose another --port or --host."
        ) from None


def _run(settings: Settings) -> None:
    # Imported only now: --help stays quick, and numpy and polars find their threads set.
    import logging.config

    import uvicorn

    from fitline.api.telemetry import LOGGING
    from fitline.registry.store import Store

    logging.config.dictConfig(LOGGING)
    port = _free_port(settings)
    store = Store(settings)  # A store that cannot be opened stops the start here, in plain words.
    store.close()
    if settings.workers == 1:  # Loading takes a second, which should not follow the line below.
        importlib.import_module("fitline.api.app")
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    logging.getLogger("fitline").info(
        f"Serving http://{host}:{port} with the store {store.location}"
    )
    uvicorn.run(
        "fitline.api.app:create_app",
        factory=True,
        host=settings.host,
        port=port,
        workers=settings.workers,
        ws="none",
        log_config=LOGGING,
        access_log=False,
        proxy_headers=False,  # The gate needs the peer's own address to know whom to believe.
        server_header=False,
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_lame_duck=settings.lame_duck_seconds,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=30,
    )
