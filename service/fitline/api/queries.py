"""The options of a fit and of a prediction. The command line makes its flags from them, so
this module imports nothing heavy."""

from pydantic import Field

from fitline.limits import Meter
from fitline.options import FitOptions
from fitline.record.names import Name
from fitline.tables.options import Reading, ReadOptions


class FitQuery(ReadOptions, FitOptions):
    name: Name | None = Field(None, description="Each fit under a name is its next version.")

    def reading(self, meter: Meter) -> Reading:
        expected = filter(None, (self.target, self.weight_column, *(self.features or ())))
        return Reading(self, meter, tuple(expected), tuple(self.categorical))

    def fit_options(self) -> FitOptions:
        """The options that the core takes, which are not validated a second time."""
        given = {name: getattr(self, name) for name in self.model_fields_set & _FIT_FIELDS}
        return FitOptions.model_construct(**given)


_FIT_FIELDS = frozenset(FitOptions.model_fields)


class PredictQuery(ReadOptions):
    model_id: str | None = Field(None, description="An id, a name, or name@version.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Level of the prediction interval, such as 0.95."
    )
