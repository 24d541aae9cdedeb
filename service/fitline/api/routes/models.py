"""The stored models: list, read, delete, import."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import ValidationError

from fitline.api.call import Caller
from fitline.api.intake import Intake
from fitline.api.openapi import takes
from fitline.api.problems import invalid
from fitline.api.replies import TEXT, json_reply, model_reply
from fitline.api.routes.fit import CREATED, create
from fitline.api.schemas import ImportQuery, ModelReply, Page
from fitline.errors import Refusal
from fitline.registry.names import Name
from fitline.registry.record import Record, decode
from fitline.registry.registry import Entry
from fitline.registry.verification import verify
from fitline.tables.formats.jsontext import depth_of, limit_nesting, parse
from fitline.tables.options import Reading
from fitline.tables.reader import open_data

router = APIRouter(tags=["models"])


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
    page = await asyncio.to_thread(call.services.registry.page, call.tenant, name, cursor, limit)
    return json_reply(page)


@router.post(
    "/models",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes(ImportQuery, Record, creates=True, files=False),
)
async def import_model(call: Caller) -> Response:
    """Store a model that export.json gave."""

    def make(intake: Intake[ImportQuery]) -> Entry:
        text = open_data(intake.chunks, Reading(meter=intake.meter))
        if not isinstance(text, bytes):
            raise Refusal(
                "invalid_model", "Expected the JSON that GET /models/{ref}/export.json gives."
            )
        document = parse(text, intake.meter)
        limit_nesting(intake.meter, depth_of(document))
        try:
            record = decode(document)
        except ValidationError as error:
            detail = invalid(error.errors()).detail
            raise Refusal(
                "invalid_model", f"{detail} Send what export.json gave, unedited."
            ) from None
        verify(record["model"], intake.meter.limits)
        name = intake.options.name or record["name"]
        return call.services.registry.add(call.tenant, record["model"], name, intake.attempt())

    return await create(call, ImportQuery, make)


@router.get("/models/{ref}", responses={200: {"model": ModelReply, "content": {TEXT: {}}}})
async def get_model(ref: str, call: Caller) -> Response:
    """The reply of /fit again. `ref` is an id, a name, or name@version."""
    return model_reply(call, await call.services.registry.find(call.tenant, ref))


@router.delete("/models/{ref}", status_code=204)
async def delete_model(ref: str, call: Caller) -> None:
    """Delete one model. A bare name means its newest version."""
    await asyncio.to_thread(call.services.registry.delete, call.tenant, ref)
