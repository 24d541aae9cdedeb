"""A fit with smooth terms, whose knots or very formula come from a draw of its training rows.

So no one summary can serve every fold. Each score comes from a fit of its own, search and all, in
which the scored rows have no say.
"""

from dataclasses import dataclass, replace

from fitline.design.inspection import Plan
from fitline.errors import Refusal
from fitline.fitting.descend import Solutions
from fitline.fitting.huber_fallback import fallback_notice, may_need_huber
from fitline.fitting.review import holdout_predictor
from fitline.fitting.scores import ScoredApart
from fitline.fitting.select import require_folds
from fitline.fitting.split import choose_split
from fitline.fitting.stages import finish, solve_plan
from fitline.fitting.summarise import no_rows, no_training_rows, settle_policy
from fitline.limits import Meter
from fitline.model.fit import Fit
from fitline.model.losses import LOSSES
from fitline.options import FitOptions
from fitline.passes.draw import Draw, DrawPass
from fitline.passes.residuals import ErrorPass, ErrorsBySplit, ErrorSums
from fitline.passes.source import Source
from fitline.passes.splits import Split
from fitline.passes.subset import Parts
from fitline.passes.tallies import PartsPass
from fitline.search.formula import find_formula
from fitline.search.knots import with_knots
from fitline.tables.shards import Shards


def fit_smooth(shards: Shards, plan: Plan, meter: Meter) -> Fit:
    _refuse_penalty_options(plan.options)
    source = Source(shards, plan.reader)
    settle_policy(source, plan.options)
    options = plan.options.model_copy(update={"missing": source.policy})
    fitter = _Fitter(shards, source, replace(plan, reader=source.reader, options=options), meter)

    apart = ScoredApart(options)
    if options.folds > 1 or (options.refits and options.test_size):
        apart = fitter.score_apart()
    test_size = 0.0 if options.refits else options.test_size
    options = options.model_copy(update={"cv": None, "test_size": test_size})
    solved = fitter.solve(options, choose_split(source, options))
    return finish(solved.source, solved.plan, solved.solutions, meter, solved.draw.rows, apart)


def _refuse_penalty_options(options: FitOptions) -> None:
    if options.alpha or not options.fit_intercept or not options.normalize:
        raise Refusal(
            "invalid_option",
            "s() and formula=auto choose their own penalties, about an intercept. Leave out "
            "alpha, normalize and fit_intercept, and any - 1 in the formula.",
        )


@dataclass(frozen=True, eq=False)
class _Solved:
    source: Source
    plan: Plan
    solutions: Solutions
    draw: Draw


@dataclass(frozen=True, eq=False)
class _Fitter:
    shards: Shards
    source: Source
    plan: Plan
    meter: Meter

    def score_apart(self) -> ScoredApart:
        """Score the folds, and the holdout if the model that is kept will train on it."""
        options = self.plan.options
        split = choose_split(self.source, options)
        present = self.source.run(PartsPass(split))
        training = sorted(present - {split.holdout})
        folds = split.validation(training) if options.folds > 1 else {}
        if options.folds > 1:
            require_folds(len(folds), split, options)
        cv = sum((self._errors(split, parts, fold) for fold, parts in folds.items()), ErrorSums())
        test = ErrorSums()
        if options.refits and split.holdout in present:
            test = self._errors(split, training, split.holdout)
        return ScoredApart(options, split, len(folds), ErrorsBySplit(test=test, cv=cv))

    def _errors(self, split: Split, training: list[int], scored: int) -> ErrorSums:
        options = self.plan.options.model_copy(update={"cv": None, "refit": False})
        solved = self.solve(options, split.with_only(training))
        predictor = holdout_predictor(solved.source, solved.solutions, self.meter)
        rows = Parts(solved.source, solved.solutions.sums.frame, split, [scored])
        return rows.run(ErrorPass(predictor.errors))

    def solve(self, options: FitOptions, split: Split) -> _Solved:
        """Fit to the split's training rows, falling back on Huber's loss where that applies."""
        source, plan = self.source, replace(self.plan, options=options)
        draw = source.run(DrawPass(source.reader.schema.variable_columns, split, self.meter))
        if draw is None:
            rows = source.count_rows()
            raise no_training_rows(rows) if rows else no_rows(source)
        solved = self._solve_with(plan, split, draw)
        chooses_loss = options.searches and options.loss is None and plan.loss == "squared"
        if chooses_loss and may_need_huber(solved.solutions, solved.draw):
            robust = self._solve_with(replace(plan, loss="huber"), split, draw)
            if notice := fallback_notice(robust.source, robust.solutions):
                robust.source.reader.notices += (notice,)
                return robust
        return solved

    def _solve_with(self, plan: Plan, split: Split, draw: Draw) -> _Solved:
        """Find the formula if it is auto, place the knots, and solve."""
        source, schema = self.source, self.source.reader.schema
        if plan.options.searches:
            # Without a column, arrays would shift, and rows that lack it would be kept after all.
            head = self.shards.head()
            is_array = bool(head.labels) or not head.named
            keeps_features = is_array or source.policy in ("drop", "error")
            found = find_formula(schema, draw, LOSSES[plan.loss], keeps_features, self.meter)
            schema, draw, reader = found.schema, found.draw, source.reader.with_found(found.schema)
            reader.notices += found.notices
            plan = replace(plan, reader=reader, shape=found.shape)
            source = source.with_reader(plan.reader)
        plan = replace(plan, shape=with_knots(plan.shape, schema, draw))
        return _Solved(source, plan, solve_plan(source, plan, self.meter, split), draw)
