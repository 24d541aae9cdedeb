"""The OpenAPI document. `python -m fitline.api.openapi` prints it."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter

from fitline.api.access import is_public
from fitline.api.problems import PROBLEM
from fitline.api.schemas import Problem

_FILE = {"type": "string", "format": "binary"}
_EXAMPLE_CSV = "size,age,price\n50,5,150\n70,20,180\n90,10,260\n120,30,310\n"


_TAKEN: list[tuple[type[BaseModel], Any, bool, bool]] = []


def takes(
    query: type[BaseModel], body: Any, creates: bool = False, files: bool = True
) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body, as FastAPI cannot tell what it takes.

    The schemas are built only when the document is asked for, which keeps them out of start-up.
    """
    _TAKEN.append((query, body, creates, files))
    return {"x-takes": len(_TAKEN) - 1}


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    components = spec["components"]
    schemas = components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)

    def reference(kind: Any) -> dict[str, Any]:
        schema = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}) | schemas | {kind.__name__: schema})
        return {"$ref": f"#/components/schemas/{kind.__name__}"}

    components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    refusal = {"content": {PROBLEM: {"schema": reference(Problem)}}}
    for path, operations in spec["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"].setdefault(
                "4XX", refusal | {"description": "The request is at fault."}
            )
            operation["responses"].setdefault(
                "5XX", refusal | {"description": "The server cannot serve it now."}
            )
            if not is_public(path):
                operation["security"] = [{"apiKey": []}, {}]
            if "x-takes" in operation:
                query, body, creates, files = _TAKEN[operation.pop("x-takes")]
                operation["parameters"] = operation.get("parameters", []) + _parameters(
                    query, creates
                )
                operation["requestBody"] = _request_body(reference(body), files)
    components["schemas"] = dict(sorted(schemas.items()))
    return spec


def _parameters(query: type[BaseModel], creates: bool) -> list[dict[str, Any]]:
    parameters = [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in query.model_json_schema()["properties"].items()
    ]
    key = {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "A repeat of the request with the same key gets the same model.",
        "schema": {"type": "string", "maxLength": 255},
    }
    return [*parameters, key] if creates else parameters


def _request_body(schema: dict[str, Any], files: bool) -> dict[str, Any]:
    content: dict[str, Any] = {"application/json": {"schema": schema}}
    if files:
        form = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        content |= {
            "text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE_CSV},
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {"schema": form},
        }
    return {"required": True, "content": content}


if __name__ == "__main__":
    from fitline.api.app import framework

    print(json.dumps(framework().openapi(), indent=2, ensure_ascii=False))
