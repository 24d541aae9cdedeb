"""Open Inference Protocol tensors, as JSON or as bytes: into a table, and back out."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from typing_extensions import TypedDict

from fitline.api.validation import validated
from fitline.arrays import Floats
from fitline.errors import Malformed, Refusal, listing, quote
from fitline.limits import Meter
from fitline.tables.cells.arrays import Cells, cells_of
from fitline.tables.formats.header import no_rows
from fitline.tables.formats.jsontext import Span, Uncut, parse, parse_lazily
from fitline.tables.formats.matrices import Matrix, read_matrix
from fitline.tables.names import default_names
from fitline.tables.streams import limit_columns
from fitline.tables.table import Table

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=2**63)]
_VALUES = WithJsonSchema({"type": "array", "items": {}})


class TensorParameters(BaseModel):
    binary_data_size: Size | None = Field(None, description="Bytes of an input, after the JSON.")
    binary_data: bool | None = Field(None, description="Whether to send an output as bytes.")


class RequestParameters(BaseModel):
    interval: float | None = Field(
        None, gt=0, lt=1, description="Adds the outputs `lower` and `upper` at this level."
    )
    interval_for: Literal["row", "mean"] = Field("row", description="What the interval is for.")
    binary_data_output: bool = Field(False, description="Send the outputs as bytes.")


class InputTensor(BaseModel):
    name: str
    shape: list[Size] = Field(max_length=2, description="[rows] or [rows, columns].")
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: Annotated[Any, _VALUES] = None


class RequestedOutput(BaseModel):
    name: str
    parameters: TensorParameters | None = None


_EXAMPLE: Any = {"inputs": [{"name": "X", "shape": [2, 1], "datatype": "FP64", "data": [10, 20]}]}


class InferenceRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[InputTensor] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(max_length=3)] | None = None


class TensorMetadata(TypedDict):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: NotRequired[dict[str, int]]
    data: NotRequired[Annotated[Any, _VALUES]]


def read_request(
    text: bytes, binary: memoryview, features: Sequence[str], meter: Meter
) -> tuple[InferenceRequest, Table]:
    """The request, and its tensors as a table. `binary` is what follows the JSON."""
    # One large tensor is the usual case, and its numbers need not become Python objects.
    with suppress(Uncut, Malformed):
        document = parse_lazily(text, meter)
        if isinstance(document, dict) and isinstance(span := document.get("inputs"), Span):
            document["inputs"] = [parse_lazily(span.text[span.start : span.end], meter)]
        request = validated(InferenceRequest, document, meter)
        return request, _table(request.inputs, binary, features, meter)
    request = validated(InferenceRequest, parse(text, meter), meter)
    return request, _table(request.inputs, binary, features, meter)


def _table(
    tensors: list[InputTensor], binary: memoryview, features: Sequence[str], meter: Meter
) -> Table:
    limit_columns(meter, sum(math.prod(each.shape[1:]) for each in tensors))
    matrices = []
    for number, tensor in enumerate(tensors):
        if not math.prod(tensor.shape):
            raise no_rows()
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = _from_json(tensor, f"/inputs/{number}/data", meter)
        else:
            values, binary = _from_bytes(tensor, binary[:size], meter), binary[size:]
        matrices.append(_shaped(tensor, values))
    if len(binary):
        raise Malformed(
            "invalid_tensor",
            f"{len(binary)} bytes follow the last tensor. Check each binary_data_size.",
        )
    first = tensors[0]
    width = math.prod(first.shape[1:])
    if len(tensors) == 1 and (width > 1 or first.name not in features):
        flat = len(first.shape) < 2
        return Table(default_names(width), matrices[0], named=False, flat=flat)
    columns = [each[0] if isinstance(each, tuple) else each[:, 0] for each in matrices]
    for tensor in tensors:
        if tensor.shape not in ([len(columns[0])], [len(columns[0]), 1]):
            raise _invalid(
                tensor,
                f"is not one column of {len(columns[0])} rows. Send one [rows, features] tensor, "
                "or one [rows] tensor for each column",
            )
    return Table(tuple(tensor.name for tensor in tensors), tuple(columns))


def _from_json(tensor: InputTensor, pointer: str, meter: Meter) -> Matrix:
    if not isinstance(tensor.data, list | Span):
        raise _invalid(tensor, "has no values. Send them as a list, in `data`")
    values = read_matrix(tensor.data, pointer, meter)
    if tensor.datatype == "BOOL" and isinstance(values, np.ndarray):
        return (pl.Series(values.ravel(), nan_to_null=True).cast(pl.Boolean),)
    return values


def _from_bytes(tensor: InputTensor, data: memoryview, meter: Meter) -> Matrix:
    if tensor.datatype == "BYTES":
        meter.hold(
            f"text of {tensor.name}", len(data) + 80 * min(math.prod(tensor.shape), len(data))
        )
        return (cells_of(_strings(tensor, data)),)
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(data) != (size := dtype.itemsize * math.prod(tensor.shape)):
        raise _invalid(tensor, f"has {len(data)} bytes. Send {size}, or correct the shape")
    meter.hold(f"numbers of {tensor.name}", 8 * math.prod(tensor.shape))
    values = np.frombuffer(data, dtype)
    # These may be levels, which a double would spell another way or round.
    return (pl.Series(values),) if dtype.kind in "biu" else values.astype(np.float64)


def _strings(tensor: InputTensor, data: memoryview) -> list[str]:
    """Decode a BYTES tensor, in which each string follows its length in four bytes."""
    strings: list[str] = []
    end, wanted = 0, math.prod(tensor.shape)
    with suppress(UnicodeDecodeError):
        while end < len(data) and len(strings) < wanted:
            start = end + 4
            end = start + int.from_bytes(data[end:start], "little")
            strings.append(str(data[start:end], "utf-8"))
        if end == len(data):
            return strings
    raise _invalid(tensor, "is not that many UTF-8 strings. Send each after its length in 4 bytes")


def _shaped(tensor: InputTensor, values: Matrix) -> Floats | tuple[Cells, ...]:
    """Arrange values that are flat, or already in rows, as [rows, columns]."""
    width = math.prod(tensor.shape[1:])
    if isinstance(values, tuple):
        size, row_length = sum(map(len, values)), len(values)
    else:
        size, row_length = values.size, math.prod(values.shape[1:])
    if size != math.prod(tensor.shape) or row_length not in (1, width):
        rows = f" in rows of {row_length}" if row_length > 1 else ""
        raise _invalid(tensor, f"has {size} values{rows}. Correct one or the other")
    if isinstance(values, np.ndarray):
        return values.reshape(-1, width)
    if row_length == width:
        return values
    return tuple(values[0][column::width] for column in range(width))


def _invalid(tensor: InputTensor, fault: str) -> Refusal:
    return Refusal(
        "invalid_tensor", f"The input {quote(tensor.name)}, of shape {tensor.shape}, {fault}."
    )


def write_outputs(
    request: InferenceRequest, results: Mapping[str, Floats | pl.Series]
) -> tuple[list[OutputTensor], bytes]:
    """The outputs that were asked for, and the bytes that are to follow the JSON.

    A result is numbers, or a column of dates.
    """
    outputs, binary = [], b""
    for wanted in request.outputs or [RequestedOutput(name=name) for name in results]:
        if (values := results.get(wanted.name)) is None:
            raise Refusal(
                "unknown_output",
                f"There is no output {quote(wanted.name)}, only {listing(results)}. "
                "The request parameter `interval` adds 'lower' and 'upper'.",
            )
        datatype: Datatype = "BYTES" if isinstance(values, pl.Series) else "FP64"
        output = OutputTensor(name=wanted.name, datatype=datatype, shape=[len(values)])
        if _wants_bytes(request, wanted):
            data = _to_bytes(values)
            output["parameters"] = {"binary_data_size": len(data)}
            binary += data
        else:
            output["data"] = values
        outputs.append(output)
    return outputs, binary


def _to_bytes(values: Floats | pl.Series) -> bytes:
    """Numbers as doubles; dates as JSON spells them, each after its length. No date is no text."""
    if isinstance(values, np.ndarray):
        return values.astype("<f8").tobytes()
    spelling = "%Y-%m-%d" if values.dtype == pl.Date else "%Y-%m-%dT%H:%M:%SZ"
    texts = values.dt.to_string(spelling).fill_null("").cast(pl.Binary)
    return b"".join(len(text).to_bytes(4, "little") + text for text in texts)


def _wants_bytes(request: InferenceRequest, output: RequestedOutput) -> bool:
    if output.parameters and output.parameters.binary_data is not None:
        return output.parameters.binary_data
    return request.parameters is not None and request.parameters.binary_data_output
