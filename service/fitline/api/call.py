"""One request, with all that a route needs to serve it."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.types import Receive, Scope

from fitline.api.jobs import Lane
from fitline.registry.registry import Registry
from fitline.settings import Settings


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    registry: Registry
    fits: Lane
    reads: Lane  # Large predictions, plots and exports, which must not wait behind fits.


@dataclass(slots=True)
class Call:
    services: Services
    scope: Scope
    receive: Receive
    headers: dict[bytes, bytes]
    tenant: str


async def _call(request: Request) -> Any:
    return request.scope["call"]


Caller = Annotated[Call, Depends(_call)]
