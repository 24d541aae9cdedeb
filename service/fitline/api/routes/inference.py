"""The Open Inference Protocol, version 2, over REST."""

import asyncio
import re
import zlib
from collections.abc import Callable, Coroutine, Iterable, Iterator
from functools import partial
from typing import Any, NotRequired

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from typing_extensions import TypedDict

from fitline import __version__
from fitline.api.call import Call, Caller
from fitline.api.openapi import takes
from fitline.api.problems import PROBLEM, refused
from fitline.api.replies import JSON, json_reply
from fitline.api.tensors import (
    InferenceRequest,
    OutputTensor,
    TensorMetadata,
    read_request,
    write_outputs,
)
from fitline.api.uploads import Upload
from fitline.errors import Malformed, Refusal
from fitline.limits import MB, Meter
from fitline.model.predict import Predictor
from fitline.registry.record import to_json
from fitline.registry.registry import Entry
from fitline.tables.options import ReadOptions
from fitline.tables.streams import Stream

_JSON_LENGTH = "Inference-Header-Content-Length"
_INLINE_WORK = 1 << 21  # Bytes × terms²: less than handing the request to a thread would cost.
_AS_WRITTEN = ReadOptions()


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
    """Words a refusal as the protocol does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except Refusal as refusal:
                status = 400 if refusal.status == 422 else refusal.status
                error = InferenceError(error=refusal.detail, code=refusal.code)
                response = json_reply(error, status)
                for header, value in refused(refusal).headers.items():
                    response.headers.setdefault(header, value)
                return response

        return handle


# A request that is turned away before it reaches a route gets problem details, as anywhere.
_ERROR = {
    "model": InferenceError,
    "content": {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
router = APIRouter(
    tags=["inference protocol"],
    route_class=_ProtocolRoute,
    responses={
        "4XX": _ERROR | {"description": "The request is at fault."},
        "5XX": _ERROR | {"description": "The server cannot serve it now."},
    },
)


def _per_model(method: str, suffix: str, **details: Any) -> Callable[[Any], None]:
    """Each call on a model has two paths: with a version, and without for the newest."""

    def register(serve: Callable[[Call, Entry], Coroutine[Any, Any, Response]]) -> None:
        async def newest(name: str, call: Caller) -> Response:
            return await serve(call, await call.services.registry.find(call.tenant, name))

        async def numbered(name: str, version: str, call: Caller) -> Response:
            return await newest(f"{name}@{version}", call)

        for part, endpoint in (("", newest), ("/versions/{version}", numbered)):
            router.add_api_route(
                f"/v2/models/{{name}}{part}{suffix}",
                endpoint,
                methods=[method],
                name=serve.__name__ + "_of_version" * bool(part),
                description=serve.__doc__,
                **details,
            )

    return register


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


@_per_model("GET", "", responses={200: {"model": ModelMetadata}})
async def model_metadata(call: Call, entry: Entry) -> Response:
    """The model's versions, inputs and output. `name` may also be an id."""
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
    return json_reply(
        ModelMetadata(
            name=entry.name or entry.model_id,
            versions=versions[::-1],
            platform="fitline",
            inputs=inputs,
            outputs=[TensorMetadata(name="prediction", datatype="FP64", shape=[-1])],
        )
    )


@_per_model("GET", "/ready", responses={200: {"model": ModelReady}})
async def model_ready(call: Call, entry: Entry) -> Response:
    """A model that exists is ready."""
    return json_reply(ModelReady(name=entry.name or entry.model_id, ready=True))


class _NoQuery(BaseModel):
    pass


@_per_model(
    "POST",
    "/infer",
    responses={200: {"model": InferenceResponse, "content": {"application/octet-stream": {}}}},
    openapi_extra=takes(_NoQuery, InferenceRequest, files=False),
)
async def infer(call: Call, entry: Entry) -> Response:
    """Predict for one [rows, features] tensor, or for one tensor for each named column."""
    upload = await Upload(call).begin()
    packed = call.headers.get(b"content-encoding") in (b"gzip", b"deflate")

    def work(chunks: Iterable[bytes], meter: Meter) -> Response:
        body = Stream(_unpacked(chunks) if packed else chunks, meter).whole("an inference request")
        return _infer(entry, body, _json_length(call, len(body)), meter)

    small = len(upload.start) * max(len(entry.model.weights), 8) ** 2 <= _INLINE_WORK
    if small and not upload.more and not packed:
        return work([upload.start], Meter(call.services.settings))
    return await upload.run(call.services.reads, work)


def _unpacked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """In pieces, so that the limits stop a body that unpacks without end."""
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header: gzip or deflate.
    try:
        for chunk in chunks:
            while piece := unpacker.decompress(chunk, MB):
                yield piece
                chunk = unpacker.unconsumed_tail
            if unpacker.unused_data:
                raise zlib.error("bytes follow its end")
        if not unpacker.eof:
            raise zlib.error("it ends early")
    except zlib.error as error:
        raise Malformed(
            "malformed_gzip", f"The body is not what Content-Encoding says ({error}). Pack it anew."
        ) from None


def _json_length(call: Call, size: int) -> int:
    told = call.headers.get(_JSON_LENGTH.lower().encode(), b"%d" % size)
    if not re.fullmatch(rb"[0-9]{1,18}", told) or int(told) > size:
        raise Malformed(
            "invalid_tensor",
            f"{_JSON_LENGTH} must count the bytes of JSON at the start of the body's {size}.",
        )
    return int(told)


def _infer(entry: Entry, body: bytes, json_length: int, meter: Meter) -> Response:
    tensors = memoryview(body)[json_length:]
    request, table = read_request(body[:json_length], tensors, entry.model.names, meter)
    interval = request.parameters.interval if request.parameters else None
    predictor, blocks = Predictor(entry.model, _AS_WRITTEN, interval), []
    for block in table.blocks():
        meter.check()
        blocks.append(predictor(block))
    results = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
    outputs, binary = write_outputs(request, {"prediction": results.pop("predictions"), **results})
    # The protocol's parameters are single values, so each warning is one, under its code.
    warnings = {notice["code"]: notice["message"] for notice in predictor.notices()}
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
        return Response(text, media_type=JSON)
    return Response(text + binary, 200, {_JSON_LENGTH: str(len(text))}, "application/octet-stream")
