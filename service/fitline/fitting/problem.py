"""A part of a summary as a cost to descend, and the way back from descent's coordinates."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.basis import basis_change, centrable_variables
from fitline.design.design import Design
from fitline.errors import Refusal
from fitline.fitting.absorbed import Groups
from fitline.fitting.learn import Learnt
from fitline.fitting.overflow import overflow
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.descent.profiled import ProfiledCost
from fitline.numerics.wide import Wide, power_of_two
from fitline.passes.summary import Part

_IN_FULL = {
    "optimizer": "auto",
    "num_iterations": 1000,
    "tolerance": None,
    "target_cost": None,
    "init": "zeros",
}


class Problem:
    """What descent minimises for one part, at one degree.

    `frame.design` has every column that was summed. `design` has the terms that this part's rows
    support, as the model will hold them. `stated_design` has the same terms about other centres.

    Three lists of numbers describe one fit, all in units of the frame's target scale:

    - a `point` of descent has one for each column that varies, standardised;
    - the `coefficients` are those of `stated_design`, whose terms are the ones that the penalty
      and the learning rate speak of: powers of variables less their means, or of raw variables;
    - the `combination` is prediction minus target in terms of the frame's columns, in which
      the cost is known.

    With an intercept, the first number of the first two leaves out the frame's target centre.
    """

    is_smooth = False

    def __init__(self, learnt: Learnt, degree: int, groups: Groups | None) -> None:
        frame, part, options = learnt.frame, learnt.part, learnt.options
        self.frame, self.part, self.degree, self.options = frame, part, degree, options
        self.groups, self.absorbed_terms = groups, learnt.absorbed_terms
        self.has_intercept = options.fit_intercept
        self.unnormalised = not options.normalize and (options.method == "gd" or options.alpha != 0)
        self.shape, self.highest_exponents = learnt.shape(degree), learnt.highest_exponents
        self.design, self.times = learnt.design(degree), learnt.times
        self.stated_design = self._stated_design(learnt.means)
        self.target_offset = frame.target_centre / frame.target_scale

        self._penalty_factor = 1.0
        self._to_frame: Wide | None = None
        if self.stated_design != frame.design:
            self._to_frame = basis_change(frame.design, self.stated_design)
        self._take_columns()
        self._standardise()

        # The penalty is on each coefficient, and each group's effect, times its unit here.
        self._penalty_units = np.ones(len(self.moving)) if self.unnormalised else self.deviations
        self._group_units = np.empty(0)
        if groups:
            variances = groups.shares * (1 - groups.shares)
            self._group_units = np.ones(len(variances)) if self.unnormalised else np.sqrt(variances)

    def without_stop_rules(self) -> Self:
        """The same problem, for `auto` to solve in full whatever the options say."""
        problem = copy(self)
        problem.options = self.options.model_copy(update=_IN_FULL)
        return problem

    def reweighted(self, working: Part, weight: float) -> Self:
        """The same terms and the same penalty, on working rows whose own weights total `weight`."""
        problem = self.without_stop_rules()
        problem.part, problem.groups = working, self.groups and replace(self.groups, part=working)
        problem._penalty_factor = weight / working.weight  # Its cost is a mean by working weights.
        problem._take_columns()
        problem._standardise()
        return problem

    def _take_columns(self) -> None:
        """The part's factor stands in for its rows, so it gives the columns and the target."""
        factor = self._factor()
        self.columns, self.target = self._in_design(factor), factor[:, -1]
        if not self.has_intercept:
            self.target = self.target + self.target_offset * self.columns[:, 0]

    def _factor(self) -> Floats:
        return self.part.factor

    def _in_design(self, factor: Floats) -> Floats:
        """The stated design's columns, from the frame's."""
        return factor[:, :-1] if self._to_frame is None else factor[:, :-1] @ self._to_frame.hi

    def _stated_design(self, means: Floats) -> Design:
        zeros = np.zeros(len(means))
        if self.unnormalised:
            return self.design.in_users_units()
        if not self.has_intercept:
            return self.design.rescaled(zeros, power_of_two(self.part.extent.magnitude[:-1]))
        if self.design.degree == 1:
            return self.design  # Standardising the columns centres them anyway.
        if self.options.formula:
            centrable = list(centrable_variables(self.design))
            zeros[centrable] = means[centrable]
            means = zeros
        return self.design.rescaled(means, self.design.units[1])

    def _standardise(self) -> None:
        """Set each column's mean and standard deviation, and which columns descent moves."""
        ones = self.columns[:, 0]
        self.means = ones @ self.columns / (ones @ ones)
        centred = self.columns - ones[:, None] * self.means
        lengths, deviations = np.linalg.norm(self.columns, axis=0), np.linalg.norm(centred, axis=0)
        if not np.isfinite(lengths).all():
            raise overflow()
        varies = (deviations > 1e-13 * lengths) & ~self._of_constant_variables()
        self.deviations: Floats = np.where(varies, deviations, lengths)
        self.moving = varies if self.has_intercept else lengths > 0
        self.moving[0] = self.has_intercept
        if not self.moving.any():
            raise Refusal(
                "no_features",
                "Every variable is 0 and there is no intercept, so there is nothing to fit. "
                "Leave fit_intercept true, or send variables that vary.",
            )
        to_coefficients = np.diag(1 / np.where(self.moving, self.deviations, 1))
        if self.has_intercept:
            to_coefficients[0] = -self.means * to_coefficients.diagonal()
            to_coefficients[0, 0], centred[:, 0] = 1, ones
        self.to_coefficients = to_coefficients[:, self.moving]
        columns = centred if self.has_intercept else self.columns
        self._standardised_columns = columns[:, self.moving] / self.deviations[self.moving]

    def _of_constant_variables(self) -> Flags:
        """The columns that a constant number makes worthless, though rounding may move them."""
        worthless = np.zeros(self.design.width, bool)
        if constant := self.constant_variables:
            # Beside an intercept, a constant factor only repeats the other factors' own term.
            rule = any if self.has_intercept else all
            for term, span in zip(self.design.terms, self.design.spans, strict=True):
                if term.measured_variables:
                    worthless[span] = rule(at in constant for at in term.measured_variables)
        return worthless

    @cached_property
    def constant_variables(self) -> set[int]:
        constant, design = self.part.extent.constant, self.design
        numbers = {variable for variable in design.numbers if constant[variable]}
        categories = {at for at, each in design.categories.items() if len(each.levels) < 2}
        return (numbers | categories) & design.variables

    def cost(self, alpha: float | Floats) -> Cost:
        """As a function of a point. A column of alphas gives a stack of costs."""
        units = self._penalty_units / np.where(self.moving, self.deviations, 1)
        return self._penalised(self._standardised_columns, units, self.moving, alpha)

    def penalty(self, alpha: float, coefficients: Floats, by_group: Floats | None) -> float:
        """What it adds to the cost of these coefficients and effects, in the cost's own units."""
        if not alpha:
            return 0.0
        sizes = (coefficients * self._penalty_units)[1:]
        if by_group is not None:
            sizes = np.append(sizes, by_group * self._group_units)
        sizes, l1_ratio = np.abs(sizes) * self.frame.target_scale, self.options.l1_ratio
        return alpha * float(l1_ratio * sizes.sum() + (1 - l1_ratio) * (sizes @ sizes) / 2)

    def profiled_cost(self, alpha: float) -> ProfiledCost:
        """The same with an absorbed category, whose levels are at their best for each point."""
        assert self.groups is not None
        residual_at_zero = self.combination(Wide.zeros(self.design.width)).hi
        to_residual = self.in_frame(self.to_coefficients)
        return self.groups.cost(
            self.cost(alpha), to_residual, residual_at_zero, *self.group_penalties(alpha)
        )

    def group_penalties(self, alpha: float) -> tuple[Floats, Floats]:
        """The L1 and the L2 penalty on the effect of each group of an absorbed category."""
        strength, l1_ratio = alpha * self._penalty_factor, self.options.l1_ratio
        l1 = strength * l1_ratio / self.frame.target_scale * self._group_units
        return l1, strength * (1 - l1_ratio) * np.square(self._group_units)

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
        alpha, l1_ratio = alpha * self._penalty_factor, self.options.l1_ratio
        l1 = alpha * l1_ratio / self.frame.target_scale * units
        return Cost(columns, self.target, l1, alpha * (1 - l1_ratio) * units * units)

    def curvature(self, cost: Cost) -> Curvature:
        # A value far from 0 is stored less exactly, for its deviation, than one near it.
        centres, scales = self.stated_design.units
        distances = (np.abs(centres) / scales).tolist()
        farthest = [
            max((distances[variable] for variable in term.measured_variables), default=0)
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

    def in_frame(self, coefficients: Floats) -> Floats:
        """Each column of coefficients as a combination of the frame's columns, with no target."""
        combinations = np.zeros((self.frame.design.width + 1, coefficients.shape[1]))
        combinations[:-1] = (
            coefficients if self._to_frame is None else self._to_frame.hi @ coefficients
        )
        return combinations

    def combination(self, coefficients: Wide) -> Wide:
        """The residual of one set of coefficients, or of each column of a matrix of them."""
        residual = Wide.zeros(self.frame.design.width + 1, *coefficients.hi.shape[1:])
        residual[:-1] = coefficients if self._to_frame is None else self._to_frame @ coefficients
        residual.hi[-1] = -1
        if not self.has_intercept:
            residual[0] = residual[0] + Wide.sum(-self.target_offset, 0.0)
        return residual

    def gradient(self, cost: Cost, coefficients: Wide, point: Floats) -> Floats:
        """From the wide cross-products, so it points downhill where doubles see only noise."""
        moments = (self.part.gram @ self.combination(coefficients))[:-1]
        if self._from_frame is not None:
            moments = self._from_frame @ moments
        gradient: Floats = moments.hi @ self.to_coefficients / self.part.weight + cost.l2 * point
        return gradient

    @cached_property
    def _from_frame(self) -> Wide | None:
        return None if self._to_frame is None else self._to_frame.T
