"""Errors as RFC 9457 problem details."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fitline.errors import Refusal, quote, suggestion
from fitline.registry.record import to_json
from fitline.tables.formats.jsontext import Span

PROBLEM = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_TITLES = {status.value: status.phrase for status in HTTPStatus}
_ELSEWHERE = {
    "max_iter": "num_iterations",
    "epochs": "num_iterations",
    "lr": "learning_rate",
    "model": "model_id",
    "random_state": "seed",
}


def problem(status: int, code: str, detail: str, facts: dict[str, Any] | None = None) -> Response:
    body = {
        "type": "about:blank",
        "title": _TITLES.get(status, "Client Closed Request"),
        "status": status,
        "code": code,
        "detail": detail,
    }
    return Response(to_json(body | (facts or {})), status, _HEADERS.get(status), PROBLEM)


def refused(refusal: Refusal) -> Response:
    return problem(refusal.status, refusal.code, refusal.detail, refusal.facts)


def invalid(
    errors: Sequence[Any], known: Iterable[str] = (), code: str = "invalid_option"
) -> Refusal:
    """pydantic's findings, as one message about the first place."""
    unknown = [error for error in errors if error["type"] == "extra_forbidden"]
    if unknown and len(unknown[0]["loc"]) == 1:
        name = str(unknown[0]["loc"][0])
        hint = suggestion(_ELSEWHERE.get(name, name), known) or " /docs lists the options."
        return Refusal(
            "unknown_option",
            f"There is no option {quote(name)} here.{hint}",
            {"option": name[:100]},
        )
    first = errors[0]
    # A union reports once for each of its members, under the member's name.
    place = [
        str(part) for part in first["loc"] if not str(part).startswith(("constrained-", "literal["))
    ]
    same = [error for error in errors if error["loc"][: len(place)] == first["loc"][: len(place)]]
    expected = ", or ".join(
        dict.fromkeys(
            error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
            for error in same[:2]
        )
    )
    if first["type"] == "string_pattern_mismatch" and place[-1:] == ["name"]:
        expected = "expected up to 100 letters, digits and _, with . - or spaces between them"
    if not place:
        return Refusal(code, f"{expected[:1].upper()}{expected[1:]}.")
    came = first.get("input")
    got = (
        ""
        if first["type"] == "missing"
        else f", but got {'a list' if isinstance(came, Span) else quote(came)}"
    )
    pointer = "/" + "/".join(place)[:200]
    return Refusal(
        code, f"`{pointer[1:]}`: {expected}{got}.", {"option": place[0][:100], "pointer": pointer}
    )


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid([each | {"loc": each["loc"][1:]} for each in error.errors()])
    if isinstance(error, Refusal):
        return refused(error)
    assert isinstance(error, HTTPException)
    title = _TITLES[error.status_code]
    detail = f"{title}: {request.method} {quote(request.url.path)}. /docs lists the calls."
    response = problem(error.status_code, title.lower().replace(" ", "_"), detail)
    response.headers.update(error.headers or {})
    return response
