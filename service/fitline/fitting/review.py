"""The fourth stage of a fit: the passes over the rows for what no summary holds."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.fitting.descend import Solutions
from fitline.fitting.extrapolation import outside_the_range
from fitline.fitting.robust import RobustErrors, robust_errors
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.summarise import SplitSummary
from fitline.limits import Meter
from fitline.model.losses import Loss
from fitline.passes.residuals import ErrorsBySplit, ResidualPass, SmearingPass
from fitline.passes.sample import Sample, SamplePass, pick_rows, sample_size
from fitline.passes.source import Source, Together
from fitline.passes.summary import Residual


@dataclass(frozen=True, eq=False)
class Review:
    residuals: ErrorsBySplit  # Empty after an append, as the old rows are gone.
    samples: list[Sample]
    smearing: float
    robust: RobustErrors | None


def review(source: Source, solutions: Solutions, loss: Loss, meter: Meter) -> Review:
    sums, options = solutions.sums, solutions.final.problem.options
    final, of_holdout, of_folds = _every_predictor(source, solutions, loss, meter)
    if sums.holdout:
        design = outside_the_range(of_holdout.design, solutions.without_holdout)
        of_holdout = replace(of_holdout, design=design)
    scoring = ResidualPass(
        sums.frame.design, sums.split, final, solutions.is_refitted, of_holdout, of_folds
    )
    features = len(sums.schema.features)
    picked = pick_rows(sums.summary.rows, sample_size(features, options), options.seed)
    residuals, samples = source.run(Together(scoring, SamplePass(picked, sums.split, features)))
    if solutions.is_refitted:
        samples = [sample.all_trained() for sample in samples]
    return Review(
        residuals, samples, final.smearing, robust_errors(source, solutions, final, meter)
    )


def _every_predictor(
    source: Source, solutions: Solutions, loss: Loss, meter: Meter
) -> tuple[RowPredictor, RowPredictor, dict[int, RowPredictor]]:
    """The model that is kept, the one that scores the holdout, and the one that scores each fold.

    They are made together, so that one pass over the rows gives the smearing of all.
    """
    sums = solutions.sums
    models = [(residual, sums.folds[fold]) for fold, residual in solutions.of_folds.items()]
    models.append((solutions.without_holdout.residual, sums.training_parts))
    if solutions.is_refitted:
        models.append((solutions.final.residual, list(sums.summary.parts)))
    predictors, folds = _predictors(source, sums, models, loss, meter), len(solutions.of_folds)
    of_folds = dict(zip(solutions.of_folds, predictors[:folds], strict=True))
    return predictors[-1], predictors[folds], of_folds


def _predictors(
    source: Source,
    sums: SplitSummary,
    models: list[tuple[Residual, list[int]]],
    loss: Loss,
    meter: Meter,
) -> list[RowPredictor]:
    """Models, each given with the parts that it trained on, as functions of rows.

    They predict the mean of a transformed target too, each from the residuals of its own rows.
    """
    predictors = [RowPredictor.of(sums, residual, loss) for residual, _ in models]
    transform = sums.schema.response.transform
    if transform is None:
        return predictors
    trained_on = [parts for _, parts in models]
    if transform == "sqrt":
        unit = sums.frame.target_scale**2
        smearings = [
            float(sums.summary.total(parts).mean_square(residual)) * unit
            for residual, parts in models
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
