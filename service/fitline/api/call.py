"""One request, with all that a route needs to serve it."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.types import Receive, Scope

from fitline.api.jobs import Job
from fitline.api.lanes import Lane
from fitline.api.telemetry import Metrics
from fitline.api.uploads import Upload
from fitline.api.watchdog import Watchdog
from fitline.registry.registry import Entry, Registry
from fitline.settings import Settings


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    registry: Registry
    metrics: Metrics
    watchdog: Watchdog
    fits: Lane  # Whatever stores a model.
    reads: Lane  # Whatever uses one, which must not wait behind fits.
    plots: Lane  # They are drawn one at a time, so they would hold up other reads.


@dataclass(slots=True)
class Call:
    services: Services
    scope: Scope
    receive: Receive
    headers: dict[bytes, bytes]
    tenant: str

    def job(self, lane: Lane) -> Job:
        upload = Upload(self.receive, self.headers, self.services.settings, self.services.watchdog)
        return Job(lane, self.tenant, upload)

    def find_model(self, ref: str) -> Awaitable[Entry]:
        """The caller's model with this id, name, name@version or name@alias."""
        return self.services.registry.find(self.tenant, ref)


async def _call(request: Request) -> Any:
    return request.scope["call"]


Caller = Annotated[Call, Depends(_call)]
