"""Warnings that a fit's loss does not suit its rows."""

import math
from collections.abc import Iterator

from fitline.errors import Notice, quote
from fitline.fitting.minimise import LossSolution
from fitline.fitting.naming import naming
from fitline.fitting.problem import Problem
from fitline.fitting.solution import Solution
from fitline.model.losses import Huber
from fitline.model.model import Model


def about_the_loss(model: Model, solution: Solution) -> Iterator[Notice]:
    target = model.schema.target.name
    if not isinstance(solution, LossSolution):
        if model.schema.response.is_target and _is_zero_or_one(solution.problem):
            yield Notice(
                code="binary_target",
                message=f"The target {quote(target)} is only ever 0 or 1, and squared error can "
                "predict below 0 and above 1. For probabilities, use loss=logistic.",
                columns=[target],
            )
    elif solution.separating is not None:
        what = "tell the two values apart" if model.positive else "mark out counts of 0"
        yield from naming(
            model,
            solution.separating or model.design.variables,
            "separation",
            f"Perfect separation: the terms of {{}} {what} without error in some or all rows, so "
            "larger coefficients would always fit better, and the size of these means nothing. "
            "Set alpha=auto, merge rare levels, or leave out a feature that gives the target away.",
        )
    elif isinstance(solution.loss, Huber) and _fits_half_exactly(solution, solution.loss):
        yield Notice(
            code="half_fit_exactly",
            message="The fit passes through half of the rows or more, so loss=huber takes all the "
            "others for outliers. If they are not, use loss=squared, or poisson for many zeros.",
        )
    elif _is_overdispersed(solution):
        yield Notice(
            code="overdispersion",
            message=f"The counts vary {solution.noise.dispersion:.3g} times as much as Poisson's "
            "would, so the classical standard errors are too small. Use std_errors=robust.",
        )


def _is_zero_or_one(problem: Problem) -> bool:
    """Whether the target is only 0 or 1: no other in that range has the variance p(1 - p)."""
    part, frame = problem.part, problem.frame
    if part.extent.low[-1] != 0 or part.extent.high[-1] != 1 or part.extent.rows < 4:
        return False
    mean = frame.target_centre + frame.target_scale * part.gram.hi[0, -1] / part.weight
    return math.isclose(part.target_variance * frame.target_scale**2, mean * (1 - mean))


def _fits_half_exactly(solution: LossSolution, loss: Huber) -> bool:
    """Whether the fit passes through half of the rows or more, but not through all."""
    return loss.scale / solution.objective.root_mean_weight < 1e-9 * math.sqrt(solution.mse)


def _is_overdispersed(solution: LossSolution) -> bool:
    if solution.outcome != "optimum" or solution.problem.options.wants_robust_errors:
        return False
    return solution.noise.dispersion > 1.5 + 5 * math.sqrt(2 / solution.df_residual)
