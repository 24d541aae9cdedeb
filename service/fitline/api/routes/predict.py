"""The calls that apply a model to rows."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import IO

from fastapi import APIRouter, Response

from fitline.api.call import Call, Caller
from fitline.api.intake import Intake, read_document
from fitline.api.jobs import Job
from fitline.api.openapi import takes
from fitline.api.queries import PredictQuery
from fitline.api.replies import JSON, file_reply, json_reply, preferred
from fitline.api.routes.fit import labelled_rows
from fitline.api.schemas import (
    Evaluation,
    MoreRowsBody,
    MoreRowsQuery,
    PredictBody,
    Predictions,
)
from fitline.api.uploads import Upload
from fitline.arrays import Floats
from fitline.errors import Refusal
from fitline.limits import MB, Meter
from fitline.model.evaluate import evaluate
from fitline.model.predict import Predictor
from fitline.registry.record import to_json
from fitline.registry.registry import Entry
from fitline.tables.options import Reading
from fitline.tables.reader import is_document
from fitline.tables.spool import Spool
from fitline.tables.table import Table
from fitline.tables.writer import Format, write_table

router = APIRouter(tags=["prediction"])
_TABLES: dict[str, Format] = {
    "text/csv": "csv",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrows",
}
_OFFERED = (JSON, *_TABLES)
# Work this small takes less time than handing it to a thread would.
_INLINE_BYTES, _INLINE_WORK = 1 << 15, 1 << 21


@router.post(
    "/predict",
    responses={200: {"model": Predictions, "content": {media: {} for media in _TABLES}}},
    openapi_extra=takes(PredictQuery, PredictBody),
)
async def predict(call: Caller) -> Response:
    """Predict for rows in any form that /fit takes. `Accept` can ask for the table back."""
    upload, media = await Upload(call).begin(), preferred(call, _OFFERED)
    text, services = upload.start, call.services
    small = media == JSON and len(text) <= min(_INLINE_BYTES, services.settings.max_body_bytes)
    if small and not call.scope["query_string"] and text.isascii() and is_document(text):
        body, tables = read_document(text, PredictBody, {}, Reading(meter=Meter(services.settings)))
        entry = await services.registry.find(call.tenant, _reference(body))
        terms = len(entry.model.weights)
        if (
            len(tables) == 1
            and len(tables[0]) * terms * (terms if body.interval else 1) <= _INLINE_WORK
        ):
            response = _as_json(entry, Predictor(entry.model, body, body.interval), tables)
            # Requests that came together then reply together, which serves half as many again.
            await asyncio.sleep(0)
            return response
    return await upload.run(services.reads, partial(_predict, call, media))


def _predict(call: Call, media: str, chunks: Iterator[bytes], job: Job) -> Response:
    registry = call.services.registry
    with Intake(call, chunks, job, PredictQuery) as intake:
        told = intake.options
        entry = registry.get(call.tenant, told.model_id) if told.model_id else None
        names, as_text = (entry.model.names, entry.model.schema.as_text) if entry else ((), ())
        options, tables = intake.read(
            PredictBody, Reading(told, job, names, as_text, aligned=True, verbatim=media != JSON)
        )
        if not entry or options.model_id != told.model_id:
            entry = registry.get(call.tenant, _reference(options))
        predictor = Predictor(entry.model, options, options.interval)
        return (
            _as_json(entry, predictor, tables)
            if media == JSON
            else _as_table(entry, predictor, tables, media)
        )


def _reference(options: PredictQuery) -> str:
    if options.model_id is None:
        raise Refusal(
            "missing_model_id",
            "Say which model to use: `model_id` in the JSON, or ?model_id= with a file.",
        )
    return options.model_id


def _as_json(entry: Entry, predictor: Predictor, tables: Iterable[Table]) -> Response:
    if isinstance(tables, list) and len(tables) == 1:
        reply = {
            "model_id": entry.model_id,
            **predictor(tables[0]),
            "warnings": predictor.notices(),
        }
        return json_reply(reply)

    def write(file: IO[bytes]) -> None:
        file.write(b'{"model_id":%b' % to_json(entry.model_id))
        for key in next(iter(results)):
            file.write(b',"%b":' % key.encode())
            for number, result in enumerate(results):
                file.write((b"," if number else b"[") + to_json(result[key])[1:-1])
            file.write(b"]")
        file.write(b',"warnings":%b}' % to_json(predictor.notices()))

    with closing(Spool(map(predictor, tables), _size, 32 * MB)) as results:
        return file_reply(write, JSON, {})


def _size(result: dict[str, Floats]) -> int:
    return sum(values.nbytes for values in result.values())


def _as_table(entry: Entry, predictor: Predictor, tables: Iterable[Table], media: str) -> Response:
    def extended(table: Table) -> tuple[Table, dict[str, Floats]]:
        result = predictor(table)
        added = {"prediction": result.pop("predictions"), **result}
        return (table if len(added["prediction"]) == len(table) else table.as_row()), added

    with closing(Spool(map(extended, tables), lambda block: block[0].size(), 64 * MB)) as blocks:
        response = file_reply(partial(write_table, blocks, _TABLES[media]), media, {})
    response.headers["Fitline-Model-Id"] = entry.model_id
    if notices := predictor.notices():
        counts = (f"{notice['code']}={notice['count']}" for notice in notices)
        response.headers["Fitline-Warnings"] = ", ".join(counts)
    return response


@router.post(
    "/models/{ref}/evaluate",
    responses={200: {"model": Evaluation}},
    openapi_extra=takes(MoreRowsQuery, MoreRowsBody),
)
async def evaluate_model(ref: str, call: Caller) -> Response:
    """Score the model on labelled rows."""
    entry = await call.services.registry.find(call.tenant, ref)

    def work(chunks: Iterator[bytes], job: Job) -> Response:
        with Intake(call, chunks, job, MoreRowsQuery) as intake:
            options, tables = labelled_rows(intake, entry.model)
            metrics, notices = evaluate(entry.model, tables, options, options.target)
        return json_reply(Evaluation(model_id=entry.model_id, metrics=metrics, warnings=notices))

    return await (await Upload(call).begin()).run(call.services.reads, work)
