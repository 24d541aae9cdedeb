"""What the routes take and give."""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationInfo, WithJsonSchema
from typing_extensions import TypedDict

from fitline.api.queries import EvaluateQuery, FitQuery, MoreRowsQuery, PredictQuery
from fitline.errors import Notice
from fitline.model.compare import PairedTest
from fitline.model.drift import Drift
from fitline.model.report import AllMetrics, Metrics, Report
from fitline.options import Names
from fitline.record.names import Name
from fitline.tables.formats.jsontext import Span
from fitline.tables.formats.matrices import Matrix, read_matrix
from fitline.tables.options import ReadOptions


def _matrix(value: Any, info: ValidationInfo) -> Matrix | None:
    if value is None:
        return None
    if not isinstance(value, list | Span):
        raise ValueError("expected a list")
    assert info.context is not None
    return read_matrix(value, f"/{info.field_name}", info.context)


def _data(value: Any) -> Any:
    if not isinstance(value, list | dict | Span | None):
        raise ValueError("expected a list of records, or an object of columns")
    return value


_CELL_TYPES = [{"type": name} for name in ("number", "string", "boolean", "null")]
_CELL = {"anyOf": _CELL_TYPES}
_LIST = {"type": "array", "items": _CELL}
# One list of cells or rows. Generated clients cannot tell two kinds of list apart.
Array = Annotated[
    Any,
    PlainValidator(_matrix),
    WithJsonSchema({"type": "array", "items": {"anyOf": [*_CELL_TYPES, _LIST]}}),
]
Data = Annotated[
    Any,
    PlainValidator(_data),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "array", "items": {"type": "object", "additionalProperties": _CELL}},
                {"type": "object", "additionalProperties": _LIST},
            ]
        }
    ),
]


class RowsBody(ReadOptions):
    X: Array = Field(None, description="Rows of feature values, or a flat list.")
    feature_names: Names | None = Field(None, description="Names for the columns of X.")
    data: Data = Field(
        None, description="In place of X: a list of records, or an object of columns."
    )


class LabelledBody(RowsBody):
    y: Array = Field(None, description="The target, one value for each row of X.")
    sample_weight: Array = Field(None, description="A weight for each row of X.")


class FitBody(FitQuery, LabelledBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"X": [1, 2, 3, 4], "y": [5, 8, 11, 14], "name": "demo"}]}
    )


class PredictBody(PredictQuery, RowsBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model_id": "demo", "X": [10, 20]}]})


class MoreRowsBody(MoreRowsQuery, LabelledBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"X": [5, 6], "y": [17.5, 19.5]}]})


class EvaluateBody(EvaluateQuery, MoreRowsBody):
    pass


class DriftBody(MoreRowsQuery, LabelledBody):
    """Its rows need no labels."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"X": [5, 6]}]})


class ImportQuery(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name | None = Field(None, description="In place of the name in the export.")


class Identity(TypedDict):
    model_id: str
    name: str | None
    version: int | None
    created_at: str
    aliases: list[str]


class ModelReply(Identity, Report):
    pass


class Listed(Identity):
    target: str
    features: list[str]
    metrics: AllMetrics


class Page(TypedDict):
    models: list[Listed]
    next: str | None


class Predictions(TypedDict):
    """The values are numbers or, for a target of dates, ISO 8601 text."""

    model_id: str
    predictions: list[float | str | None]
    lower: NotRequired[list[float | str | None]]
    upper: NotRequired[list[float | str | None]]
    baseline: NotRequired[float]
    contributions: NotRequired[dict[str, list[float | None]]]
    warnings: list[Notice]


class Rival(TypedDict):
    model_id: str
    metrics: Metrics


class Evaluation(TypedDict):
    """`better` is the id of the model that errs less, or null if the rows cannot tell."""

    model_id: str
    metrics: Metrics
    against: NotRequired[Rival]
    better: NotRequired[str | None]
    comparison: NotRequired[PairedTest]
    warnings: list[Notice]


class DriftReply(Drift):
    model_id: str


class Status(TypedDict):
    status: str


class Problem(TypedDict):
    """RFC 9457. Some codes add members, such as `column`, `row` or `limit`."""

    type: str
    title: str
    status: int
    code: str
    detail: str
