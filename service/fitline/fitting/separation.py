"""Rows for which a likelihood has no optimum, as ever larger coefficients fit them ever better."""

from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.design.rows import Rows
from fitline.errors import Refusal, quote
from fitline.fitting.objective import Iterate, Objective
from fitline.fitting.row_predictor import RowPredictor
from fitline.model.losses import Likelihood
from fitline.passes.subset import TotalPass
from fitline.passes.working import WorkingSums


def require_both_sides(objective: Objective, sums: WorkingSums) -> None:
    """Refuse rows of one class, or counts that are all 0. No penalty holds an intercept back."""
    loss, classes = objective.loss, objective.response.classes
    if not isinstance(loss, Likelihood) or sums.target_low < sums.target_high:
        return
    if not loss.open_directions(np.array([sums.target_low])).any():
        return
    value = quote(classes[int(sums.target_low)]) if classes else "0"
    options = objective.problem.options
    remedy = "Send rows of another value too"
    if options.test_size or options.folds > 1:
        remedy += ", or hold fewer out: lower test_size, or do without cv and auto"
    raise Refusal(
        "one_class" if classes else "constant_target",
        f"The target is {value} in all {sums.part.extent.rows} rows that train a model, so "
        f"loss={loss.name} has nothing to learn. {remedy}.",
    )


def separates(objective: Objective, at: Iterate, step: Iterate) -> bool:
    """Whether following a step for ever would help some rows and harm none. It takes a pass."""
    if not isinstance(objective.loss, Likelihood):
        return False
    before = objective.predictor(at)
    behind = objective.predictor(at - step)
    change = replace(before, coefficients=before.coefficients - behind.coefficients)
    extremes = partial(_largest_help_and_harm, objective.loss, change)
    helped, harmed = objective.rows.run(TotalPass(extremes, np.maximum)).tolist()
    return bool(helped > 0.1 and harmed <= 1e-7 * helped)


def _largest_help_and_harm(loss: Likelihood, change: RowPredictor, rows: Rows) -> Floats:
    changes, directions = change.sum_of_terms(rows.x), loss.open_directions(rows.y)
    helps = np.where(directions == 0, -np.abs(changes), directions * changes)
    return np.array([helps.max(), -helps.min()])


def separating_variables(objective: Objective, step: Iterate) -> frozenset[int]:
    """The variables whose terms carry a separating step."""
    problem = objective.problem
    sizes = np.abs(step.coefficients * problem.deviations)[1:]
    by_variables = [
        (term.variables, size)
        for term, size in zip(problem.design.column_terms, sizes.tolist(), strict=True)
    ]
    if problem.groups and problem.frame.absorbed is not None and step.by_group is not None:
        shares = problem.groups.shares
        size = np.sqrt(shares @ np.square(step.by_group - shares @ step.by_group))
        by_variables.append(((problem.frame.absorbed,), size))
    largest = max((size for _, size in by_variables), default=0)
    return frozenset(
        variable
        for variables, size in by_variables
        if size >= largest / 5
        for variable in variables
    )
