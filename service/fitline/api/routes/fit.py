"""The calls that train a model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from fastapi import APIRouter, Response
from pydantic import BaseModel

from fitline.api.call import Call, Caller
from fitline.api.intake import Intake
from fitline.api.jobs import Job
from fitline.api.openapi import takes
from fitline.api.queries import FitQuery
from fitline.api.replies import TEXT, model_reply
from fitline.api.schemas import FitBody, ModelReply, MoreRowsBody, MoreRowsQuery
from fitline.api.uploads import Upload
from fitline.errors import Conflict
from fitline.fitting.append import append
from fitline.fitting.train import train
from fitline.model.model import Model
from fitline.registry.registry import Entry
from fitline.registry.store import Outdated
from fitline.tables.options import Reading
from fitline.tables.shards import OneShard
from fitline.tables.table import Table

Options = TypeVar("Options", bound=BaseModel)
router = APIRouter(tags=["training"])
CREATED: dict[int | str, dict[str, Any]] = {201: {"model": ModelReply, "content": {TEXT: {}}}}


async def create(
    call: Call, schema: type[Options], make: Callable[[Intake[Options]], Entry]
) -> Response:
    """Run a job that stores a model, unless an earlier try of the same request already has."""
    services = call.services
    services.registry.require_store()
    services.fits.admit()

    def work(chunks: Iterator[bytes], job: Job) -> Response:
        with Intake(call, chunks, job, schema) as intake:
            if not intake.is_retry:
                return model_reply(call, make(intake), 201)
            attempt = intake.attempt()
            if attempt and (entry := services.registry.replay(call.tenant, attempt)):
                return model_reply(call, entry, 201)
            raise Conflict("model_deleted", "This request's model was just deleted. Send it again.")

    return await (await Upload(call).begin()).run(services.fits, work)


@router.post(
    "/fit", status_code=201, responses=CREATED, openapi_extra=takes(FitQuery, FitBody, creates=True)
)
async def fit(call: Caller) -> Response:
    """Fit a model to arrays, a JSON table or a file. With a file, options go in the query."""

    def make(intake: Intake[FitQuery]) -> Entry:
        options, tables = intake.read(FitBody, intake.options.reading(intake.meter))
        model = train(OneShard(intake.kept(tables)), options.fit_options(), options, intake.meter)
        return call.services.registry.add(call.tenant, model, options.name, intake.attempt())

    return await create(call, FitQuery, make)


@router.post(
    "/models/{ref}/rows",
    status_code=201,
    responses=CREATED,
    openapi_extra=takes(MoreRowsQuery, MoreRowsBody, creates=True),
)
async def add_rows(ref: str, call: Caller) -> Response:
    """Make the next version: the model that a fit on the old rows and these would give."""
    registry = call.services.registry

    def make(intake: Intake[MoreRowsQuery]) -> Entry:
        parent = registry.get(call.tenant, ref)
        options, tables = labelled_rows(intake, parent.model)
        source = OneShard(intake.kept(tables))
        while True:
            model = append(parent.model, source, options, intake.meter, options.target)
            newest = parent.model_id if ref == parent.name else None
            try:
                return registry.add(call.tenant, model, parent.name, intake.attempt(), newest)
            except Outdated:  # Another append won; build on it, so that its rows count too.
                parent = registry.get(call.tenant, ref)

    return await create(call, MoreRowsQuery, make)


def labelled_rows(
    intake: Intake[MoreRowsQuery], model: Model
) -> tuple[MoreRowsQuery, Iterable[Table]]:
    expected = (*model.names, intake.options.target or model.schema.target.name)
    return intake.read(
        MoreRowsBody, Reading(intake.options, intake.meter, expected, model.schema.as_text)
    )
