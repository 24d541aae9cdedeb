"""Records of earlier releases, rewritten in the current format.

A step works on plain JSON and calls nothing in the core, so that it means the same for ever.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fitline.errors import Refusal
from fitline.limits import Limits

FORMAT_VERSION = 2
Json = dict[str, Any]


def upgraded(document: Any, limits: Limits | None) -> Any:
    """The record in the current format. One from outside is held to `limits` on the way."""
    version = document.get("format_version") if isinstance(document, dict) else None
    if version == FORMAT_VERSION:
        return document
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Refusal(
            "newer_format",
            f"The model has format_version {version}, and this server reads up to "
            f"{FORMAT_VERSION}. Upgrade fitline.",
        )
    try:
        if version == 1:
            return _from_format_1(document, limits)
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
        pass
    raise Refusal(
        "invalid_model",
        "The body is not a whole model of a known format_version. "
        "Send what GET /models/{ref}/export.json gave, unedited.",
    )


def _from_format_1(document: Json, limits: Limits | None) -> Json:
    old = document["model"]
    schema, report, uncertainty = old["schema"], old["report"], old["uncertainty"]
    fills = {int(feature): values for feature, values in old["fills"].items()}
    return {
        "format": document["format"],
        "format_version": 2,
        "name": document["name"],
        "model": {
            "schema": schema,
            "low": old["low"],
            "high": old["high"],
            "design": _design(old["design"], fills, limits),
            "loss": "squared",
            "coefficients": old["weights"],
            "outcome": _outcome(old),
            "covariance": uncertainty
            and uncertainty | {"df": uncertainty["df_residual"], "root": uncertainty["spread"]},
        },
        "report": _report(report),
        "sample": old["sample"] and _sample(old["sample"], len(schema["features"])),
        "checkpoint": old["summary"] and _checkpoint(old["summary"], old["options"], limits),
    }


def _report(report: Json) -> Json:
    inference = report["inference"] and report["inference"] | {
        "std_errors": "classical",
        "clusters": None,
    }
    added: Json = {"formula": "", "references": {}, "equation_note": None, "effects": None}
    added |= {"loss": "squared", "positive": None}
    return report | added | {"inference": inference}


def _outcome(model: Json) -> str:
    training = model["report"]["training"]
    if model["uncertainty"]:
        return "optimum"
    if training["options"]["alpha"]:
        return "penalised"
    return "saturated" if training["converged"] else "not_converged"


def _sample(sample: Json, features: int) -> Json:
    return sample | {"levels": [sample["levels"].get(str(at)) for at in range(features)]}


def _checkpoint(summary: Json, options: Json, limits: Limits | None) -> Json:
    parts = [
        {
            "number": number,
            **part["extent"],
            "incomplete": summary["design"]["gaps"],
            "few_values": [],  # Not known, so an append keeps every power.
            "log_weight": part["log_weight"],
            "gram": part["gram"]["hi"],
            "gram_remainder": part["gram"]["lo"],
        }
        for number, part in summary["parts"].items()
    ]
    design = _design(summary["design"], {}, limits)
    factors = (term.get("factors", [term]) for term in design["terms"])
    folds = options["cv"] or (5 if "auto" in (options["degree"], options["alpha"]) else 1)
    return {
        "options": options,
        "missing": options["missing"],
        "complete_rows": sum(part["rows"] for part in parts),
        "incomplete_rows": 0,  # Only missing=auto uses these two, and format 1 had none.
        "split": "shuffled" if options["shuffle"] else "consecutive",
        "holdout": folds,
        "shape": [
            [(factor["variable"], factor["exponent"] or 1) for factor in term]
            for term in factors
            if all(factor["kind"] != "missing" for factor in term)
        ],
        "design": design,
        "target_centre": summary["target_centre"],
        "target_scale": summary["target_scale"],
        "parts": parts,
    }


def _design(design: Json, fills: dict[int, list[float]], limits: Limits | None) -> Json:
    encodings = []
    for feature, (centre, scale) in enumerate(zip(design["centre"], design["scale"], strict=True)):
        levels, fill = design["levels"].get(str(feature)), fills.get(feature)
        has_gaps = feature in design["gaps"]
        if levels is None:
            number_fill = fill[0] if fill else centre if has_gaps else None
            encodings.append(
                {"kind": "number", "centre": centre, "scale": scale, "fill": number_fill}
            )
        else:
            encodings.append(
                {
                    "kind": "category",
                    "levels": levels,
                    "case": "fold",
                    "fill": "average" if fill else "zero" if has_gaps else None,
                    "shares": fill[: len(levels)] if fill else [],
                }
            )
    if not 1 <= design["degree"] <= 30:
        raise ValueError("no fit has that degree")
    terms: dict[tuple[_Factor, ...], Json] = {}
    for factors in _format_1_terms(design):
        terms[factors] = _term(factors)
        if limits:
            limits.enforce("max_terms", len(terms) / 2, "Half the terms", "Import a smaller model")
    return {"encodings": encodings, "terms": list(terms.values())}


_Factor = tuple[str, int, int | None]  # A kind of term, a feature, and a power's exponent.


def _term(factors: tuple[_Factor, ...]) -> Json:
    records = [
        {"kind": kind, "variable": at, "exponent": exponent, "has_reference": True}
        for kind, at, exponent in factors
    ]
    return records[0] if len(records) == 1 else {"kind": "product", "factors": records}


def _format_1_terms(design: Json) -> Iterator[tuple[_Factor, ...]]:
    """Format 1 did not list its terms. This is the order that it took for granted.

    A term may come again; its first place counts.
    """
    features = range(len(design["centre"]))
    numbers = [feature for feature in features if str(feature) not in design["levels"]]
    for feature in features:
        yield (("power", feature, 1),) if feature in numbers else (("levels", feature, None),)
    yield from _higher_terms(numbers, design["degree"], design["interactions"])
    if not design["gaps"]:
        return
    for feature in design["gaps"]:
        yield (("missing", feature, None),)
    for term in _higher_terms(numbers, design["degree"], design["interactions"]):
        choices = [
            [power, ("missing", power[1], None)] if power[1] in design["gaps"] else [power]
            for power in term
        ]
        yield from itertools.product(*choices)


def _higher_terms(
    numbers: list[int], degree: int, interactions: bool
) -> Iterator[tuple[_Factor, ...]]:
    if interactions and degree == 1:
        for first, second in itertools.combinations(numbers, 2):
            yield ("power", first, 1), ("power", second, 1)
    for order in range(2, degree + 1):
        if not interactions:
            yield from ((("power", feature, order),) for feature in numbers)
            continue
        for chosen in itertools.combinations_with_replacement(numbers, order):
            yield tuple(("power", feature, times) for feature, times in Counter(chosen).items())
