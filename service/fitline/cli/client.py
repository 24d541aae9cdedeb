"""Calls to a server, and the flags that say which."""

import functools
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import click
import httpx

from fitline import container
from fitline.cli.terminal import Exit, Stop, progress

_CHUNK_BYTES = 1 << 20


class Client:
    def __init__(self, url: str, api_key: str | None, as_json: bool) -> None:
        self.as_json = as_json
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise Stop(Exit.USAGE, "The API key holds a character that no key has. Copy it again.")
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Stop(Exit.USAGE, f"--url is not a URL: {error}") from None
        if (
            base.scheme not in ("http", "https")
            or not base.host
            or not 0 < (base.port or 1) < 2**16
        ):
            raise Stop(Exit.USAGE, "--url must be like http://HOST:PORT or https://HOST/PREFIX.")
        self._place = base.copy_with(username=None, password=None)
        local = base.host in ("127.0.0.1", "::1", "localhost")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else {},
            timeout=httpx.Timeout(None, connect=10),  # A large fit takes as long as it takes.
            mounts={f"all://{base.netloc.decode()}": None} if local else None,  # No proxy.
        )

    @contextmanager
    def call(
        self, method: str, path: str, accept: str = "application/json", **request: Any
    ) -> Iterator[httpx.Response]:
        """A successful response, not yet read. Anything else stops the command."""
        headers = {"Accept": "application/json" if self.as_json else accept}
        headers |= request.pop("headers", {})
        try:
            with self._http.stream(method, path, headers=headers, **request) as response:
                if not response.is_success:
                    raise self._failure(response)
                yield response
        except httpx.RequestError as error:
            raise Stop(
                Exit.UNREACHABLE,
                f"No answer from {self._place} ({error}). Start a server with `fitline serve`, "
                "or name another with --url.",
            ) from None

    def show(self, method: str, path: str, **request: Any) -> None:
        """Print the model that a call gives."""
        with self.call(method, path, "text/plain", **request) as response:
            response.read()
        click.echo(response.text, nl=self.as_json)

    def _failure(self, response: httpx.Response) -> Stop:
        response.read()
        status = Exit.REFUSED if response.is_client_error else Exit.FAILED
        if response.headers.get("content-type") != "application/problem+json":
            answer = f"{response.status_code} {response.reason_phrase}"
            return Stop(status, f"{self._place} answered {answer}. Check --url and any gateway.")
        if self.as_json:
            click.echo(response.text)
        detail = response.json()["detail"]
        if response.status_code == 401:
            detail += " Give it with --api-key or FITLINE_API_KEY."
        return Stop(status, detail)


def upload(file: IO[bytes]) -> dict[str, Any]:
    """The arguments of `Client.call` that send a file without holding it."""
    facts = os.fstat(file.fileno())
    size = facts.st_size - file.tell() if stat.S_ISREG(facts.st_mode) else None
    headers = {"Content-Length": str(size)} if size else {}
    return {"content": _chunks(file, size), "headers": headers}


def _chunks(file: IO[bytes], size: int | None) -> Iterator[bytes]:
    with progress("Sending", size, "B") as advance:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
            advance(len(chunk))


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags that every client command has, and passes a `Client` in their place."""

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
        command(Client(url, api_key, as_json), **arguments)

    return run
