"""A part of a summary as a cost to descend, and the way back from descent's coordinates."""

from functools import cached_property

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.basis import basis_change
from fitline.design.design import Design
from fitline.errors import Refusal
from fitline.fitting.learn import Learnt, learn
from fitline.fitting.overflow import overflow
from fitline.fitting.summarise import Sums
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.wide import Wide, power_of_two
from fitline.options import FitOptions
from fitline.passes.frame import Frame
from fitline.passes.summary import Part


class Problem:
    """Three lists of numbers describe one fit, all in units of the frame's target scale:

    - a `point` of descent has one for each column that varies, standardised;
    - the `coefficients` are those of `stated_design`, whose terms are the ones that the penalty
      and the learning rate speak of: powers of features less their means, or of raw features;
    - the `residual` is prediction minus target as a combination of the frame's columns, in which
      the cost is known.

    With an intercept, the first number of the first two leaves out the frame's target centre.
    """

    def __init__(
        self, frame: Frame, part: Part, learnt: Learnt, degree: int, options: FitOptions
    ) -> None:
        self.frame, self.part, self.degree, self.options = frame, part, degree, options
        self.has_intercept = options.fit_intercept
        self.unnormalised = not options.normalize and (options.method == "gd" or options.alpha != 0)
        self.highest_exponents = learnt.highest_exponents
        self.design = learnt.design(frame, degree)
        self.stated_design = self._stated_design(learnt.means)
        self.target_offset = frame.target_centre / frame.target_scale

        # The part's factor stands in for its rows, so these are the columns and the target.
        self._to_frame: Wide | None = None
        self.columns, self.target = part.factor[:, :-1], part.factor[:, -1]
        if self.stated_design != frame.design:
            self._to_frame = basis_change(frame.design, self.stated_design)
            self.columns = self.columns @ self._to_frame.hi
        if not self.has_intercept:
            self.target = self.target + self.target_offset * self.columns[:, 0]
        self._standardise()

    def _stated_design(self, means: Floats) -> Design:
        zeros = np.zeros(len(means))
        if self.unnormalised:
            return self.design.in_users_units()
        if not self.has_intercept:
            return self.design.rescaled(zeros, power_of_two(self.part.extent.magnitude[:-1]))
        if self.design.degree == 1:
            return self.design  # Standardising the columns centres them anyway.
        return self.design.rescaled(means, self.design.units[1])

    def _standardise(self) -> None:
        """Set each column's mean and standard deviation, and which columns descent moves."""
        ones = self.columns[:, 0]
        self.means = ones @ self.columns / (ones @ ones)
        centred = self.columns - ones[:, None] * self.means
        lengths, deviations = np.linalg.norm(self.columns, axis=0), np.linalg.norm(centred, axis=0)
        if not np.isfinite(lengths).all():
            raise overflow()
        varies = (deviations > 1e-13 * lengths) & ~self._of_constant_features()
        self.deviations: Floats = np.where(varies, deviations, lengths)
        self.moving = varies if self.has_intercept else lengths > 0
        self.moving[0] = self.has_intercept
        if not self.moving.any():
            raise Refusal(
                "no_features",
                "Every feature is 0 and there is no intercept, so there is nothing to fit. "
                "Leave fit_intercept true, or send features that vary.",
            )
        to_coefficients = np.diag(1 / np.where(self.moving, self.deviations, 1))
        if self.has_intercept:
            to_coefficients[0] = -self.means * to_coefficients.diagonal()
            to_coefficients[0, 0], centred[:, 0] = 1, ones
        self.to_coefficients = to_coefficients[:, self.moving]
        columns = centred if self.has_intercept else self.columns
        self._standardised_columns = columns[:, self.moving] / self.deviations[self.moving]

    def _of_constant_features(self) -> Flags:
        """The columns that a constant number makes worthless, though rounding may move them."""
        worthless = np.zeros(self.design.width, bool)
        if constant := self.constant_features:
            # Beside an intercept, a constant factor only repeats the other factors' own term.
            rule = any if self.has_intercept else all
            for term, span in zip(self.design.terms, self.design.spans, strict=True):
                if term.measured_features:
                    worthless[span] = rule(at in constant for at in term.measured_features)
        return worthless

    @cached_property
    def constant_features(self) -> set[int]:
        constant, design = self.part.extent.constant, self.design
        numbers = {feature for feature in design.numbers if constant[feature]}
        return numbers | {at for at, each in design.categories.items() if len(each.levels) < 2}

    def cost(self, alpha: float | Floats) -> Cost:
        """As a function of a point. A column of alphas gives a stack of costs."""
        penalty_units = 1 / self.deviations if self.unnormalised else np.ones(len(self.moving))
        return self._penalised(self._standardised_columns, penalty_units, self.moving, alpha)

    def unnormalised_cost(self, alpha: float) -> Cost:
        """As a function of the coefficients; without an intercept, of all but the first."""
        used = np.ones(len(self.moving), bool)
        used[0] = self.has_intercept
        return self._penalised(self.columns[:, used], np.ones(len(used)), used, alpha)

    def _penalised(
        self, columns: Floats, units: Floats, used: Flags, alpha: float | Floats
    ) -> Cost:
        """`units` turn a point into what is penalised."""
        units = np.append(0, units[1:])[used]  # The intercept goes free.
        l1_ratio = self.options.l1_ratio
        l1 = alpha * l1_ratio / self.frame.target_scale * units
        return Cost(columns, self.target, l1, alpha * (1 - l1_ratio) * units * units)

    def curvature(self, cost: Cost) -> Curvature:
        # A value far from 0 is stored less exactly, for its deviation, than one near it.
        centres, scales = self.stated_design.units
        distances = (np.abs(centres) / scales).tolist()
        farthest = [
            max((distances[feature] for feature in term.measured_features), default=0)
            for term in self.design.column_terms
        ]
        rounding = 4e-15 * np.divide([0, *farthest], self.deviations)[self.moving]
        return Curvature.of(cost, np.minimum(rounding, 1e-7))

    def coefficients_at(self, point: Floats) -> Wide:
        return Wide.of(self.to_coefficients @ point)

    def point_of(self, coefficients: Floats) -> Floats:
        standardised = coefficients * self.deviations
        standardised[0] = coefficients @ self.means
        point: Floats = standardised[self.moving]
        return point

    def residual(self, coefficients: Wide) -> Wide:
        """The residual of one set of coefficients, or of each column of a matrix of them."""
        residual = Wide.zeros(self.frame.design.width + 1, *coefficients.hi.shape[1:])
        residual[:-1] = coefficients if self._to_frame is None else self._to_frame @ coefficients
        residual.hi[-1] = -1
        if not self.has_intercept:
            residual[0] = residual[0] + Wide.sum(-self.target_offset, 0.0)
        return residual

    def gradient(self, cost: Cost, coefficients: Wide, point: Floats) -> Floats:
        """From the wide cross-products, so it points downhill where doubles see only noise."""
        moments = (self.part.gram @ self.residual(coefficients))[:-1]
        if self._from_frame is not None:
            moments = self._from_frame @ moments
        gradient: Floats = moments.hi @ self.to_coefficients / self.part.weight + cost.l2 * point
        return gradient

    @cached_property
    def _from_frame(self) -> Wide | None:
        return None if self._to_frame is None else self._to_frame.T


class Problems:
    """The problems of one part, by degree. Each is made when it is first asked for."""

    def __init__(self, sums: Sums, part: Part, options: FitOptions) -> None:
        self._frame, self._part, self._options = sums.frame, part, options
        self._learnt = learn(sums.frame, part, sums.policy, options)
        self._made: dict[int, Problem] = {}

    def design_at(self, degree: int) -> Design:
        return self._learnt.design(self._frame, degree)

    def at(self, degree: int) -> Problem:
        if degree not in self._made:
            self._made[degree] = Problem(
                self._frame, self._part, self._learnt, degree, self._options
            )
        return self._made[degree]
