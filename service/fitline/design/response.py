"""How the target becomes what the terms are fitted to, and how predictions come back from that."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Apply, Clip, Constant, Expression, Raise, Sum, minus

Transform = Literal["log", "log1p", "sqrt"]
Bound = Literal["non_negative", "positive"]


@dataclass(frozen=True, slots=True)
class Response:
    transform: Transform | None = None
    offset: int | None = None  # The variable whose coefficient is 1.
    # For a target of dates: whether a prediction is a day, or a day and a time.
    dates: Literal["day", "second"] | None = None
    classes: tuple[str, str] | None = None  # For a target of two values: those read as 0 and as 1.
    bound: Bound | None = None  # What the loss asks of the target's sign.

    @property
    def is_target(self) -> bool:
        """Whether the terms are fitted to the target as it is."""
        return self.transform is None and self.offset is None

    def transformed(self, y: Floats) -> Floats:
        values: Floats = y if self.transform is None else getattr(np, self.transform)(y)
        return values

    def with_offset(self, terms: Floats, x: Floats) -> Floats:
        return terms if self.offset is None else terms + x[:, self.offset]

    def restored(self, values: Floats) -> Floats:
        """Undo the transform. That keeps quantiles, such as the limits of an interval."""
        if self.transform == "sqrt":
            return np.square(np.maximum(values, 0))
        if self.transform == "log1p":
            return np.expm1(values)
        return np.exp(values) if self.transform == "log" else values

    def mean(self, values: Floats, smearing: float) -> Floats:
        """The target's mean, where its transform has the mean `values`.

        Undoing the transform alone gives too little. `smearing` makes up for that: for logarithms
        it is the log of the mean of exp(residual), after Duan; for roots, the MSE.
        """
        if self.transform is None:
            return values
        if self.transform == "sqrt":
            return self.restored(values) + smearing
        return self.restored(values + smearing)

    def mean_expression(self, value: Expression, smearing: float) -> Expression:
        """`mean`, for the exports."""
        if self.transform is None:
            return value
        if self.transform == "sqrt":
            return Sum((Raise(Clip(value, 0, 1e154), 2), Constant(smearing)))
        grown = Apply("exp", Sum((value, Constant(smearing))))
        return minus(grown, 1) if self.transform == "log1p" else grown
