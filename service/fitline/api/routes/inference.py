"""The Open Inference Protocol, version 2, over REST."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NotRequired

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from typing_extensions import TypedDict

from fitline import __version__
from fitline.api.call import Call, Caller
from fitline.api.description import reference, refusals, takes_json
from fitline.api.jobs import Job
from fitline.api.prediction import Prediction, as_columns
from fitline.api.problems import headers_for
from fitline.api.replies import BINARY, JSON, bytes_reply, json_reply
from fitline.api.tensors import (
    Datatype,
    InferenceRequest,
    OutputTensor,
    TensorMetadata,
    read_request,
    write_outputs,
)
from fitline.errors import Malformed, Refusal
from fitline.model.predict import Interval
from fitline.registry.registry import Entry
from fitline.serialise import to_json
from fitline.tables.options import ReadOptions
from fitline.tables.streams import Stream

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
_JSON_LENGTH = "Inference-Header-Content-Length"
_DEFAULT_READING = ReadOptions()


class InferenceError(TypedDict):
    error: str
    code: str


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(TypedDict):
    name: str
    ready: bool


class InferenceResponse(TypedDict):
    model_name: str
    model_version: NotRequired[str]
    id: NotRequired[str]
    parameters: dict[str, str]
    outputs: list[OutputTensor]


class _ProtocolRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        return partial(_with_protocol_errors, super().get_route_handler())


async def _with_protocol_errors(handler: Handler, request: Request) -> Response:
    """Serve a request, and word any refusal as the protocol does."""
    try:
        return await handler(request)
    except Refusal as refusal:
        status = 400 if refusal.status == 422 else refusal.status
        error = InferenceError(error=refusal.detail, code=refusal.code)
        return json_reply(error, status, tuple(headers_for(status).items()))


# A request that is turned away before it reaches a route gets problem details, as anywhere.
router = APIRouter(
    tags=["inference protocol"],
    route_class=_ProtocolRoute,
    responses=refusals(model=InferenceError),
)
_INFER: dict[str, Any] = {
    "responses": {200: {"model": InferenceResponse, "content": {BINARY: {}}}},
    "openapi_extra": takes_json(reference(InferenceRequest)),
}


@router.get("/v2")
async def server_metadata() -> ServerMetadata:
    """The server's name, version and extensions to the protocol."""
    return ServerMetadata(name="fitline", version=__version__, extensions=["binary_tensor_data"])


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    """As /healthz."""
    return {"live": True}


@router.get("/v2/health/ready")
async def server_ready(call: Caller) -> dict[str, bool]:
    """As /readyz."""
    call.services.registry.require_store(strictly=True)
    return {"ready": True}


@router.get("/v2/models/{name}", responses={200: {"model": ModelMetadata}})
async def model_metadata(name: str, call: Caller) -> Response:
    """The model's versions, inputs and output. `name` may also be an id."""
    entry = await call.find_model(name)
    versions = []
    if entry.name:
        page = partial(call.services.registry.page, call.tenant, entry.name, None, 1000)
        versions = [str(each["version"]) for each in (await asyncio.to_thread(page))["models"]]
    inputs = [
        TensorMetadata(
            name=column.name, datatype="FP64" if column.kind == "number" else "BYTES", shape=[-1]
        )
        for column in entry.model.schema.features
    ]
    if all(tensor["datatype"] == "FP64" for tensor in inputs):
        inputs = [TensorMetadata(name="X", datatype="FP64", shape=[-1, len(inputs)])]
    answer: Datatype = "BYTES" if entry.model.schema.response.dates else "FP64"
    return json_reply(
        ModelMetadata(
            name=entry.name or entry.model_id,
            versions=versions[::-1],
            platform="fitline",
            inputs=inputs,
            outputs=[TensorMetadata(name="prediction", datatype=answer, shape=[-1])],
        )
    )


@router.get("/v2/models/{name}/versions/{version}", responses={200: {"model": ModelMetadata}})
async def model_metadata_of_version(name: str, version: str, call: Caller) -> Response:
    """The metadata of one version."""
    return await model_metadata(f"{name}@{version}", call)


@router.get("/v2/models/{name}/ready", responses={200: {"model": ModelReady}})
async def model_ready(name: str, call: Caller) -> Response:
    """A model that exists is ready."""
    entry = await call.find_model(name)
    return json_reply(ModelReady(name=entry.name or entry.model_id, ready=True))


@router.get("/v2/models/{name}/versions/{version}/ready", responses={200: {"model": ModelReady}})
async def model_ready_of_version(name: str, version: str, call: Caller) -> Response:
    """A version that exists is ready."""
    return await model_ready(f"{name}@{version}", call)


@router.post("/v2/models/{name}/infer", **_INFER)
async def infer(name: str, call: Caller) -> Response:
    """Predict for one [rows, features] tensor, or for one tensor for each named column."""
    entry = await call.find_model(name)
    async with call.job(call.services.reads) as job:
        await job.upload.begin()
        body = job.upload.tiny_body
        if body is None:
            stream = Stream(job.upload.chunks(job), job)
            body = await job.run(stream.whole, "an inference request")
        return await job.run_inline(_reply, entry, body, _json_length(call, len(body)), job)


@router.post("/v2/models/{name}/versions/{version}/infer", **_INFER)
async def infer_of_version(name: str, version: str, call: Caller) -> Response:
    """Predict with one version."""
    return await infer(f"{name}@{version}", call)


def _json_length(call: Call, size: int) -> int:
    """How many of the body's `size` bytes are JSON. Binary tensors follow them."""
    told = call.headers.get(_JSON_LENGTH.lower().encode(), b"%d" % size)
    if not re.fullmatch(rb"[0-9]{1,18}", told) or int(told) > size:
        raise Malformed(
            "invalid_tensor",
            f"{_JSON_LENGTH} must count the bytes of JSON at the start of the body's {size}.",
        )
    return int(told)


def _reply(entry: Entry, body: bytes, json_length: int, job: Job) -> Response:
    tensors = memoryview(body)[json_length:]
    request, table = read_request(body[:json_length], tensors, entry.model.names, job)
    asked = request.parameters
    interval = Interval(asked.interval, asked.interval_for) if asked and asked.interval else None
    prediction = Prediction(entry, table.blocks(), _DEFAULT_READING, interval, job)
    outputs, binary = write_outputs(request, as_columns(prediction.answered(prediction.whole())))
    # The protocol's parameters are single values, so each warning is one, under its code.
    warnings = {warning["code"]: warning["message"] for warning in prediction.warnings()}
    reply = InferenceResponse(
        model_name=entry.name or entry.model_id,
        parameters={"model_id": entry.model_id, **warnings},
        outputs=outputs,
    )
    if entry.version:
        reply["model_version"] = str(entry.version)
    if request.id is not None:
        reply["id"] = request.id
    text = to_json(reply)
    if not binary:
        return bytes_reply(text, JSON)
    return bytes_reply(text + binary, BINARY, headers=((_JSON_LENGTH, str(len(text))),))
