"""Checks on a model that comes from outside."""

from dataclasses import replace

import numpy as np
import orjson
from pydantic import ValidationError

from fitline.design.design import Design, count_terms, with_gaps
from fitline.design.rows import LARGEST
from fitline.errors import Refusal
from fitline.limits import Limits
from fitline.model.model import Model, Sample
from fitline.passes.summary import Summary
from fitline.registry.record import decode, encode
from fitline.tables.cells.columns import STYLES
from fitline.tables.table import match_key


def verify(model: Model, limits: Limits) -> None:
    """Refuse an imported model whose parts do not fit each other."""
    width = len(model.names)
    limits.enforce("max_columns", width, "Features", "Import a smaller model")
    _require(0 < width == len(set(model.names)), "schema/features")
    texts = (*model.names, *(level for each in model.design.levels.values() for level in each))
    _require(not any("\0" in text for text in texts), "schema/features")  # SQL cannot hold it.
    for column in (*model.schema.features, model.schema.target):
        _require(column.style in (None, *STYLES.get(column.kind, ())), "schema")
    _require(
        "category"
        not in (model.schema.target.kind, (model.schema.weight or model.schema.target).kind),
        "schema",
    )
    terms = _verify_design(model.design, model, limits, "design")
    _require(not model.design.gaps, "design/gaps")
    # No fit comes near this size, and plots need room above their largest value.
    _require(_finite(model.weights, terms) and np.abs(model.weights).max() < 1e290, "weights")
    _require(
        model.low.shape == model.high.shape == (width,) and _in_range(model.low, model.high), "low"
    )
    sizes = {at: len(model.design.levels.get(at, "x")) for at in range(width)}
    _require(
        all((model.low[at], model.high[at]) == (0, sizes[at] - 1) for at in model.design.levels),
        "low",
    )
    fills = model.fills
    _require(
        not fills
        or all(at in fills and _finite(fills[at], size or 1) for at, size in sizes.items()),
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
        set(report["training"]["options"]) <= set(vars(model.options)), "report/training/options"
    )
    if inference := report["inference"]:
        _require(len(inference["coefficients"]) == terms - 1, "report/inference")
    if model.summary:
        _verify_summary(model.summary, model, limits)
    if model.sample:
        _verify_sample(model.sample, model)
    _verify_storable(replace(model, summary=None, sample=None, uncertainty=None))


def _verify_storable(model: Model) -> None:
    """It must load again after a restart, when each NaN in it will have become null."""
    try:
        decode(orjson.loads(encode(model, None)))
    except ValidationError as error:
        _require(False, "/".join(map(str, error.errors()[0]["loc"][1:])))
    except orjson.JSONEncodeError:  # A whole number past 64 bits.
        _require(False, "report")


def _verify_design(design: Design, model: Model, limits: Limits, place: str) -> int:
    width = len(model.names)
    categories = {
        at for at, column in enumerate(model.schema.features) if column.kind == "category"
    }
    _require(set(design.levels) == categories, f"{place}/levels")
    _require(
        all(len(set(map(match_key, each))) == len(each) for each in design.levels.values()),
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
        _require(_in_range(extent.low, extent.high, extent.middle), place)


def _verify_sample(sample: Sample, model: Model) -> None:
    rows = sample.y.size
    _require(0 < rows <= 10_000 and sample.x.shape == (rows, len(model.names)), "sample/x")
    _require(_finite(sample.y, rows) and _in_range(sample.x, sample.y), "sample")
    _require(_finite(sample.held_out, rows) and set(sample.held_out) <= {0, 1}, "sample/held_out")
    _require(set(sample.levels) == set(model.design.levels), "sample/levels")
    for at, levels in sample.levels.items():
        codes = sample.x[:, at]
        _require((np.isin(codes, range(len(levels))) | np.isnan(codes)).all(), "sample/levels")


def _in_range(*arrays: np.ndarray) -> bool:
    """Whether rows could have held these values. NaN stands for a missing one."""
    return not any((np.abs(array) > LARGEST).any() for array in arrays)


def _finite(array: np.ndarray, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _require(condition: object, place: str) -> None:
    if not condition:
        raise Refusal(
            "invalid_model",
            f"The part /model/{place} does not fit the rest of the model. Send what "
            "GET /models/{ref}/export.json gave, unedited.",
        )
