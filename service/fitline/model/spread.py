"""How the errors of a smooth model vary from row to row, for its intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.design.design import Design

# The quantiles are kept at the probabilities that these have under the normal distribution.
NORMAL_SCORES = np.array([-9, *np.linspace(-3, 3, 25), 9])


@dataclass(frozen=True, eq=False)
class Spread:
    """A model of heteroscedastic errors.

    An error is `residual_std`, times the row's scale, times a draw from one distribution. The
    scale's logarithm is a sum of smooth terms. Their variables are some of the model's, followed
    by its linear predictor.
    """

    variables: tuple[int, ...]
    design: Design
    coefficients: Floats
    quantiles: Floats  # Of that distribution, at `NORMAL_SCORES`.
    is_never_negative: bool  # Whether the target is, so that its limits are not either.

    def scales(self, x: Floats, levels: Mapping[int, tuple[str, ...]], linear: Floats) -> Floats:
        """Each row's scale. `levels` are the model's, which an append may have added to."""
        own_levels = {own: levels[at] for own, at in enumerate(self.variables) if at in levels}
        own = self.design.recode(np.column_stack([x[:, self.variables], linear]), own_levels)
        return np.exp(self.design.combine(own, self.coefficients))

    def quantiles_at(self, probabilities: Floats) -> Floats:
        quantiles: Floats = np.interp(special.ndtri(probabilities), NORMAL_SCORES, self.quantiles)
        return quantiles
