"""A model in forms that work without this server."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from fitline.api.call import Call, Caller
from fitline.api.jobs import Job
from fitline.api.replies import BINARY, JSON, TEXT, bytes_reply
from fitline.outputs.sql import to_sql
from fitline.record.document import export
from fitline.registry.registry import Entry

router = APIRouter(tags=["exports"])


@router.get("/models/{ref}/export.json")
async def export_json(
    ref: str,
    call: Caller,
    summary: Annotated[bool, Query(description="Include the summary that appending needs.")] = True,
) -> Response:
    """The model without its sample of rows. POST /models imports it."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        return await job.run(_json_reply, call, entry, summary, job)


def _json_reply(call: Call, entry: Entry, with_summary: bool, job: Job) -> Response:
    registry = call.services.registry
    fit = registry.with_checkpoint(entry, job) if with_summary else registry.with_report(entry)
    job.hold("export", 3 * fit.matrix_bytes)  # As base64, and as the text that joins them.
    return bytes_reply(export(replace(fit, sample=None), entry.name), JSON)


@router.get(
    "/models/{ref}/export.sql", response_class=Response, responses={200: {"content": {TEXT: {}}}}
)
async def export_sql(ref: str, call: Caller) -> Response:
    """One expression over the feature columns, for SQLite, PostgreSQL and DuckDB."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        return await job.run(_sql_reply, entry)


def _sql_reply(entry: Entry) -> Response:
    return bytes_reply(to_sql(entry.model).encode(), TEXT)


@router.get(
    "/models/{ref}/export.onnx", response_class=Response, responses={200: {"content": {BINARY: {}}}}
)
async def export_onnx(ref: str, call: Caller) -> Response:
    """A graph in doubles: one [rows, features] input or, with categories, one for each column."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        return await job.run(_onnx_reply, entry)


def _onnx_reply(entry: Entry) -> Response:
    from fitline.outputs.onnx import to_onnx  # Slow to import, and an extra.

    return bytes_reply(to_onnx(entry.model), BINARY)
