"""The model and its report, from the results of a fit."""

import math
from dataclasses import dataclass

from fitline.arrays import Floats
from fitline.design.schema import Schema
from fitline.errors import Notice
from fitline.fitting.estimates import equation, estimates, infer, why_no_inference
from fitline.fitting.problem import Problem
from fitline.fitting.scores import mean_over, score
from fitline.fitting.select import Selection
from fitline.fitting.solve import Solution
from fitline.fitting.warnings import diagnose
from fitline.model.model import Model, Sample
from fitline.model.report import AllMetrics, Feature, Report, Training
from fitline.numerics.wide import Wide


@dataclass(frozen=True, slots=True)
class Fit:
    schema: Schema
    problem: Problem
    selection: Selection
    solution: Solution
    misfit: Wide
    errors: Floats | None  # As `Review` gives them; None if some of the rows are gone.
    sample: Sample | None
    notices: list[Notice]


def assemble(fit: Fit) -> Model:
    schema, problem, solution = fit.schema, fit.problem, fit.solution
    names = tuple(column.name for column in schema.features)
    terms = problem.design.term_names(names)
    found = estimates(problem, solution)
    metrics = _metrics(fit)
    note = why_no_inference(problem, solution, fit.selection.alpha)
    inference, uncertainty = (
        (None, None) if note else infer(problem, solution, found, metrics["train"])
    )
    if inference and not inference["residual_std"]:
        note = "The fit is exact, so t, F, AIC and BIC are infinite; they are given as null."
    report = Report(
        target=schema.target.name,
        features=list(names),
        equation=equation(schema.target.name, terms, found, problem),
        intercept=float(found.raw[0]),
        terms=terms,
        coefficients=found.raw[1:],
        metrics=metrics,
        cost_history=solution.history,
        training=_training(fit),
        inference=inference,
        inference_note=note,
        columns=_columns(schema, problem),
        warnings=fit.notices + diagnose(schema, problem, solution, fit.selection.alpha, metrics),
    )
    options, extent = problem.options, problem.part.extent
    low, high = extent.low[:-1].copy(), extent.high[:-1].copy()
    for at, levels in problem.design.levels.items():
        low[at], high[at] = 0, len(levels) - 1
    return Model(
        schema=schema,
        design=problem.design,
        weights=found.centred,
        fills=problem.fills if options.missing == "mean" else {},
        low=low,
        high=high,
        uncertainty=uncertainty,
        options=options,
        report=report,
        summary=problem.summary,
        sample=fit.sample,
    )


def _metrics(fit: Fit) -> AllMetrics:
    summary, held = fit.problem.summary, fit.problem.options.folds
    unit = summary.target_scale

    def error(row: int, parts: int | slice) -> float | None:
        return None if fit.errors is None else float(fit.errors[row, parts].sum())

    folds = [
        score(summary.total([fold]), misfit, error(1, fold), unit)
        for fold, misfit in fit.selection.misfits.items()
    ]
    test = summary.total([held]) if held in summary.parts else None
    return AllMetrics(
        train=score(fit.problem.part, fit.misfit, error(0, slice(held)), unit),
        test=score(test, fit.misfit, error(0, held), unit) if test else None,
        cv=mean_over(folds) if folds else None,
    )


def _training(fit: Fit) -> Training:
    options, selection, solution = fit.problem.options, fit.selection, fit.solution
    resolved = {
        "target": fit.schema.target.name,
        "optimizer": options.method,
        "learning_rate": solution.learning_rate,
        "momentum": options.momentum or 0.0,
        "degree": selection.degree,
        "alpha": selection.alpha,
        "cv": len(selection.misfits) or None,
    }
    return Training(
        optimizer=options.method,
        initial_cost=solution.initial_cost,
        iterations=len(solution.history),
        converged=solution.converged,
        stop_reason=solution.stop_reason,
        optimality_gap=solution.gap,
        options=vars(options) | resolved,
        candidates=selection.candidates,
    )


def _columns(schema: Schema, problem: Problem) -> list[Feature]:
    extent, levels = problem.part.extent, problem.design.levels
    ranges = zip(schema.features, extent.low.tolist(), extent.high.tolist(), strict=False)
    return [
        Feature(
            name=column.name,
            kind=column.kind,
            unit=column.measure or None,
            low=None if at in levels or math.isnan(low) else low,
            high=None if at in levels or math.isnan(high) else high,
            levels=list(levels[at]) if at in levels else None,
        )
        for at, (column, low, high) in enumerate(ranges)
    ]
