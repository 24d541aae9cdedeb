"""The calls that apply a model to rows."""

import asyncio
from collections.abc import Iterable

from fastapi import APIRouter, Response

from fitline.api.call import Caller
from fitline.api.description import takes_rows
from fitline.api.intake import Intake
from fitline.api.jobs import Job
from fitline.api.prediction import (
    TABLE_FORMATS,
    Prediction,
    spooled_json_reply,
    table_reply,
    whole_json_reply,
)
from fitline.api.queries import PredictQuery
from fitline.api.replies import JSON, preferred
from fitline.api.schemas import PredictBody, Predictions
from fitline.errors import Refusal
from fitline.model.predict import Interval
from fitline.registry.registry import Entry
from fitline.tables.options import Reading
from fitline.tables.table import Table

router = APIRouter(tags=["prediction"])
_OFFERED = (JSON, *TABLE_FORMATS)


@router.post(
    "/predict",
    responses={200: {"model": Predictions, "content": {media: {} for media in TABLE_FORMATS}}},
    openapi_extra=takes_rows(PredictQuery, PredictBody),
)
async def predict(call: Caller) -> Response:
    """Predict for rows in any form that /fit takes. `Accept` can ask for the table back."""
    media_type = preferred(call, _OFFERED)
    async with call.job(call.services.reads) as job:
        request = Intake(call, job, PredictQuery)
        await request.begin()
        reading = Reading(request.options, job, aligned=True, verbatim=media_type != JSON)
        entry = None
        if request.options.model_id:  # Its columns guide the reading. JSON may name it only later.
            entry = await call.find_model(request.options.model_id)
            reading.expected, reading.as_text = entry.model.names, entry.model.schema.as_text
        read = job.run_inline if request.tiny_document else job.run
        options, tables = await read(request.read, PredictBody, reading)
        entry = entry or await call.find_model(_model_id(options))
        run = job.run_inline if media_type == JSON and isinstance(tables, list) else job.run
        response = await run(_reply, entry, tables, options, media_type, job)
    # Requests that came together then reply together, which serves half as many again.
    await asyncio.sleep(0)
    return response


def _model_id(options: PredictQuery) -> str:
    if options.model_id is None:
        raise Refusal(
            "missing_model_id",
            "Say which model to use: `model_id` in the JSON, or ?model_id= with a file.",
        )
    return options.model_id


def _reply(
    entry: Entry, tables: Iterable[Table], options: PredictQuery, media_type: str, job: Job
) -> Response:
    interval = Interval(options.interval, options.interval_for) if options.interval else None
    prediction = Prediction(entry, tables, options, interval, job, options.explain)
    if media_type != JSON:
        return table_reply(prediction, media_type, job)
    if isinstance(tables, list) and len(tables) == 1:
        return whole_json_reply(prediction)
    return spooled_json_reply(prediction, job)
