"""Errors as RFC 9457 problem details."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from fitline.errors import Refusal, quote, suggestion
from fitline.serialise import to_json
from fitline.tables.formats.jsontext import Span

PROBLEM = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    415: {"Accept-Encoding": "gzip, deflate"},
    503: {"Retry-After": "1"},
}
_TITLES = {status.value: status.phrase for status in HTTPStatus}
# What other libraries call an option, and what fitline does.
_SYNONYMS = {
    "max_iter": "num_iterations",
    "epochs": "num_iterations",
    "lr": "learning_rate",
    "model": "model_id",
    "random_state": "seed",
}


def headers_for(status: int) -> dict[str, str]:
    return _HEADERS.get(status, {})


def problem(status: int, code: str, detail: str, facts: dict[str, Any] | None = None) -> Response:
    body = {
        "type": "about:blank",
        "title": _TITLES.get(status, "Client Closed Request"),
        "status": status,
        "code": code,
        "detail": detail,
    }
    return Response(to_json(body | (facts or {})), status, headers_for(status), PROBLEM)


def refused(refusal: Refusal) -> Response:
    return problem(refusal.status, refusal.code, refusal.detail, refusal.facts)


def invalid(errors: Sequence[Any], known: Iterable[str] = ()) -> Refusal:
    """Turn pydantic's findings into one message about the first place. `known` are the options."""
    unknown = [error["loc"] for error in errors if error["type"] == "extra_forbidden"]
    if unknown and len(unknown[0]) == 1:
        return _unknown_option(str(unknown[0][0]), known)
    first = errors[0]
    # A union reports once for each of its members, under the member's name.
    place = [
        str(part) for part in first["loc"] if not str(part).startswith(("constrained-", "literal["))
    ]
    alike = [error for error in errors if error["loc"][: len(place)] == first["loc"][: len(place)]]
    expected = ", or ".join(dict.fromkeys(map(_expectation, alike[:2])))
    if not place:
        return Refusal("invalid_option", f"{expected[:1].upper()}{expected[1:]}.")
    pointer = "/" + "/".join(place)[:200]
    return Refusal(
        "invalid_option",
        f"`{pointer[1:]}`: {expected}{_what_came(first)}.",
        {"option": place[0][:100], "pointer": pointer},
    )


def _unknown_option(name: str, known: Iterable[str]) -> Refusal:
    hint = suggestion(_SYNONYMS.get(name, name), known) or " /docs lists the options."
    return Refusal(
        "unknown_option", f"There is no option {quote(name)} here.{hint}", {"option": name[:100]}
    )


def _expectation(error: Any) -> str:
    if error["type"] == "string_pattern_mismatch" and error["loc"][-1] in ("name", "alias"):
        return "expected up to 100 letters, digits and _, with . - or spaces between them"
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should be", "expected")


def _what_came(error: Any) -> str:
    if error["type"] == "missing":
        return ""
    if isinstance(error.get("input"), Span):
        return ", but got a list"
    return f", but got {quote(error.get('input'))}"


async def handle_invalid_parameter(request: Request, error: Exception) -> Response:
    """Answer for a path or query parameter that FastAPI refused."""
    assert isinstance(error, RequestValidationError)
    return refused(invalid([each | {"loc": each["loc"][1:]} for each in error.errors()]))


async def handle_no_route(request: Request, error: Exception) -> Response:
    """Answer for a path, or a method, that no route serves."""
    assert isinstance(error, HTTPException)
    title = _TITLES[error.status_code]
    detail = f"{title}: {request.method} {quote(request.url.path)}. /docs lists the calls."
    response = problem(error.status_code, title.lower().replace(" ", "_"), detail)
    if error.status_code == 405:
        response.headers["Allow"] = ", ".join(_allowed_methods(request))
    return response


def _allowed_methods(request: Request) -> list[str]:
    """The methods of all routes at the request's path. FastAPI gives only the first route's."""
    path = request.scope["path"].removeprefix(request.scope["root_path"])
    methods: set[str] = set()
    for route in iter_route_contexts(request.app.routes):
        if route.path_regex.match(path):
            methods |= route.methods or set()
    if "GET" in methods:
        methods.add("HEAD")
    return sorted(methods)
