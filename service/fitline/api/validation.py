"""Options, from the query string, a form's fields or a JSON body, checked against a schema."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from fitline.api.problems import invalid
from fitline.errors import Refusal, quote
from fitline.limits import Meter
from fitline.tables.formats.jsontext import depth_of, limit_nesting

Options = TypeVar("Options", bound=BaseModel)
Given = dict[str, Any]  # Options as they were sent, not yet validated.


def from_query(schema: type[BaseModel], query: bytes) -> Given:
    if not query:
        return {}
    return from_pairs(schema, parse_qsl(query.decode(errors="replace"), keep_blank_values=True))


def from_pairs(schema: type[BaseModel], pairs: Iterable[tuple[str, str]]) -> Given:
    """Collect the options of a query or a form, in which a list is a repeated key."""
    given: Given = {}
    for name, value in pairs:
        if name in _list_options(schema):
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise _conflict(name, given[name], value)
    return given


@cache
def _list_options(schema: type[BaseModel]) -> frozenset[str]:
    return frozenset(
        name
        for name, field in schema.model_json_schema()["properties"].items()
        if any(form.get("type") == "array" for form in field.get("anyOf", [field]))
    )


@cache
def defaults(schema: type[Options]) -> Options:
    """The options of a request that gives none. They are frozen, so all can share them."""
    return schema()


def validated(schema: type[Options], given: Any, meter: Meter) -> Options:
    try:
        options: Options = schema.__pydantic_validator__.validate_python(given, context=meter)
    except ValidationError as error:
        limit_nesting(meter, depth_of(given))
        raise invalid(error.errors(), schema.model_fields) from None
    return options


def validated_together(schema: type[Options], query: Given, body: Given, meter: Meter) -> Options:
    """Validate options from two places. One that is in both must mean the same in both."""
    if not query:
        return validated(schema, body, meter)
    # Many clients write null for an option that they do not set.
    body = {name: value for name, value in body.items() if value is not None or name not in query}
    options = validated(schema, query | body, meter)
    if repeated := [name for name in query if name in body]:
        in_query = validated(schema, query, meter)  # Only then is "0.10" the same as 0.1.
        for name in repeated:
            if getattr(in_query, name) != getattr(options, name):
                raise _conflict(name, getattr(in_query, name), getattr(options, name))
    return options


def _conflict(name: str, first: Any, second: Any) -> Refusal:
    return Refusal(
        "invalid_option",
        f"The option {quote(name)} is given twice, as {quote(first)} and as {quote(second)}. "
        "Give it once: in the query, in a form field or in the JSON.",
        {"option": name[:100]},
    )
