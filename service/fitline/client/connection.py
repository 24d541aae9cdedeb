"""Sends requests to one server, tries again where that is safe, and words what went wrong."""

import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
import orjson

from fitline.client.errors import FitlineError, invalid_argument
from fitline.client.request import Request, header_value

_CONNECT_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30
_TEMPORARY_STATUSES = (429, 502, 503, 504)
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout)
_CONNECTION_LOST = (httpx.NetworkError, httpx.RemoteProtocolError)


class Connection:
    """A pool of HTTP connections to one server. Every failure comes out as a `FitlineError`."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None, retries: int) -> None:
        base = _parse_url(url)
        key = header_value(api_key or "", "API key")
        is_local = base.host in ("127.0.0.1", "::1", "localhost")
        self._address = base.copy_with(username=None, password=None)  # For messages.
        self._retries = retries
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=timeout or _CONNECT_SECONDS),
            mounts={f"all://{base.netloc.decode()}": None} if is_local else None,  # No proxy.
        )

    def content(self, request: Request) -> bytes:
        """Fetch the body of a successful reply."""
        with self._translate_errors():
            return self._send(request, stream=False).content

    def json(self, request: Request) -> dict[str, Any]:
        """Fetch the object in a successful reply."""
        with self._translate_errors():
            response = self._send(request, stream=False)
        if (document := _json_object(response)) is None:
            raise self._unexpected(response)
        return document

    @contextmanager
    def stream(self, request: Request) -> Iterator[httpx.Response]:
        """Give a successful reply whose body is still to come. That body gets no second try."""
        with self._translate_errors(), closing(self._send(request, stream=True)) as response:
            yield response

    def close(self) -> None:
        self._http.close()

    def _send(self, request: Request, stream: bool) -> httpx.Response:
        tries = 0
        while True:
            tries += 1
            try:
                response = self._http.send(request.build(self._http), stream=stream)
                if response.is_success and not _is_web_page(response):
                    return response
                response.read()
            except httpx.TransportError as error:
                is_safe = isinstance(error, _NOT_CONNECTED) or (
                    isinstance(error, _CONNECTION_LOST) and request.is_repeatable
                )
                if not (is_safe and self._can_repeat(request, tries)):
                    raise
                _pause(tries)
            else:
                is_safe = response.status_code in _TEMPORARY_STATUSES and request.is_repeatable
                if not (is_safe and self._can_repeat(request, tries)):
                    raise self._refusal(response)
                _pause(tries, response.headers.get("Retry-After", ""))

    def _can_repeat(self, request: Request, tries: int) -> bool:
        return tries <= self._retries and (request.body is None or request.body.rewind())

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise invalid_argument(f"The options cannot be written in a URL: {error}.") from None
        except (httpx.ReadTimeout, httpx.WriteTimeout, httpx.PoolTimeout) as error:
            detail = f"{self._address} was silent for too long. Raise the client's `timeout`."
            raise FitlineError("timeout", detail) from error
        except httpx.RequestError as error:
            raise FitlineError(
                "unreachable",
                f"No answer from {self._address} ({error}). Start a server with `fitline serve`, "
                "or give another URL.",
            ) from error

    def _refusal(self, response: httpx.Response) -> FitlineError:
        problem = _json_object(response) or {}
        if "code" not in problem or "detail" not in problem:
            return self._unexpected(response)
        return FitlineError(problem["code"], problem["detail"], response.status_code, problem)

    def _unexpected(self, response: httpx.Response) -> FitlineError:
        return FitlineError(
            "unexpected_reply",
            f"{self._address} answered {response.status_code} {response.reason_phrase}, but not "
            "as fitline does. Check the URL and any gateway.",
            response.status_code,
        )


def _parse_url(url: str) -> httpx.URL:
    refusal = invalid_argument("The URL must be like http://HOST:PORT or https://HOST/PREFIX.")
    try:
        base = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        raise refusal from None
    if base.scheme not in ("http", "https") or not base.host or not 0 < (base.port or 1) < 2**16:
        raise refusal
    return base


def _is_web_page(response: httpx.Response) -> bool:
    """Whether a reply is HTML, as a gateway's sign-in page is. No call of ours gives any."""
    return bool(response.headers.get("Content-Type", "").startswith("text/html"))


def _json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        document = orjson.loads(response.content)
    except orjson.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def _pause(tries: int, retry_after: str = "") -> None:
    """Wait twice as long after each try, with jitter so that clients do not return together."""
    asked = int(retry_after) if retry_after.isdecimal() else 0
    seconds = max(asked, _FIRST_PAUSE_SECONDS * 2 ** min(tries - 1, 10))
    time.sleep(min(seconds * random.uniform(1, 1.5), _LONGEST_PAUSE_SECONDS))
