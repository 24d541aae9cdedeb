"""What a user can say about a file when its content leaves a doubt."""

import codecs
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from fitline.limits import Meter

# Python lists these among its text encodings, but no file is saved in them.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


def text_codec(name: str) -> str | None:
    """Python's own name for a text encoding, or None if it knows no such encoding."""
    try:
        b"    ".decode(name, "ignore")
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if codec in _NOT_FOR_FILES else codec


def _known_encoding(name: str) -> str:
    if text_codec(name) is None:
        raise ValueError("expected a text encoding such as utf-8, cp1252 or gb18030")
    return name


_Cell = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(str.strip)]


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    header: bool | None = Field(None, description="Whether the file has a row of column names.")
    separator: Literal[",", ";", "|", "tab", "space"] | None = Field(
        None, description="What separates the fields of a text file."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the 1st of February.")
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = Field(
        None, description="The encoding of a text file."
    )
    skip_rows: int = Field(0, ge=0, le=10_000, description="Lines to skip at the top of the file.")
    sheet: str | None = Field(None, description="The sheet of a workbook to read.")
    na_values: Annotated[list[_Cell], Field(max_length=100)] | None = Field(
        None, description="The cells that mean missing, in place of the usual words and codes."
    )
    level_case: Literal["auto", "keep", "fold"] = Field(
        "auto", description="At fit, whether AA and Aa are two levels (keep) or one (fold)."
    )


_DEFAULTS = ReadOptions()


@dataclass(slots=True)
class Reading:
    """The user's options, and what the caller knows of the table that it is about to get."""

    options: ReadOptions = _DEFAULTS
    meter: Meter = field(default_factory=Meter)
    expected: tuple[str, ...] = ()  # Column names; they tell the header from a title.
    as_text: tuple[str, ...] = ()  # Columns in which 007 is not 7.
    aligned: bool = False  # Each row gets an answer, so a row of empty cells counts too.
    verbatim: bool = False  # Keep every cell as written, to hand it back.
    charset: str | None = None  # What the request's Content-Type declares.
