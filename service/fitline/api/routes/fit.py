"""The calls that train a model."""

from fastapi import APIRouter, Response

from fitline.api.call import Caller
from fitline.api.creation import Creation
from fitline.api.description import CREATED, takes_rows
from fitline.api.jobs import Job
from fitline.api.queries import FitQuery, MoreRowsQuery
from fitline.api.schemas import FitBody, MoreRowsBody
from fitline.fitting.append import append, read_new_rows
from fitline.fitting.train import train
from fitline.registry.registry import Entry
from fitline.registry.store import Outdated
from fitline.tables.shards import OneShard

router = APIRouter(tags=["training"])
_STEP_MULTIPLICATIONS = 20_000  # A step of gd takes as long as these, however few its terms.


@router.post(
    "/fit",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes_rows(FitQuery, FitBody, creates=True),
)
async def fit(call: Caller) -> Response:
    """Fit a model to arrays, a JSON table or a file. With a file, options go in the query."""
    async with call.job(call.services.fits) as job:
        request = Creation(call, job, FitQuery)
        await request.begin()
        return await request.earlier_reply() or await job.run(_fit, request, job)


def _fit(request: Creation[FitQuery], job: Job) -> Response:
    options, tables = request.read(FitBody, request.options.reading(job))
    if options.method == "gd" and options.tolerance is None and options.target_cost is None:
        job.expect(options.num_iterations * _STEP_MULTIPLICATIONS)
    fitted = train(OneShard(request.keep(tables)), options.fit_options(), options, job)
    return request.store_version(fitted, options.name)


@router.post(
    "/models/{ref}/rows",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes_rows(MoreRowsQuery, MoreRowsBody, creates=True),
)
async def add_rows(ref: str, call: Caller) -> Response:
    """Make the next version: the model that a fit on the old rows and these would give."""
    async with call.job(call.services.fits) as job:
        request = Creation(call, job, MoreRowsQuery)
        await request.begin()
        if reply := await request.earlier_reply():
            return reply
        return await job.run(_add_rows, request, ref, await call.find_model(ref), job)


def _add_rows(request: Creation[MoreRowsQuery], ref: str, parent: Entry, job: Job) -> Response:
    options, tables = request.read(MoreRowsBody, request.options.reading(parent.model.schema, job))
    shards, new_rows = OneShard(request.keep(tables)), None
    while True:
        earlier = request.registry.with_checkpoint(parent, job)
        if new_rows is None or not new_rows.suit(earlier):
            new_rows = read_new_rows(earlier, shards, options, job, options.target)
        must_be_newest = parent.model_id if ref == parent.name else None
        try:
            return request.store(append(earlier, new_rows, job), parent.name, must_be_newest)
        except Outdated:  # Another append won; build on it, so that its rows count too.
            parent = request.registry.get(request.call.tenant, ref)
