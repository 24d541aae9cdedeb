"""The stored models: list, read, delete, import."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response

from fitline.api.call import Call, Caller
from fitline.api.creation import Creation
from fitline.api.description import CREATED, takes_json
from fitline.api.jobs import Job
from fitline.api.replies import TEXT, json_reply, model_reply
from fitline.api.schemas import ImportQuery, ModelReply, Page
from fitline.errors import Refusal
from fitline.record.document import read_export
from fitline.record.names import Name
from fitline.registry.registry import Entry
from fitline.tables.formats.jsontext import depth_of, limit_nesting, parse
from fitline.tables.options import Reading

router = APIRouter(tags=["models"])
_EXPORT = {"type": "object", "description": "What GET /models/{ref}/export.json gave."}


@router.get("/models", responses={200: {"model": Page}})
async def list_models(
    call: Caller,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[
        int | None, Query(ge=0, lt=2**63, description="`next` of the page before.")
    ] = None,
    name: Annotated[Name | None, Query(description="Only the versions of this name.")] = None,
) -> Response:
    """List your models, newest first."""
    return await asyncio.to_thread(_page_reply, call, name, cursor, limit)


def _page_reply(call: Call, name: str | None, cursor: int | None, limit: int) -> Response:
    return json_reply(call.services.registry.page(call.tenant, name, cursor, limit))


@router.post(
    "/models",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes_json(_EXPORT, ImportQuery, creates=True),
)
async def import_model(call: Caller) -> Response:
    """Store a model that export.json gave."""
    async with call.job(call.services.fits) as job:
        request = Creation(call, job, ImportQuery)
        await request.begin()
        return await request.earlier_reply() or await job.run(_import, request, job)


def _import(request: Creation[ImportQuery], job: Job) -> Response:
    text = request.open(Reading(meter=job))
    if not isinstance(text, bytes):
        raise Refusal(
            "invalid_model", "Expected the JSON that GET /models/{ref}/export.json gives."
        )
    document = parse(text, job)
    limit_nesting(job, depth_of(document))
    fit, name = read_export(document, job)
    return request.store_version(fit, request.options.name or name)


@router.get("/models/{ref}", responses={200: {"model": ModelReply, "content": {TEXT: {}}}})
async def get_model(ref: str, call: Caller) -> Response:
    """The reply of /fit again. `ref` is an id, a name, name@version or name@alias."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        return await job.run(_stored_reply, call, entry)


def _stored_reply(call: Call, entry: Entry) -> Response:
    return model_reply(call, entry, call.services.registry.aliases_of(entry))


@router.delete("/models/{ref}", status_code=204)
async def delete_model(ref: str, call: Caller) -> None:
    """Delete one model, unless an alias points to it. A bare name means its newest version."""
    await asyncio.to_thread(call.services.registry.delete, call.tenant, ref)
