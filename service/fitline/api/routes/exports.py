"""A model in forms that work without this server."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from fitline.api.call import Caller
from fitline.api.replies import JSON
from fitline.registry.record import encode

router = APIRouter(tags=["exports"])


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
