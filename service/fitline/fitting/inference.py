"""Standard errors and tests, with weights as inverse variances."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from fitline.arrays import Floats, chunks, lengths_of
from fitline.fitting.minimise import LossSolution
from fitline.fitting.robust import RobustErrors
from fitline.fitting.solution import Solution
from fitline.model.losses import SQUARED_ERROR
from fitline.model.model import Covariance
from fitline.model.report import CoefficientInference, Inference

_UNKNOWN = CoefficientInference(std_error=None, t=None, p_value=None, lower=None, upper=None)


@dataclass(frozen=True, eq=False)
class Tests:
    """`coefficients` are in the user's units, where `to_users_units` takes the stated ones."""

    solution: Solution
    covariance: Covariance
    robust: RobustErrors | None
    coefficients: Floats
    to_users_units: Floats

    def inference(self) -> Inference:
        solution, problem = self.solution, self.solution.problem
        intercept, *slopes = self._t_tests(self.coefficients, self._std_errors)
        f, f_p_value = self._f_test()
        deviance, rank = -2 * _log_likelihood(solution), solution.rank
        clusters = self.robust.clusters if self.robust else None
        return Inference(
            std_errors="classical" if not self.robust else "clustered" if clusters else "robust",
            clusters=clusters,
            residual_std=solution.residual_std,
            df_residual=solution.df_residual,
            confidence=problem.options.confidence,
            adjusted_r2=_adjusted_r2(solution),
            f=f,
            f_p_value=f_p_value,
            aic=_finite(deviance + 2 * rank),
            bic=_finite(deviance + math.log(problem.part.extent.rows) * rank),
            intercept=intercept if problem.has_intercept else None,
            coefficients=slopes + self._of_absorbed_levels(),
        )

    def joint_p_value(self, columns: list[int]) -> float | None:
        """The test that all these coefficients are 0. None unless the data determine each one."""
        problem = self.solution.problem
        columns = [column for column in columns if problem.moving[column]]
        if not columns or not (self._std_errors[columns] > 0).all():
            return None
        if len(columns) == 1:
            t = self.coefficients[columns[0]] / self._std_errors[columns[0]]
            return float(2 * special.stdtr(self._df, -abs(t)))
        # Raw powers are all but collinear. The centred ones are 0 together whenever those are.
        stated = self.solution.stated_coefficients.hi
        return self._wald_test(stated[columns], self._root[columns])[1]

    def absorbed_p_value(self) -> float | None:
        """The classical test of the absorbed category, against the fit without it."""
        solution, problem = self.solution, self.solution.problem
        if not self._compares_squares:
            return None
        without = problem.cost(0.0)
        curvature = problem.curvature(without)
        mean_square = 2 * float(without(curvature.solve(without.moments)))
        return self._compared_with(mean_square, solution.rank - curvature.rank)[1]

    @property
    def _df(self) -> float:
        return self.covariance.df or math.inf

    @property
    def _compares_squares(self) -> bool:
        """Whether a test may go by how much the squared error falls."""
        return self.solution.loss is SQUARED_ERROR and not self.robust

    @property
    def _root(self) -> Floats:
        return self.robust.root if self.robust else self.solution.covariance_root

    @cached_property
    def _std_errors(self) -> Floats:
        """NaN for a coefficient that the data do not determine."""
        problem, flat = self.solution.problem, self.solution.curvature.flat
        std_errors = self.solution.residual_std * lengths_of(self.to_users_units @ self._root)
        std_errors[1:][~problem.moving[1:]] = np.nan
        if flat.size:
            from_point = self.to_users_units @ problem.to_coefficients
            moves_at_no_cost = lengths_of(from_point @ flat) > 1e-6 * lengths_of(from_point)
            std_errors[moves_at_no_cost] = np.nan
        return std_errors

    def _of_absorbed_levels(self) -> list[CoefficientInference]:
        """Only classical errors have a closed form, and none hold if the levels nest a column."""
        groups, coefficients = self.covariance.groups, self.solution.absorbed_coefficients
        if groups is None or self.robust or self.solution.curvature.flat.size:
            return [_UNKNOWN] * len(coefficients)
        numbers, root = np.arange(1, 1 + len(coefficients)), self.covariance.root
        variances = groups.variances[numbers]
        for piece in chunks(len(numbers), root.shape[1]):
            whitened = groups.whitened_means(numbers[piece], root)
            variances[piece] += np.vecdot(whitened, whitened)
        return self._t_tests(coefficients, self.solution.residual_std * np.sqrt(variances))

    def _t_tests(self, coefficients: Floats, std_errors: Floats) -> list[CoefficientInference]:
        df, confidence = self._df, self.solution.problem.options.confidence
        t = coefficients / std_errors
        p_values = 2 * special.stdtr(df, -np.abs(t))
        margins = std_errors * special.stdtrit(df, (1 + confidence) / 2)
        table = np.array([std_errors, t, p_values, coefficients - margins, coefficients + margins])
        nullable = table.astype(object)
        nullable[~np.isfinite(table)] = None
        return [
            CoefficientInference(std_error=std_error, t=ratio, p_value=p, lower=lower, upper=upper)
            for std_error, ratio, p, lower, upper in nullable.T.tolist()
        ]

    def _f_test(self) -> tuple[float | None, float | None]:
        """Against predicting the mean or, without an intercept, against predicting 0."""
        solution, problem = self.solution, self.solution.problem
        if not self._compares_squares:
            slopes = np.flatnonzero(problem.moving[1:]) + 1
            if problem.groups or not len(slopes):
                return None, None
            return self._wald_test(solution.stated_coefficients.hi[slopes], self._root[slopes])
        if problem.has_intercept:
            return self._compared_with(problem.part.target_variance, solution.rank - 1)
        return self._compared_with(float(problem.target @ problem.target), solution.rank)

    def _compared_with(self, mean_square: float, df: int) -> tuple[float | None, float | None]:
        """The F test against a smaller model, which has that mean square and `df` fewer columns."""
        solution = self.solution
        if not (df and solution.mean_square):
            return None, None
        return self._with_p_value(
            (mean_square / solution.mean_square - 1) * solution.df_residual / df, df
        )

    def _wald_test(self, coefficients: Floats, root: Floats) -> tuple[float | None, float | None]:
        """The F test that these are all 0. There is none if their covariance is singular."""
        lengths, count = lengths_of(root), len(coefficients)
        if count > root.shape[1] or not (self.solution.residual_std and lengths.all()):
            return None, None
        upper = np.asarray(np.linalg.qr((root / lengths[:, None]).T, mode="r"))
        if np.abs(upper.diagonal()).min() < 1e-9:
            return None, None
        whitened = np.linalg.solve(upper.T, coefficients / lengths / self.solution.residual_std)
        return self._with_p_value(float(whitened @ whitened) / count, count)

    def _with_p_value(self, f: float, df: int) -> tuple[float, float]:
        if self.covariance.df is None:
            return f, float(special.chdtrc(df, df * f))
        return f, float(special.fdtrc(df, self.covariance.df, max(f, 0)))


def _adjusted_r2(solution: Solution) -> float | None:
    part = solution.problem.part
    if solution.loss is not SQUARED_ERROR or part.extent.constant[-1] or not part.target_variance:
        return None
    unexplained = solution.mean_square / part.target_variance
    return 1 - unexplained * (part.extent.rows - 1) / solution.df_residual


def _log_likelihood(solution: Solution) -> float:
    if isinstance(solution, LossSolution):
        return solution.noise.log_likelihood
    if not solution.mean_square:
        return math.inf
    part, unit = solution.problem.part, solution.problem.frame.target_scale
    rows = part.extent.rows
    log_variance = (
        math.log(solution.mean_square) + 2 * math.log(unit) + math.log(part.weight / rows)
    )
    return (part.log_weight - rows * (math.log(2 * math.pi) + log_variance + 1)) / 2


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
