"""The plots that show rows: predicted against actual, residuals, and the fitted curve."""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.model.fit import Fit
from fitline.model.losses import Likelihood
from fitline.model.model import Model
from fitline.model.report import Metrics
from fitline.outputs.plots.canvas import Canvas
from fitline.outputs.plots.points import Points, commonest_levels, find_feature
from fitline.outputs.plots.ticks import TIME_UNITS, set_ticks
from fitline.tables.cells.columns import Column

_MOST_LEVELS = 15


class ScoredRows(NamedTuple):
    """The sample's held-out rows or, if it has none, its training rows."""

    actual: Floats
    predicted: Floats
    held_out: Flags
    metrics: Metrics  # Of all such rows, not only the sample's.
    note: str  # How many they are.


def scored_rows(fit: Fit) -> ScoredRows:
    points = Points.of(fit)
    test = fit.report["metrics"]["test"]
    if test and points.held_out.any():
        shown, metrics, noun = points.held_out, test, "held-out row"
    else:
        shown, metrics, noun = ~points.held_out, fit.report["metrics"]["train"], "training row"
    note = _count(int(shown.sum()), metrics["rows"], noun)
    return ScoredRows(
        points.actual[shown], points.predicted[shown], points.held_out[shown], metrics, note
    )


def draw_predicted(canvas: Canvas, fit: Fit) -> None:
    actual, predicted, held_out, metrics, note = scored_rows(fit)
    axes, target = canvas.axes, fit.model.schema.target
    _scatter(canvas, actual, predicted, held_out)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    axes.plot(ends, ends, "--", color=canvas.colours.ink, lw=1.2, label="perfect")
    for axis in (axes.xaxis, axes.yaxis):
        set_ticks(axis, target)
    scores = {"R²": metrics["r2"], "RMSE": metrics["rmse"]}
    if "d2" in metrics:
        scores = {"D²": metrics["d2"], "deviance": metrics["deviance"]}
    notes = [note]
    notes += [f"{name} {_figure(value)}" for name, value in scores.items() if value is not None]
    name = _label(canvas, target, "target")
    canvas.caption(
        "Predicted against actual", "; ".join(notes), f"actual {name}", f"predicted {name}"
    )
    canvas.legend()


def draw_residuals(canvas: Canvas, fit: Fit) -> None:
    points, axes, target = Points.of(fit), canvas.axes, fit.model.schema.target
    fitted = fit.model.linear_predictor(points.x)
    _scatter(canvas, fitted, points.residuals, points.held_out)
    axes.axhline(0, color=canvas.colours.ink, lw=1.2, ls="--")
    reach = 1.1 * float(abs(points.residuals).max()) or 1
    axes.set_ylim(-reach, reach)
    set_ticks(axes.xaxis, target)
    name, scale = _label(canvas, target, "target"), TIME_UNITS.get(target.kind)
    if transform := fit.model.schema.response.transform:
        name, scale = f"{transform}({name})", f"{transform} scale"
    residual = f"actual − predicted ({scale})" if scale else "actual − predicted"
    advice = "each class makes a band" if fit.model.positive else "a good fit leaves no pattern"
    if isinstance(fit.model.loss, Likelihood):
        name = f"logit({target_label(canvas, fit.model)})" if fit.model.positive else f"log({name})"
        residual = "deviance residual"
    canvas.caption(
        "Residuals",
        f"{_rows_shown(fit, len(points.x))}; {advice}",
        f"predicted {name}",
        residual,
    )
    canvas.legend()


def draw_fit(canvas: Canvas, fit: Fit, feature: str | None) -> None:
    points, model = Points.of(fit), fit.model
    at = points.most_influential() if feature is None else find_feature(model, feature)
    name = _feature_label(canvas, model, at)
    crossed = None if at in model.design.categories else points.crossed_category(at)
    target, note = target_label(canvas, model), ""
    held = _held_still(points, at, has_others=len(model.names) > (1 if crossed is None else 2))
    if held and model.positive:
        note = f"; the model is at typical {held}"
    elif held:
        target, note = f"{target}, adjusted", f", adjusted to typical {held}"
    if at in model.design.categories:
        rows = _draw_levels(canvas, points, at)
        name += _note_on_top_levels(model, at, _MOST_LEVELS)
        canvas.caption("Fitted levels", _rows_shown(fit, rows) + note, target, name)
        canvas.legend()
    elif crossed is None:
        rows = _draw_curve(canvas, points, at)
        canvas.caption("Fitted curve", _rows_shown(fit, rows) + note, name, target)
        canvas.legend()
    else:
        rows = _draw_curves(canvas, points, at, crossed)
        canvas.caption("Fitted curves", _rows_shown(fit, rows) + note, name, target)


def _held_still(points: Points, at: int, has_others: bool) -> str:
    """Name what stays typical along a feature, such as "weekdays and other features"."""
    seasons = [points.model.variable_names[season] for season in points.quick_seasons(at)]
    held = [f"{name.partition('(')[0]}s" for name in seasons]  # weekday(day) gives weekdays.
    if has_others:
        held.append("other features" if held else "values of the other features")
    return " and ".join(held)


def _draw_curve(canvas: Canvas, points: Points, at: int) -> int:
    """Draw the model along a feature, over the rows that have a value. Give their number."""
    model, axes, values = points.model, canvas.axes, points.x[:, at]
    _scatter(canvas, values, points.adjusted(at), points.held_out)
    grid = _grid(np.append(values, [model.low[at], model.high[at]]))
    axes.plot(grid, points.predict_at({at: grid}), color=canvas.colours.ink, lw=1.8, label="model")
    set_ticks(axes.xaxis, model.schema.features[at])
    set_ticks(axes.yaxis, model.schema.target)
    return int(np.isfinite(values).sum())


def _draw_curves(canvas: Canvas, points: Points, at: int, category: int) -> int:
    """Draw a curve for each of the commonest levels, over its rows. Give the number of rows."""
    model, axes, values = points.model, canvas.axes, points.x[:, at]
    colours, adjusted = canvas.colours.series, points.adjusted(at, category)
    codes = commonest_levels(points, category, len(colours))
    curves, drawn = [], 0
    for code, colour in zip(codes, colours, strict=False):
        rows = (points.x[:, category] == code) & np.isfinite(values)
        axes.plot(values[rows], adjusted[rows], "o", c=colour, ms=4, alpha=0.45)
        grid = _grid(values[rows] if rows.any() else values)
        curve = points.predict_at({at: grid, category: np.full(len(grid), code)})
        curves += axes.plot(grid, curve, color=colour, lw=2, zorder=3)
        drawn += int(rows.sum())
    title = _feature_label(canvas, model, category)
    title += _note_on_top_levels(model, category, len(colours))
    canvas.label_curves(curves, _level_labels(canvas, model, category, codes), title)
    set_ticks(axes.xaxis, model.schema.features[at])
    set_ticks(axes.yaxis, model.schema.target)
    return drawn


def _grid(values: Floats) -> Floats:
    return np.linspace(np.fmin.reduce(values), np.fmax.reduce(values), 300)


def _draw_levels(canvas: Canvas, points: Points, at: int) -> int:
    """Draw a strip of rows for each of the commonest levels. Give the number of rows."""
    model, axes = points.model, canvas.axes
    codes = commonest_levels(points, at, _MOST_LEVELS)
    shown = np.isin(points.x[:, at], codes)
    strips = codes.searchsorted(points.x[shown, at])
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(strips))
    _scatter(canvas, points.adjusted(at)[shown], strips + jitter, points.held_out[shown])
    middles = np.arange(len(codes))
    fitted = points.predict_at({at: codes.astype(float)})
    axes.vlines(fitted, middles - 0.36, middles + 0.36, canvas.colours.ink, lw=2, label="model")
    canvas.label_rows(_level_labels(canvas, model, at, codes))
    set_ticks(axes.xaxis, model.schema.target)
    return len(strips)


def _scatter(canvas: Canvas, x: Floats, y: Floats, held_out: Flags) -> None:
    size, alpha = (5.5, 0.8) if len(x) <= 200 else (4, 0.6)
    for rows, marker, colour, label in (
        (~held_out, "o", canvas.colours.main, "training"),
        (held_out, "^", canvas.colours.contrast, "held out"),
    ):
        if rows.any():
            canvas.axes.plot(x[rows], y[rows], marker, c=colour, ms=size, alpha=alpha, label=label)


def _label(canvas: Canvas, column: Column, stand_in: str) -> str:
    return canvas.drawable(
        f"{column.name} ({column.unit})" if column.unit else column.name, stand_in
    )


def target_label(canvas: Canvas, model: Model) -> str:
    """Name what the model predicts."""
    if model.positive is None:
        return _label(canvas, model.schema.target, "target")
    return f"P({canvas.drawable(f'{model.schema.target.name}={model.positive}', 'positive')})"


def _feature_label(canvas: Canvas, model: Model, at: int) -> str:
    return _label(canvas, model.schema.features[at], f"feature {at + 1}")


def _level_labels(canvas: Canvas, model: Model, category: int, codes: Ints) -> list[str]:
    levels = model.design.categories[category].levels
    return [canvas.drawable(levels[code], f"level {code + 1}", 13) for code in codes]


def _note_on_top_levels(model: Model, category: int, most: int) -> str:
    count = len(model.design.categories[category].levels)
    return f" (top {most} of {count:,})" if count > most else ""


def _rows_shown(fit: Fit, shown: int) -> str:
    metrics = fit.report["metrics"]
    total = metrics["train"]["rows"]
    if metrics["test"] and not fit.report["training"]["options"].get("refit"):
        total += metrics["test"]["rows"]  # A refit has them among its training rows.
    return _count(shown, total, "row")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def _count(shown: int, total: int, noun: str) -> str:
    whole = f"1 {noun}" if total == 1 else f"{total:,} {noun}s"
    return f"{shown:,} of {whole}" if shown < total else whole
