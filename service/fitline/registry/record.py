"""A model as versioned JSON: the form in which it is stored, exported and imported."""

from functools import cache
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict

from fitline.arrays import pack
from fitline.errors import Refusal
from fitline.model.model import Model
from fitline.registry.names import Name

FORMAT_VERSION = 1


class Record(TypedDict):
    format: Literal["fitline-model"]
    format_version: Literal[1]
    name: Name | None
    model: Model


@cache
def record_adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return pack(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return vars(value)
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def to_json(value: Any) -> bytes:
    """NaN and infinities become null."""
    flags = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(value, default=_plain, option=flags)


def encode(model: Model, name: str | None) -> bytes:
    return to_json(Record(format="fitline-model", format_version=1, name=name, model=model))


def decode(document: Any) -> Record:
    """Raises pydantic's ValidationError if it is not a record."""
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Refusal(
            "newer_format",
            f"The model has format_version {version}, and this server reads up to "
            f"{FORMAT_VERSION}. Upgrade fitline.",
        )
    return record_adapter().validate_python(document)
