"""Models as text for a terminal. It imports nothing heavy, as the command line uses it too."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fitline.errors import LEVELS_LISTED
from fitline.outputs.layout import aligned, cell_text, printable
from fitline.outputs.smooth_effects import SmoothEffects

_ESTIMATE = ("std_error", "t", "p_value", "lower", "upper")
_METRICS = {
    "rows": "rows",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "deviance": "deviance",
    "d2": "D2",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "auc": "AUC",
}


def _label(model: Mapping[str, Any]) -> str | None:
    return f"{model['name']}@{model['version']}" if model["name"] else None


def _aliases(model: Mapping[str, Any]) -> str:
    return " ".join(f"@{alias}" for alias in model.get("aliases", ()))


def summary_text(reply: Mapping[str, Any]) -> str:
    """Write the reply of /fit for a person."""
    label = _label(reply)
    title = f"Model {label} ({reply['model_id']})" if label else f"Model {reply['model_id']}"
    if reply.get("aliases"):
        title += f", also {_aliases(reply)}"
    smooth = SmoothEffects(reply)
    warnings = (f"Warning ({each['code']}): {each['message']}" for each in reply["warnings"])
    sections = (
        printable(title),
        printable(reply["equation"]),
        _coefficients(reply, smooth),
        _smooth_effects(reply, smooth) if smooth.heights else _joint_tests(reply),
        _metrics(reply["metrics"]),
        "\n".join(map(printable, _remarks(reply))),
        "\n".join(map(printable, warnings)),
    )
    return "\n\n".join(filter(None, sections)) + "\n"


def _coefficients(reply: Mapping[str, Any], smooth: SmoothEffects) -> str:
    large = [
        column
        for column in reply["columns"]
        if len(column["levels"] or ()) > LEVELS_LISTED
        and f"{column['name']}={column['levels'][-1]}" in reply["terms"]
    ]
    unlisted = {f"{column['name']}={level}" for column in large for level in column["levels"]}
    unlisted.update(smooth.heights)
    listed = [at for at, term in enumerate(reply["terms"]) if term not in unlisted]
    header = ["term", "coefficient"]
    rows = [["(intercept)", reply["intercept"]]]
    rows += ([reply["terms"][at], reply["coefficients"][at]] for at in listed)
    if inference := reply["inference"]:
        level = f"{100 * inference['confidence']:g}%"
        statistic = "t" if reply["loss"] == "squared" else "z"
        header += ["std error", statistic, "p", f"{level} lower", f"{level} upper"]
        estimates = (inference["intercept"], *(inference["coefficients"][at] for at in listed))
        for row, estimate in zip(rows, estimates, strict=True):
            row += [estimate[key] if estimate else None for key in _ESTIMATE]
    if not reply["training"]["options"]["fit_intercept"]:
        del rows[0]
    notes = (
        f"The JSON has the terms of {column['name']}, which has {len(column['levels']):,} levels."
        for column in large
    )
    return "\n".join([aligned([header, *rows]), *map(printable, notes)])


def _joint_tests(reply: Mapping[str, Any]) -> str:
    """List the effects, unless each is a single term, whose own line says as much."""
    effects = reply["effects"] or []
    if len(effects) in (0, len(reply["terms"])):
        return ""
    rows = [(each["name"], each["importance"], each["p_value"]) for each in effects]
    return aligned([("effect", "importance", "joint p"), *rows])


def _smooth_effects(reply: Mapping[str, Any], smooth: SmoothEffects) -> str:
    """Write a line for each effect, in place of the heights. Such a model has no tests."""
    rows = [
        (each["name"], smooth.describe(each["name"]) or "as in the terms above", each["importance"])
        for each in reply["effects"]
    ]
    return aligned([("effect", "shape", "importance"), *rows], word_columns=2)


def _metrics(metrics: Mapping[str, Any]) -> str:
    keys = [key for key in _METRICS if key in metrics["train"]]
    rows = [(split, *(scores[key] for key in keys)) for split, scores in metrics.items() if scores]
    return aligned([("", *(_METRICS[key] for key in keys)), *rows])


def _remarks(reply: Mapping[str, Any]) -> Iterable[str]:
    training, options = reply["training"], reply["training"]["options"]
    yield from _about_the_loss(reply)
    if inference := reply["inference"]:
        if reply["loss"] == "squared":
            yield (
                f"Residual standard error {cell_text(inference['residual_std'])} on "
                f"{inference['df_residual']} degrees of freedom; "
                f"adjusted R2 {cell_text(inference['adjusted_r2'])}."
            )
        elif inference["aic"] is not None:
            yield f"AIC {cell_text(inference['aic'])}; BIC {cell_text(inference['bic'])}."
        yield f"Standard errors are {_kind_of_errors(reply)}."
    for name, level in reply["references"].items():
        yield f"The reference level of {name} is {level}."
    if transformed := re.match(r"(log|log1p|sqrt)\(", reply["formula"]):
        yield (
            f"Coefficients and their errors are on the {transformed[1]} scale. Predictions and "
            f"the table of R2, RMSE and MAE are for {reply['target']} itself."
        )
    if reply["metrics"]["test"] and options.get("order_by"):
        yield f"The holdout is the latest rows by {options['order_by']}."
    if reply["metrics"]["test"] and options.get("refit"):
        yield "After the holdout was scored, the model was refitted on all rows."
    for column in reply["columns"]:
        if column["unit"]:
            yield f"{column['name']} is in {column['unit']}."
    yield from filter(None, (reply["equation_note"], reply["inference_note"]))
    if training["candidates"]:
        degree, alpha = (cell_text(options[key]) for key in ("degree", "alpha"))
        yield f"Cross-validation chose degree {degree} and alpha {alpha}."
    steps = "1 step" if training["iterations"] == 1 else f"{training['iterations']} steps"
    outcome = "converged" if training["converged"] else "did not converge"
    yield f"Optimizer {training['optimizer']} {outcome} in {steps} ({training['stop_reason']})."


def _about_the_loss(reply: Mapping[str, Any]) -> Iterable[str]:
    loss, target = reply["loss"], reply["target"]
    if loss == "logistic":
        yield (
            f"The loss is logistic. Predictions are the probability that {target} is "
            f"{reply['positive']}, and exp(coefficient) multiplies its odds."
        )
    elif loss == "huber":
        threshold = cell_text(reply["training"].get("huber_threshold"))
        yield f"The loss is huber. A residual past {threshold} counts for less than its square."
    elif loss != "squared":
        yield f"The loss is {loss}, and exp(coefficient) multiplies the mean of {target}."


def _kind_of_errors(reply: Mapping[str, Any]) -> str:
    inference, options = reply["inference"], reply["training"]["options"]
    if inference["std_errors"] == "clustered":
        return f"clustered by {options['cluster']}, in {inference['clusters']:,} clusters"
    if inference["std_errors"] == "robust":
        return "robust (HC3)" if reply["loss"] == "squared" else "robust (HC0)"
    return "classical"


def listing_text(models: Iterable[Mapping[str, Any]]) -> str:
    """Write the entries of GET /models, one a line. A version's aliases follow its name."""
    rows = [
        (
            model["model_id"],
            f"{_label(model)} {_aliases(model)}".rstrip() if model["name"] else None,
            model["created_at"][:16].replace("T", " "),
            model["target"],
            len(model["features"]),
            model["metrics"]["train"]["rows"],
            model["metrics"]["train"]["r2"],
        )
        for model in models
    ]
    header = ("id", "name", "created (UTC)", "target", "features", "rows", "R2")
    return aligned([header, *rows], word_columns=4) + "\n"
