"""Probes and metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fitline.api.call import Caller
from fitline.api.schemas import Status

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def healthz() -> Status:
    """The process answers."""
    return Status(status="ok")


@router.get("/readyz")
async def readyz(call: Caller) -> Status:
    """The store answers too; 503 while it does not."""
    call.services.registry.require_store(strictly=True)
    return Status(status="ok")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(call: Caller) -> Response:
    """Prometheus metrics."""
    return Response(call.services.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
