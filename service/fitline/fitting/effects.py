"""How much each variable, or each product of some, matters to a model."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from fitline.arrays import lengths_of
from fitline.design.centring import Centring
from fitline.fitting.inference import Tests
from fitline.fitting.solution import Solution
from fitline.model.effects import columns_by_effect, effect_names
from fitline.model.model import Model
from fitline.model.report import Effect


def effects(model: Model, solution: Solution, tests: Tests | None) -> list[Effect]:
    """The most important first. Importance is the standard deviation of what one adds."""
    problem = solution.problem
    centring = Centring(problem.design)
    coefficients = centring.centred_coefficients(solution.stated_coefficients.hi)
    less_means = problem.columns - np.outer(problem.columns[:, 0], problem.means)
    centred = centring.centred_columns(less_means)
    by_effect = columns_by_effect(problem.design)
    names, tested = effect_names(model), _with_their_products(by_effect)
    found = [
        Effect(
            name=names[variables],
            importance=float(lengths_of(centred[:, columns] @ coefficients[columns])),
            p_value=tests.joint_p_value(tested[variables]) if tests else None,
        )
        for variables, columns in by_effect.items()
    ]
    if problem.groups and model.absorbed is not None and solution.residual.by_group is not None:
        shares, by_group = problem.groups.shares, solution.residual.by_group
        deviations = np.sqrt(shares) * (by_group - shares @ by_group)
        found.append(
            Effect(
                name=names[model.absorbed,],
                importance=float(lengths_of(deviations)) * problem.frame.target_scale,
                p_value=tests.absorbed_p_value() if tests else None,
            )
        )
    return sorted(found, key=lambda effect: -effect["importance"])


def _with_their_products(
    by_effect: dict[tuple[int, ...], list[int]],
) -> dict[tuple[int, ...], list[int]]:
    """Each effect's columns, and those of the products that it is part of.

    Beside smoker:bmi, a test of smoker alone would only ask whether smoking matters at a bmi of 0.
    """
    tested: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for variables, columns in by_effect.items():
        for size in range(1, len(variables) + 1):
            for some in combinations(sorted(variables), size):
                tested[some] += columns
    return {variables: tested[tuple(sorted(variables))] for variables in by_effect}
