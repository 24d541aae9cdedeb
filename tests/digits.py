"""Correct digits on the NIST sets, beside other libraries': `python -m tests.digits FOLDER`."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

from tests.fitting import fit, parameters


def digits(found, certified):
    """Of the worst entry; against 0, by absolute error."""
    certified = np.array(certified, dtype=float)
    error = np.abs(np.array(found) - certified) / np.where(certified == 0, 1, np.abs(certified))
    return float(np.clip(-np.log10(max(error.max(), 1e-15)), 0, 15)) + 0.0


def certified(data, of_intercept, of_terms):
    values = data["certified"]
    return [values[of_intercept]] * data["fit_intercept"] + values[of_terms]


def fitline_digits(data):
    """Of the coefficients, and of their standard errors."""
    model = fit(data["X"], data["y"], degree=data["degree"], fit_intercept=data["fit_intercept"])
    inference = model.report["inference"]
    errors = [
        entry["std_error"]
        for entry in (inference["intercept"], *inference["coefficients"])
        if entry
    ]
    return (
        digits(
            parameters(model)[not data["fit_intercept"] :],
            certified(data, "intercept", "coefficients"),
        ),
        digits(errors, certified(data, "intercept_std_error", "std_errors")),
    )


def peer_digits(data):
    from sklearn.linear_model import LinearRegression
    from statsmodels.api import OLS

    intercept, y = data["fit_intercept"], np.array(data["y"])
    terms = np.hstack([np.array(data["X"]) ** power for power in range(1, data["degree"] + 1)])
    full = np.hstack([np.ones((len(y), int(intercept))), terms])
    learnt = [
        LinearRegression(fit_intercept=intercept, **how).fit(terms, y)
        for how in ({}, {"tol": 2.3e-16})
    ]
    answers = [
        np.linalg.lstsq(full, y)[0],
        *([each.intercept_] * intercept + list(each.coef_) for each in learnt),
        OLS(y, full).fit(method="qr").params,
    ]
    return [digits(answer, certified(data, "intercept", "coefficients")) for answer in answers]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "| Set | fitline | its standard errors | numpy `lstsq` "
        "| scikit-learn | with `tol` at ε | statsmodels QR |"
    )
    print("|---" + "|--:" * 6 + "|")
    for path in sorted(Path(sys.argv[1]).glob("*.json")):
        data = json.loads(path.read_text())
        figures = (f"{each:.1f}" for each in (*fitline_digits(data), *peer_digits(data)))
        print(f"| {data['name']} | {' | '.join(figures)} |")
