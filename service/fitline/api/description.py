"""What the OpenAPI document says beyond what FastAPI finds in the routes' signatures.

The routes read their own bodies, as FastAPI would hold a whole upload in memory first.
"""

import json
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter

from fitline.api.access import is_public
from fitline.api.alias_schemas import AliasBody
from fitline.api.problems import PROBLEM
from fitline.api.replies import BINARY, JSON, TEXT
from fitline.api.schemas import (
    DriftBody,
    EvaluateBody,
    FitBody,
    ModelReply,
    MoreRowsBody,
    PredictBody,
    Problem,
)
from fitline.api.tensors import InferenceRequest

Schema = dict[str, Any]
Responses = dict[int | str, dict[str, Any]]

_COMPONENTS = (
    FitBody,
    MoreRowsBody,
    EvaluateBody,
    DriftBody,
    PredictBody,
    AliasBody,
    InferenceRequest,
    Problem,
)
_REFERENCE = "#/components/schemas/{model}"
FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": FILE}, "required": ["file"]}
_EXAMPLE_CSV = "size,age,price\n50,5,150\n70,20,180\n90,10,260\n120,30,310\n"
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat of the request with the same key gets the same model.",
    "schema": {"type": "string", "maxLength": 255},
}
CREATED: Responses = {201: {"model": ModelReply, "content": {TEXT: {}}}}


def reference(component: type) -> Schema:
    assert component in _COMPONENTS
    return {"$ref": _REFERENCE.format(model=component.__name__)}


def refusals(**details: Any) -> Responses:
    """The responses of a call that fails."""
    details["content"] = {PROBLEM: {"schema": reference(Problem)}}
    return {
        "4XX": {"description": "The request is at fault.", **details},
        "5XX": {"description": "The server cannot serve it now.", **details},
    }


def takes_rows(query: type[BaseModel], body: type[BaseModel], creates: bool = False) -> Schema:
    """`openapi_extra` for a route that takes JSON, a file or a form."""
    operation = takes_json(reference(body), query, creates)
    operation["requestBody"]["content"] |= {
        "text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE_CSV},
        BINARY: {"schema": FILE},
        "multipart/form-data": {"schema": _FORM},
    }
    return operation


def takes_json(body: Schema, query: type[BaseModel] | None = None, creates: bool = False) -> Schema:
    """`openapi_extra` for a route that takes JSON alone."""
    parameters = _query_parameters(query) if query else []
    if creates:
        parameters.append(_IDEMPOTENCY_KEY)
    content = {JSON: {"schema": body}}
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _query_parameters(query: type[BaseModel]) -> list[Schema]:
    fields = _without_defaults(query.model_json_schema())["properties"]
    return [
        {"name": name, "in": "query", "description": field.pop("description"), "schema": field}
        for name, field in fields.items()
    ]


def _without_defaults(schema: Schema) -> Schema:
    """Move each `default` into words and `x-default`.

    A generated client sends every default, in the query and in the body, where it would contradict
    what its user gave in the other.
    """
    for field in schema.get("properties", {}).values():
        default = field.pop("default", None)
        if default not in (None, []):
            field["x-default"] = default
            field["description"] += f" Default: {json.dumps(default)}."
    return schema


class DescribedAPI(FastAPI):
    """Adds the components that the routes refer to, and which routes take a key."""

    def openapi(self) -> Schema:
        if self.openapi_schema:
            return self.openapi_schema
        document = super().openapi()
        components = document["components"]
        components["schemas"] = dict(sorted((components["schemas"] | _schemas()).items()))
        components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            if not is_public(path):
                for operation in operations.values():
                    operation["security"] = [{"apiKey": []}, {}]
        return document


def _schemas() -> dict[str, Schema]:
    inputs = [(kind, "validation", TypeAdapter(kind)) for kind in _COMPONENTS]
    _, found = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE)  # type: ignore[arg-type]
    return {name: _without_defaults(schema) for name, schema in found["$defs"].items()}
