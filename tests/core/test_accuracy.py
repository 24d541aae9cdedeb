"""Digits, against NIST's certified values and against arithmetic with 120 of them."""

import json
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.numerics.wide import Wide
from tests.digits import digits, fitline_digits
from tests.fitting import add_rows, fit, parameters

NIST = [
    "filip",
    "longley",
    "noint1",
    "noint2",
    "norris",
    "pontius",
    *(f"wampler{n}" for n in range(1, 6)),
]


@pytest.mark.parametrize("name", NIST)
def test_nist(reference_data, name):
    data = json.loads((reference_data / "nist" / f"{name}.json").read_text())
    of_coefficients, of_std_errors = fitline_digits(data)
    assert of_coefficients >= 13
    assert of_std_errors >= 12.5


def exact(x, y, degree, intercept=True, weights=None):
    """Coefficients and standard errors, from the normal equations."""
    with mpmath.workdps(200):
        roots = [mpmath.sqrt(w) for w in (np.ones(len(y)) if weights is None else weights).tolist()]
        powers = range(not intercept, degree + 1)
        a = mpmath.matrix(
            [
                [r * mpmath.mpf(v) ** p for p in powers]
                for v, r in zip(x.tolist(), roots, strict=True)
            ]
        )
        b = mpmath.matrix([r * v for v, r in zip(y.tolist(), roots, strict=True)])
        inverse = (a.T * a) ** -1
        best = inverse * (a.T * b)
        variance = mpmath.norm(a * best - b) ** 2 / (len(y) - len(powers))
        return [float(v) for v in best], [
            float(mpmath.sqrt(variance * inverse[i, i])) for i in range(len(powers))
        ]


@given(
    seed=st.integers(0, 10**6),
    axis=st.sampled_from([(1950, 70), (1.7e9, 3e7), (1.7e12, 8e7), (0, 1e-6), (-9, 6)]),
    degree=st.integers(1, 8),
    noise=st.sampled_from([1e-9, 1.0]),
    weighted=st.booleans(),
)
def test_polynomials_in_years_and_unix_times(seed, axis, degree, noise, weighted):
    random = np.random.default_rng(seed)
    unit = random.uniform(size=40)
    x = axis[0] + axis[1] * unit
    y = np.polyval(random.normal(size=degree + 1), 2 * unit - 1) + noise * random.normal(size=40)
    weights = random.uniform(0.1, 5, 40) if weighted else None
    coefficients, errors = exact(x, y, degree, weights=weights)
    model = fit(x, y, weights, degree=degree)
    inference = model.report["inference"]
    assert digits(parameters(model), coefficients) >= 13
    assert (
        digits(
            [e["std_error"] for e in (inference["intercept"], *inference["coefficients"])], errors
        )
        >= 9
    )


@pytest.mark.parametrize(("start", "span", "degree"), [(1950, 70, 4), (1.7e9, 3e7, 3)])
def test_raw_powers_without_an_intercept(start, span, degree):
    random = np.random.default_rng(0)
    x, y = start + span * random.uniform(size=50), random.normal(size=50)
    found = parameters(fit(x, y, degree=degree, fit_intercept=False))[1:]
    assert digits(found, exact(x, y, degree, intercept=False)[0]) >= 11


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 6, 10])
@pytest.mark.parametrize("skew", [1, 3])
def test_a_large_fit_keeps_its_digits(degree, skew):
    random = np.random.default_rng(1)
    x = 1950 + 70 * random.uniform(size=60) ** skew
    y = np.sin(x / 9) + random.normal(size=60) / 10
    model = fit(np.tile(x, 3000), np.tile(y, 3000), degree=degree)
    assert digits(parameters(model), exact(x, y, degree)[0]) >= 11


def test_digits_survive_an_append_from_far_away():
    random = np.random.default_rng(2)
    x = np.concatenate([random.uniform(0, 1, 30), 1e4 + random.uniform(0, 50, 30)])
    y = random.normal(size=60) + x / 100
    model = add_rows(fit(x[:30], y[:30], degree=3), x[30:], y[30:])
    assert digits(parameters(model), exact(x, y, 3)[0]) >= 11


@given(seed=st.integers(0, 10**6), inner=st.integers(1, 300))
def test_wide_products_against_fractions(seed, inner):
    random = np.random.default_rng(seed)
    a = Wide.sum(random.normal(size=(2, inner)), 1e-17 * random.normal(size=(2, inner)))
    b = random.normal(size=inner) * 1e6
    product = a @ Wide.of(b)
    for row in range(2):
        terms = zip(a.hi[row], a.lo[row], b, strict=True)
        true = sum((Fraction(hi) + Fraction(lo)) * Fraction(v) for hi, lo, v in terms)
        assert (
            abs(Fraction(product.hi[row]) + Fraction(product.lo[row]) - true) < 1e-27 * 1e6 * inner
        )
