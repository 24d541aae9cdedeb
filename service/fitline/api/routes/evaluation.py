"""The calls that judge a model by new rows: its metrics, a comparison, and drift."""

from dataclasses import replace

from fastapi import APIRouter, Response

from fitline.api.call import Caller
from fitline.api.description import takes_rows
from fitline.api.intake import Intake
from fitline.api.jobs import Job
from fitline.api.prediction import announced
from fitline.api.queries import EvaluateQuery, MoreRowsQuery
from fitline.api.replies import json_reply
from fitline.api.schemas import DriftBody, DriftReply, EvaluateBody, Evaluation, Rival
from fitline.model.compare import compare
from fitline.model.drift import find_drift
from fitline.model.evaluate import evaluate
from fitline.registry.registry import Entry
from fitline.tables.options import Reading

router = APIRouter(tags=["prediction"])


@router.post(
    "/models/{ref}/evaluate",
    responses={200: {"model": Evaluation}},
    openapi_extra=takes_rows(EvaluateQuery, EvaluateBody),
)
async def evaluate_model(ref: str, call: Caller) -> Response:
    """Score the model on labelled rows, alone or `against` another."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        request = Intake(call, job, EvaluateQuery)
        await request.begin()
        against = request.options.against
        other = None if against is None else await call.find_model(against)
        return json_reply(await job.run(_evaluate, entry, other, request, job))


def _evaluate(
    entry: Entry, other: Entry | None, request: Intake[EvaluateQuery], job: Job
) -> Evaluation:
    reading = request.options.reading(entry.model.schema, job)
    if other:
        reading = _for_both(reading, request.options.reading(other.model.schema, job))
    options, tables = request.read(EvaluateBody, reading)
    if other is None and options.against is not None:  # JSON may name it only in the body.
        other = request.call.services.registry.get(entry.tenant, options.against)
    tables = announced(tables, entry, job)
    if other is None:
        metrics, warnings = evaluate(entry.model, tables, options, options.target)
        return Evaluation(model_id=entry.model_id, metrics=metrics, warnings=warnings)
    tables = announced(tables, other, job)
    found = compare(entry.model, other.model, tables, options, options.target)
    return Evaluation(
        model_id=entry.model_id,
        metrics=found.metrics,
        against=Rival(model_id=other.model_id, metrics=found.other_metrics),
        better={"model": entry.model_id, "other": other.model_id, None: None}[found.winner],
        comparison=found.test,
        warnings=found.notices,
    )


def _for_both(one: Reading, other: Reading) -> Reading:
    expected = tuple(dict.fromkeys((*one.expected, *other.expected)))
    return replace(one, expected=expected, as_text=(*one.as_text, *other.as_text))


@router.post(
    "/models/{ref}/drift",
    responses={200: {"model": DriftReply}},
    openapi_extra=takes_rows(MoreRowsQuery, DriftBody),
)
async def drift(ref: str, call: Caller) -> Response:
    """Say which features have moved since training. With labels, also the target and the error."""
    entry = await call.find_model(ref)
    async with call.job(call.services.reads) as job:
        request = Intake(call, job, MoreRowsQuery)
        await request.begin()
        return await job.run(_drift, entry, request, job)


def _drift(entry: Entry, request: Intake[MoreRowsQuery], job: Job) -> Response:
    fit = request.call.services.registry.with_report(entry)
    options, tables = request.read(DriftBody, request.options.reading(entry.model.schema, job))
    found = find_drift(fit, announced(tables, entry, job), options, options.target)
    return json_reply({"model_id": entry.model_id, **found})
