"""The whole record, as an export; and its three parts, as they are stored."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import orjson
from pydantic import (
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
    with_config,
)

from fitline.errors import Refusal
from fitline.limits import Limits, Meter
from fitline.model.describe import formula_of, references
from fitline.model.fit import Checkpoint, Fit
from fitline.model.model import Model
from fitline.model.report import Report
from fitline.record.checkpoint import CheckpointRecord
from fitline.record.consistency import require_true_report
from fitline.record.model import ModelRecord
from fitline.record.names import Name
from fitline.record.profile import ProfileRecord
from fitline.record.sample import SampleRecord
from fitline.record.upgrades import FORMAT_VERSION, upgraded
from fitline.record.values import require
from fitline.serialise import to_json

Document = TypeVar("Document")
_FINITE = ConfigDict(allow_inf_nan=False)  # NaN would be stored as null, and not load again.


@with_config(_FINITE)
@dataclass(frozen=True)
class _Export:
    format: Literal["fitline-model"]
    format_version: int
    name: Name | None
    model: ModelRecord
    report: Report
    sample: SampleRecord | None = None
    checkpoint: CheckpointRecord | None = None
    profile: ProfileRecord | None = None

    @model_validator(mode="after")
    def _parts_agree(self, info: ValidationInfo) -> Self:
        model = self.model.build()
        self._enforce_limits(cast(Meter, info.context).limits, model)
        require_true_report(_completed(self.report, model), model)
        if self.sample:
            sample = self.sample.build()
            suits = sample.x.shape[1] == len(model.names)
            categories = {at for at in model.design.categories if at < len(model.names)}
            has_categories = sample.levels.keys() == categories
            require(suits and has_categories, "/sample to be of the model's features")
        if self.checkpoint:
            suits = self.model.schema.suits(self.checkpoint.design.build())
            require(suits, "/checkpoint to be of the model's features")
        if self.profile:
            require(self.profile.suits(model), "/profile to be of the model's features")
        return self

    def _enforce_limits(self, limits: Limits, model: Model) -> None:
        remedy = "Import a smaller model"
        limits.enforce("max_columns", len(model.names), "Features", remedy)
        summed = [self.checkpoint.design.build()] if self.checkpoint else []
        for design in (model.unabsorbed_design, *summed):
            # The terms for missing values may double those that a fit is allowed.
            limits.enforce("max_terms", (design.width - 1) / 2, "Half the terms", remedy)
            require(len(design.positions) == design.width, "no column twice")


def export(fit: Fit, name: str | None) -> bytes:
    return to_json(
        _Export(
            "fitline-model",
            FORMAT_VERSION,
            name,
            ModelRecord.of(fit.model),
            fit.report,
            _sample_record(fit),
            _checkpoint_record(fit),
            _profile_record(fit),
        )
    )


def read_export(document: Any, meter: Meter) -> tuple[Fit, str | None]:
    """The fit in an export of any release, and its name."""
    try:
        record = _validated(_Export, upgraded(document, meter.limits), meter)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"/{part}" for part in first["loc"])[:200] or "its top level"
        problem = first["msg"].removeprefix("Value error, ")[:300]
        raise Refusal(
            "invalid_model",
            f"The model is not sound at {place}: {problem}. "
            "Send what GET /models/{ref}/export.json gave, unedited.",
        ) from None
    sample = record.sample.build() if record.sample else None
    checkpoint = record.checkpoint.build() if record.checkpoint else None
    profile = record.profile.build() if record.profile else None
    model = record.model.build()
    return Fit(model, _completed(record.report, model), sample, checkpoint, profile), record.name


@dataclass(frozen=True)
class _ModelPart:
    format_version: int
    model: ModelRecord


@dataclass(frozen=True)
class _ReportPart:
    format_version: int
    report: Report
    sample: SampleRecord | None
    profile: ProfileRecord | None = None


@dataclass(frozen=True)
class _CheckpointPart:
    format_version: int
    checkpoint: CheckpointRecord | None


class StoredParts(NamedTuple):
    """Each is read by its own `load_` function. They also take a whole record of format 1."""

    model: bytes
    report: bytes
    checkpoint: bytes


def stored_parts(fit: Fit) -> StoredParts:
    return StoredParts(
        to_json(_ModelPart(FORMAT_VERSION, ModelRecord.of(fit.model))),
        to_json(_ReportPart(FORMAT_VERSION, fit.report, _sample_record(fit), _profile_record(fit))),
        to_json(_CheckpointPart(FORMAT_VERSION, _checkpoint_record(fit))),
    )


def load_model(text: bytes) -> Model:
    return _validated(_ModelPart, _parsed(text)).model.build()


def load_report(text: bytes, model: Model) -> Fit:
    part = _validated(_ReportPart, _parsed(text))
    sample = part.sample.build() if part.sample else None
    profile = part.profile.build() if part.profile else None
    return Fit(model, _completed(part.report, model), sample, profile=profile)


def load_checkpoint(text: bytes, meter: Meter) -> Checkpoint | None:
    record = _validated(_CheckpointPart, _parsed(text), meter).checkpoint
    return record.build() if record else None


def _completed(report: Report, model: Model) -> Report:
    """A report of format 1 lacks these two, and the model can tell them."""
    if report["formula"]:
        return report
    formula = formula_of(model, bool(report["training"]["options"].get("fit_intercept")))
    return report | {"formula": formula, "references": references(model)}


def _parsed(stored: bytes) -> Any:
    return upgraded(orjson.loads(stored), None)


def _sample_record(fit: Fit) -> SampleRecord | None:
    return SampleRecord.of(fit.sample) if fit.sample else None


def _profile_record(fit: Fit) -> ProfileRecord | None:
    return ProfileRecord.of(fit.profile) if fit.profile else None


def _checkpoint_record(fit: Fit) -> CheckpointRecord | None:
    return CheckpointRecord.of(fit.checkpoint) if fit.checkpoint else None


def _validated(schema: type[Document], document: Any, meter: Meter | None = None) -> Document:
    """The meter is told of each matrix before it is unpacked."""
    adapter: TypeAdapter[Document] = _adapter(cast(Any, schema))
    return adapter.validate_python(document, context=meter)


@cache
def _adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)
