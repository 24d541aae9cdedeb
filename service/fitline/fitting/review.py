"""The fourth stage of a fit: the passes over the rows for what no summary holds."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.design.rows import Rows
from fitline.fitting.descend import Solutions
from fitline.fitting.extrapolation import outside_the_range
from fitline.fitting.influence import Influence, find_influence
from fitline.fitting.robust import RobustErrors, robust_errors
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.select import Fitted
from fitline.fitting.summarise import SplitSummary
from fitline.limits import Meter
from fitline.model.losses import Huber
from fitline.model.profile import PROFILED_ROWS
from fitline.passes.residuals import ErrorsBySplit, ResidualPass, SmearingPass
from fitline.passes.sample import PickPass, Sample, SamplePass, pick_rows, sample_size
from fitline.passes.source import Source, Together


@dataclass(frozen=True, eq=False)
class Review:
    residuals: ErrorsBySplit  # Empty after an append, as the old rows are gone.
    samples: list[Sample]
    profiled: Rows  # A draw of the rows, which is not kept.
    smearing: float
    robust: RobustErrors | None
    influence: Influence | None = None


def review(source: Source, solutions: Solutions, meter: Meter) -> Review:
    sums, options = solutions.sums, solutions.final.problem.options
    final, of_holdout, of_folds = _every_predictor(source, solutions, meter)
    scoring = ResidualPass(
        sums.frame.design,
        sums.split,
        final.errors,
        solutions.is_refitted,
        of_holdout.errors,
        {fold: predictor.errors for fold, predictor in of_folds.items()},
    )
    features = len(sums.schema.features)
    picked = pick_rows(sums.summary.rows, sample_size(features, options), options.seed)
    sampling = SamplePass(picked, sums.split, features)
    picking = PickPass(pick_rows(sums.summary.rows, PROFILED_ROWS, options.seed), sums.frame.design)
    residuals, (samples, blocks) = source.run(Together(scoring, Together(sampling, picking)))
    if solutions.is_refitted:
        samples = [sample.all_trained() for sample in samples]
    robust = robust_errors(source, solutions, final, meter)
    influence = find_influence(source, solutions, final, residuals.train)
    return Review(residuals, samples, picking.joined(blocks), final.smearing, robust, influence)


def holdout_predictor(source: Source, solutions: Solutions, meter: Meter) -> RowPredictor:
    """The model that scores rows which it has not seen."""
    return _every_predictor(source, solutions, meter)[1]


def _every_predictor(
    source: Source, solutions: Solutions, meter: Meter
) -> tuple[RowPredictor, RowPredictor, dict[int, RowPredictor]]:
    """The model that is kept, the one that scores the holdout, and the one that scores each fold.

    They are made together, so that one pass over the rows gives the smearing of all.
    """
    sums = solutions.sums
    models = [(model, sums.folds[fold]) for fold, model in solutions.of_folds.items()]
    models.append((Fitted.of(solutions.without_holdout), sums.training_parts))
    if solutions.is_refitted:
        models.append((Fitted.of(solutions.final), list(sums.summary.parts)))
    predictors, folds = _predictors(source, sums, models, meter), len(solutions.of_folds)
    of_folds = dict(zip(solutions.of_folds, predictors[:folds], strict=True))
    of_holdout = predictors[folds]
    if sums.holdout:
        design = outside_the_range(of_holdout.design, solutions.without_holdout)
        of_holdout = replace(of_holdout, design=design)
    return predictors[-1], of_holdout, of_folds


def _predictors(
    source: Source,
    sums: SplitSummary,
    models: list[tuple[Fitted, list[int]]],
    meter: Meter,
) -> list[RowPredictor]:
    """Models, each given with the parts that it trained on, as functions of rows.

    They predict the mean of a transformed target too, each from the residuals of its own rows.
    """
    response, transform = sums.schema.response, sums.schema.response.transform
    predictors = [
        RowPredictor.of(sums.frame, model.residual, response, model.loss) for model, _ in models
    ]
    if transform is None:
        return predictors
    trained_on = [parts for _, parts in models]
    if scales := [model.loss.scale for model, _ in models if isinstance(model.loss, Huber)]:
        # The outliers must not come back in this way, so the noise is taken to be normal.
        variances = [
            scale**2 / _mean_weight(sums, parts)
            for scale, parts in zip(scales, trained_on, strict=True)
        ]
        smearings = variances if transform == "sqrt" else [each / 2 for each in variances]
    elif transform == "sqrt":
        unit = sums.frame.target_scale**2
        smearings = [
            float(sums.summary.total(parts).mean_square(model.residual)) * unit
            for model, parts in models
        ]
    else:
        meter.spend(len(models) * sums.summary.rows * (len(sums.frame.design.terms) + 100))
        with_residuals = [predictor.with_residuals for predictor in predictors]
        totals = source.run(SmearingPass(sums.split, with_residuals, trained_on))
        weights = [sum(sums.summary.parts[at].weight for at in parts) for parts in trained_on]
        smearings = np.log(totals / np.array(weights)).tolist()
    return [
        replace(predictor, smearing=smearing)
        for predictor, smearing in zip(predictors, smearings, strict=True)
    ]


def _mean_weight(sums: SplitSummary, parts: list[int]) -> float:
    part = sums.summary.total(parts)
    return part.weight / part.extent.rows
