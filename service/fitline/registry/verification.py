"""Checks on a model that comes from outside."""

import numpy as np

from fitline.errors import Refusal
from fitline.limits import Limits
from fitline.regression.design import Design, count_terms, with_gaps
from fitline.regression.model import Model
from fitline.regression.summary import Summary
from fitline.tables.columns import STYLES
from fitline.tables.table import fold


def verify(model: Model, limits: Limits) -> None:
    """Refuse an imported model whose parts do not fit each other."""
    width = len(model.names)
    limits.enforce("max_columns", width, "Features", "Import a smaller model")
    _require(0 < width == len(set(model.names)), "schema/features")
    for column in (*model.schema.features, model.schema.target):
        _require(column.style in (None, *STYLES.get(column.kind, ())), "schema")
    _require(
        "category"
        not in (model.schema.target.kind, (model.schema.weight or model.schema.target).kind),
        "schema",
    )
    terms = _verify_design(model.design, model, limits, "design")
    _require(not model.design.gaps, "design/gaps")
    _require(_finite(model.weights, terms), "weights")
    _require(model.low.shape == model.high.shape == (width,), "low")
    sizes = {at: len(model.design.levels.get(at, "x")) for at in range(width)}
    _require(
        all(model.low[at] == 0 <= model.high[at] == sizes[at] - 1 for at in model.design.levels),
        "low",
    )
    fills = model.fills
    _require(
        not fills or all(at in fills and _finite(fills[at], size) for at, size in sizes.items()),
        "fills",
    )
    if known := model.uncertainty:
        spread = known.spread
        _require(spread.ndim == 2 and _finite(spread, terms, spread.shape[1]), "uncertainty/spread")
        _require(0 < known.df_residual < 2**63 and 0 <= known.residual_std < np.inf, "uncertainty")
    report = model.report
    _require(report["features"] == list(model.names), "report/features")
    _require(
        [column["name"] for column in report["columns"]] == report["features"], "report/columns"
    )
    _require(report["terms"] == model.design.term_names(model.names), "report/terms")
    _require(
        _finite(report["coefficients"], terms - 1) and np.isfinite(report["intercept"]),
        "report/coefficients",
    )
    _require(
        _finite(report["cost_history"], report["training"]["iterations"]), "report/cost_history"
    )
    _require(
        set(report["training"]["options"]) == set(vars(model.options)), "report/training/options"
    )
    if inference := report["inference"]:
        _require(len(inference["coefficients"]) == terms - 1, "report/inference")
    if model.summary:
        _verify_summary(model.summary, model, limits)
    if sample := model.sample:
        rows = sample.y.size
        _require(sample.x.shape == (rows, width) and _finite(sample.y, rows), "sample")
        _require(
            _finite(sample.held_out, rows) and set(sample.levels) == set(model.design.levels),
            "sample",
        )
        _require(0 < rows <= 10_000 and not (sample.x[:, list(sample.levels)] < 0).any(), "sample")


def _verify_design(design: Design, model: Model, limits: Limits, place: str) -> int:
    width = len(model.names)
    categories = {
        at for at, column in enumerate(model.schema.features) if column.kind == "category"
    }
    _require(set(design.levels) == categories, f"{place}/levels")
    _require(
        all(len(set(map(fold, each))) == len(each) for each in design.levels.values()),
        f"{place}/levels",
    )
    _require(_finite(design.centre, width) and _finite(design.scale, width), f"{place}/centre")
    _require((np.frexp(design.scale)[0] == 0.5).all(), f"{place}/scale")
    _require(1 <= design.degree <= 30, f"{place}/degree")
    _require(list(design.gaps) == sorted(set(design.gaps) & set(range(width))), f"{place}/gaps")
    count = count_terms(width, design.levels, design.degree, design.interactions)
    limits.enforce("max_terms", count, "Terms", "Import a smaller model")
    _require(
        with_gaps(count, design.degree, design.interactions, len(design.gaps))
        <= 2 * limits.max_terms,
        f"{place}/gaps",
    )
    return len(design.terms)


def _verify_summary(summary: Summary, model: Model, limits: Limits) -> None:
    size = _verify_design(summary.design, model, limits, "summary/design") + 1
    options, design = model.options, summary.design
    _require(
        options.degree in ("auto", design.degree) and options.interactions == design.interactions,
        "options",
    )
    _require(
        np.isfinite(summary.target_centre) and np.frexp(summary.target_scale)[0] == 0.5, "summary"
    )
    _require(summary.parts and set(summary.parts) <= set(range(options.folds + 1)), "summary/parts")
    for number, part in summary.parts.items():
        extent, place = part.extent, f"summary/parts/{number}"
        _require(_finite(part.gram.hi, size, size) and _finite(part.gram.lo, size, size), place)
        _require(
            part.weight > 0 and 0 < extent.rows < 2**40 and np.isfinite(part.log_weight), place
        )
        _require(
            extent.low.shape == extent.high.shape == extent.middle.shape == (len(model.names) + 1,),
            place,
        )


def _finite(array: np.ndarray, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _require(condition: object, place: str) -> None:
    if not condition:
        raise Refusal(
            "invalid_model",
            f"The part /model/{place} does not fit the rest of the model. Send what "
            "GET /models/{ref}/export.json gave, unedited.",
        )
