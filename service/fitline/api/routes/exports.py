"""A model in forms that work without this server."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from fitline.api.call import Caller
from fitline.api.replies import JSON, TEXT
from fitline.outputs.sql import to_sql
from fitline.registry.record import encode

router = APIRouter(tags=["exports"])
_BINARY = "application/octet-stream"


@router.get("/models/{ref}/export.json")
async def export_json(
    ref: str,
    call: Caller,
    summary: Annotated[bool, Query(description="Include the summary that appending needs.")] = True,
) -> Response:
    """The model without its sample of rows. POST /models imports it."""
    entry, reads = await call.services.registry.find(call.tenant, ref), call.services.reads
    model = replace(entry.model, sample=None, summary=entry.model.summary if summary else None)
    return Response(
        await reads.run(reads.job(), lambda: encode(model, entry.name)), media_type=JSON
    )


@router.get(
    "/models/{ref}/export.sql", response_class=Response, responses={200: {"content": {TEXT: {}}}}
)
async def export_sql(ref: str, call: Caller) -> Response:
    """One expression over the feature columns, for SQLite and PostgreSQL."""
    entry, reads = await call.services.registry.find(call.tenant, ref), call.services.reads
    return Response(await reads.run(reads.job(), lambda: to_sql(entry.model)), media_type=TEXT)


@router.get(
    "/models/{ref}/export.onnx",
    response_class=Response,
    responses={200: {"content": {_BINARY: {}}}},
)
async def export_onnx(ref: str, call: Caller) -> Response:
    """A graph in doubles: one [rows, features] input or, with categories, one for each column."""
    entry, reads = await call.services.registry.find(call.tenant, ref), call.services.reads

    def work() -> bytes:
        from fitline.outputs.onnx import to_onnx  # Slow to import, and an extra.

        return to_onnx(entry.model)

    return Response(await reads.run(reads.job(), work), media_type=_BINARY)
