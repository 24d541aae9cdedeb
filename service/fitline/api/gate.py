"""What every request passes first and last: prefix, access, request id, metrics and log."""

import asyncio
import ipaddress
import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitline.api.access import Access
from fitline.api.call import Call, Services
from fitline.api.problems import problem, refused
from fitline.errors import Abandoned, Refusal, Unavailable

_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_PREFIX = re.compile(rb"(?:/[\w~-][\w.~-]*)+")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
log = logging.getLogger("fitline")


class _Sender:
    """Sends a reply with the gate's own headers added, and notes its status."""

    __slots__ = ("_request_id", "_send", "status")

    def __init__(self, send: Send, request_id: bytes) -> None:
        self._send, self._request_id = send, request_id
        self.status: int | None = None

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            own = (b"x-request-id", self._request_id), (b"x-content-type-options", b"nosniff")
            message["headers"] = [*message["headers"], *own]
        return self._send(message)


class Gate:
    """Wraps the framework, and answers for whatever a route raises.

    It calls the POST routes in `direct` itself: the framework's routing and dependency injection
    would take longer than a one-row prediction does.
    """

    def __init__(
        self,
        app: ASGIApp,
        direct: Mapping[str, Callable[[Call], Awaitable[Response]]],
        services: Services,
    ) -> None:
        self._app, self._direct, self._services = app, direct, services
        self._settings, self._access = services.settings, Access(services.settings)
        self._process, self._numbers = secrets.token_hex(6).encode(), itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, headers = time.perf_counter(), dict(scope["headers"])
        request_id = self._request_id(headers)
        sender, route, tenant = _Sender(send, request_id), None, ""
        try:
            path = self._path(scope, headers)
            tenant = self._access.tenant(scope, path, headers)
            call = Call(self._services, scope, receive, headers, tenant)
            if scope["method"] == "POST" and (endpoint := self._direct.get(path)):
                route = path
                response = await endpoint(call)
                await response(scope, receive, sender.send)
            else:
                scope["call"] = call
                await self._app(scope, receive, sender.send)
        except GeneratorExit:
            raise
        except BaseException as error:  # A panic in polars' Rust code is not an Exception.
            response = _failure(error, request_id.decode())
            if sender.status is None:
                await response(scope, receive, sender.send)
        finally:
            # The route's template: the path itself may hold a name, and labels must stay few.
            route = route or getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "OTHER"
            status = sender.status or Abandoned.status  # No reply was begun: the client had left.
            seconds = time.perf_counter() - began
            self._services.metrics.record(method, route, status, seconds)
            if self._settings.access_log:
                fields = {
                    "request_id": request_id.decode(),
                    "method": method,
                    "route": route,
                    "status": status,
                    "ms": round(1000 * seconds, 2),
                    "tenant": tenant or None,
                    "client": self._client(scope, headers),
                }
                log.info("request", extra={"fields": fields})

    def _request_id(self, headers: dict[bytes, bytes]) -> bytes:
        given = headers.get(b"x-request-id")
        if given and _REQUEST_ID.fullmatch(given):
            return given
        return b"%b-%d" % (self._process, next(self._numbers))

    def _path(self, scope: Scope, headers: dict[bytes, bytes]) -> str:
        """The path without the prefix, whether or not the gateway took it off."""
        prefix, path = self._settings.root_path, scope["path"]
        told = headers.get(b"x-forwarded-prefix", b"").rstrip(b"/")
        if told and _PREFIX.fullmatch(told) and self._access.is_proxy(scope["client"][0]):
            prefix = told.decode()
        if prefix:
            path = path[len(prefix) :] if path.startswith(f"{prefix}/") else path
            scope["root_path"], scope["path"] = prefix, prefix + path
        return str(path)

    def _client(self, scope: Scope, headers: dict[bytes, bytes]) -> str:
        """The nearest address on the request's way that is not a trusted proxy."""
        client = str(scope["client"][0])
        with suppress(ValueError):
            for hop in reversed(headers.get(b"x-forwarded-for", b"").split(b",")):
                if not self._access.is_proxy(client):
                    break
                client = str(ipaddress.ip_address(hop.strip().decode()))
        return client


def _failure(error: BaseException, request_id: str) -> Response:
    if isinstance(error, asyncio.CancelledError):  # drain_seconds have passed.
        error = Unavailable("shutting_down", "The server is stopping. Send this again.")
    if isinstance(error, MemoryError):
        error = Unavailable("overloaded", "The server is out of memory. Try again, or send less.")
    if isinstance(error, Refusal):
        return refused(error)
    log.error("unexpected error", exc_info=error, extra={"fields": {"request_id": request_id}})
    return problem(
        500, "internal_error", f"This is a fault in fitline. Its log has it as {request_id}."
    )
