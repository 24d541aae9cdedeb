"""The options of the calls that take rows. The command line makes its flags from them, so
this module imports nothing heavy."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from fitline.design.formula.syntax import parse
from fitline.limits import Meter
from fitline.options import FitOptions
from fitline.record.names import Name
from fitline.tables.options import Reading, ReadOptions

if TYPE_CHECKING:
    from fitline.design.schema import Schema


class FitQuery(ReadOptions, FitOptions):
    name: Name | None = Field(None, description="Each fit under a name is its next version.")

    def reading(self, meter: Meter) -> Reading:
        expected = [
            self.target,
            self.weight_column,
            self.order_by,
            self.cluster,
            *(self.features or ()),
        ]
        as_text = [*self.categorical, self.cluster]
        if self.formula and not self.searches:
            formula = parse(self.formula)
            expected += formula.names()
            as_text += formula.category_names()
        return Reading(self, meter, tuple(filter(None, expected)), tuple(filter(None, as_text)))

    def fit_options(self) -> FitOptions:
        """The options that the core takes, which are not validated a second time."""
        given = {name: getattr(self, name) for name in self.model_fields_set & _FIT_FIELDS}
        return FitOptions.model_construct(**given)


_FIT_FIELDS = frozenset(FitOptions.model_fields)


class PredictQuery(ReadOptions):
    model_id: str | None = Field(None, description="An id, a name, name@version or name@alias.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Level of the prediction interval, such as 0.95."
    )
    interval_for: Literal["row", "mean"] = Field(
        "row", description="Whether the interval is for a new row, or for the mean of such rows."
    )
    explain: bool = Field(
        False, description="Split each prediction into a baseline and each effect's contribution."
    )


class MoreRowsQuery(ReadOptions):
    target: str | None = Field(None, description="The target's column, if not named as at fit.")

    def reading(self, schema: "Schema", meter: Meter) -> Reading:
        """How to read labelled rows for a model with this schema."""
        features = (column.name for column in schema.features)
        return Reading(self, meter, (*features, self.target or schema.target.name), schema.as_text)


class EvaluateQuery(MoreRowsQuery):
    against: str | None = Field(None, description="Another model, to compare on the same rows.")
