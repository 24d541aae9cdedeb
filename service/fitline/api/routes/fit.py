"""The calls that train a model."""

from fastapi import APIRouter, Response

from fitline.api.call import Caller
from fitline.api.creation import Creation
from fitline.api.description import CREATED, takes_rows
from fitline.api.intake import Intake
from fitline.api.jobs import Job
from fitline.api.queries import FitQuery
from fitline.api.schemas import FitBody, MoreRowsBody, MoreRowsQuery
from fitline.fitting.append import append
from fitline.fitting.train import train
from fitline.registry.registry import Entry
from fitline.registry.store import Outdated
from fitline.tables.shards import OneShard

router = APIRouter(tags=["training"])


@router.post(
    "/fit",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes_rows(FitQuery, FitBody, creates=True),
)
async def fit(call: Caller) -> Response:
    """Fit a model to arrays, a JSON table or a file. With a file, options go in the query."""
    async with call.job(call.services.fits) as job:
        intake = Intake(call, job, FitQuery)
        await intake.begin()
        creation = Creation(intake)
        if reply := await creation.earlier_reply():
            return reply
        return await job.run(_fit, intake, creation, job)


def _fit(intake: Intake[FitQuery], creation: Creation, job: Job) -> Response:
    options, tables = intake.read(FitBody, intake.options.reading(job))
    model = train(OneShard(intake.keep(tables)), options.fit_options(), options, job)
    return creation.store(model, options.name)


@router.post(
    "/models/{ref}/rows",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes_rows(MoreRowsQuery, MoreRowsBody, creates=True),
)
async def add_rows(ref: str, call: Caller) -> Response:
    """Make the next version: the model that a fit on the old rows and these would give."""
    async with call.job(call.services.fits) as job:
        intake = Intake(call, job, MoreRowsQuery)
        await intake.begin()
        creation = Creation(intake)
        if reply := await creation.earlier_reply():
            return reply
        parent = await call.find_model(ref)
        return await job.run(_add_rows, ref, parent, intake, creation, job)


def _add_rows(
    ref: str, parent: Entry, intake: Intake[MoreRowsQuery], creation: Creation, job: Job
) -> Response:
    options, tables = intake.read(MoreRowsBody, intake.options.reading(parent.model, job))
    source = OneShard(intake.keep(tables))
    while True:
        model = append(parent.model, source, options, job, options.target)
        must_be_newest = parent.model_id if ref == parent.name else None
        try:
            return creation.store(model, parent.name, must_be_newest)
        except Outdated:  # Another append won; build on it, so that its rows count too.
            parent = intake.call.services.registry.get(intake.call.tenant, ref)
