"""`auto` for a loss other than squared error: summarise the working rows, solve, and repeat.

That is Newton's method, or for Huber's loss iteratively reweighted least squares.
"""

import math
from dataclasses import dataclass, field, replace

from fitline.fitting.objective import Iterate, Measurement, Objective
from fitline.fitting.overflow import overflow
from fitline.fitting.separation import require_both_sides, separates
from fitline.fitting.solution import Solution
from fitline.model.losses import Huber, Likelihood
from fitline.passes.subset import Parts, TotalPass

_MOST_NEWTON_STEPS = 100
_MOST_HALVINGS = 60
_SAFE_STEP = 1e-4  # A step this short cannot overshoot, and rounding may hide what it gains.
_NOISY_STEP = 1e-6  # If steps this short stop shrinking, they are rounding.
_LONGEST_POLISH, _POLISHED = 0.3, 3e-6
MANY_ROWS = 100_000
_THINNING, _MOST_THINNED_CELLS = 20, 4_000_000


@dataclass(frozen=True, slots=True)
class StopRules:
    """When to stop. `precision` bounds the last step; the others are the user's options."""

    precision: float
    num_iterations: int = 1000
    tolerance: float | None = None
    target_cost: float | None = None


@dataclass(eq=False)
class Path:
    """Where the method went. The first cost is that of the start."""

    last: Measurement
    working: Solution  # Of the working rows at the last iterate.
    step: Iterate  # To that solution.
    costs: list[float] = field(default_factory=list)
    step_lengths: list[float] = field(default_factory=list)  # From each iterate.
    stop_reason: str = ""

    @property
    def gap(self) -> float:
        """How far the last iterate is from the optimum, if steps go on shrinking as they have."""
        if self.stop_reason == "separation":
            return math.inf
        if self.stop_reason == "stalled":
            return max(
                self.step_lengths[-1], 1.0
            )  # A short step shows nothing if none can be taken.
        if self.stop_reason == "optimum" or len(self.step_lengths) < 2:
            return self.step_lengths[-1]
        return self.step_lengths[-1] / max(1 - self.step_lengths[-1] / self.step_lengths[-2], 0.01)


def newton(objective: Objective, start: Iterate, rank: int, rules: StopRules) -> Path:
    """Step until a rule says to stop. `rank` is how many coefficients the rows determine."""
    measured: Measurement | None = objective.with_scale_at(start).measure(start)
    assert measured is not None
    if not math.isfinite(measured.cost):
        raise overflow()
    if isinstance(objective.rows, Parts):
        require_both_sides(objective, measured.sums)
    costs: list[float] = []
    step_lengths: list[float] = []
    while measured:
        working = objective.solve_near(measured)
        proposal = objective.iterate_of(working)
        path = Path(measured, working, proposal - measured.iterate, costs, step_lengths)
        costs.append(measured.cost)
        step_lengths.append(relative_length(objective, measured, path.step))
        path.stop_reason = _reason_to_stop(objective, path, rank, rules)
        if path.stop_reason:
            return path
        measured = _downhill(objective, measured, proposal, step_lengths[-1])
    return replace(path, stop_reason="stalled")


def relative_length(objective: Objective, at: Measurement, step: Iterate) -> float:
    """A step's length with no unit: in logarithms or log-odds, or else against the noise."""
    if not isinstance(at.loss, Huber):
        return objective.length(step)
    if at.loss.scale <= objective.least_scale:
        return 0.0  # The fit passes through half of the rows.
    rounding = 1e-5 * objective.length(at.iterate)
    return objective.length(step) / (at.loss.scale / objective.root_mean_weight + rounding)


def _reason_to_stop(objective: Objective, path: Path, rank: int, rules: StopRules) -> str:
    """The `stop_reason`, or an empty string to go on."""
    steps, length = len(path.step_lengths) - 1, path.step_lengths[-1]
    shrinkage = length / path.step_lengths[-2] if steps else 0.0
    # Under separation the steps keep their length, until the separated rows weigh nothing.
    keeps_going = steps >= 5 and shrinkage > 0.5 and not objective.alpha
    if keeps_going and separates(objective, path.last.iterate, path.step):
        return "separation"
    if path.working.curvature.rank < rank:
        return "stalled"
    if length <= rules.precision or (length <= _NOISY_STEP and shrinkage >= 1):
        return "optimum"
    if steps and rules.target_cost is not None and path.last.cost < rules.target_cost:
        return "target_cost"
    if steps and rules.tolerance is not None and length < rules.tolerance * path.step_lengths[0]:
        return "tolerance"
    if steps >= rules.num_iterations:
        return "num_iterations"
    if steps >= _MOST_NEWTON_STEPS and isinstance(objective.loss, Likelihood):
        return "stalled"
    return ""


def _downhill(
    objective: Objective, last: Measurement, proposal: Iterate, length: float
) -> Measurement | None:
    """Halve the step to the proposal until it goes downhill. None if it never does."""
    if isinstance(objective.loss, Huber):  # Its steps cannot overshoot.
        return objective.with_scale_at(proposal).measure(proposal)
    for _ in range(_MOST_HALVINGS):
        measured = objective.measure(proposal)
        if measured.cost <= last.cost * (1 + 1e-12):
            return measured
        if length <= _SAFE_STEP and math.isfinite(measured.cost):
            return measured
        proposal = last.iterate.towards(proposal, 0.5)
    return None


def head_start(objective: Objective, start: Iterate, rank: int) -> Iterate:
    """With many rows, the optimum of a twentieth of them, which spares passes over them all."""
    extent, rows = objective.problem.part.extent, objective.rows
    has_few_rows = extent.rows < max(MANY_ROWS, 50 * _THINNING * objective.problem.design.width)
    if has_few_rows or objective.problem.groups or isinstance(objective.loss, Huber):
        return start
    assert isinstance(rows, Parts)
    stride = max(_THINNING, extent.rows * len(extent.low) // _MOST_THINNED_CELLS)
    thinned = replace(objective, rows=rows.thinned(stride))
    path = newton(thinned, start, rank, StopRules(precision=0.03, num_iterations=12))
    if path.stop_reason != "optimum":
        return start
    # Reading the rows again would cost more than a summary of them.
    if path.working.is_penalised or not rows.source.is_in_memory:
        return objective.iterate_of(path.working)
    return _polished(objective, path)


def _polished(objective: Objective, thinned: Path) -> Iterate:
    """Step with all the rows' gradient and the thinned rows' Hessian, while that converges fast.

    A gradient takes a fraction of the work of a summary.
    """
    problem, root = objective.problem, thinned.working.covariance_root
    to_frame = problem.in_frame(root)[:-1]
    unit = thinned.last.sums.weight / problem.part.weight / problem.frame.target_scale
    iterate, longest = objective.iterate_of(thinned.working), _LONGEST_POLISH
    while longest > _POLISHED:
        objective.meter.spend(problem.part.extent.rows * (2 * len(problem.design.terms) + 100))
        scores = objective.rows.run(TotalPass(objective.predictor(iterate).total_scores))
        step = root @ (scores @ to_frame) * unit
        length = objective.length(Iterate(step))
        if not length < longest:
            break
        iterate, longest = Iterate(iterate.coefficients + step), length / 5
    return iterate
