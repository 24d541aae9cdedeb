"""Recover two known formulas over HTTP, and save the plots.

With `fitline serve` running, in the same environment: python examples/reference.py
"""

import argparse
import os
from pathlib import Path

import httpx
import numpy as np


def linear():
    """Three features and noise. The first 800 of 1,000 rows train, by textbook descent."""
    random = np.random.RandomState(42)
    x = random.randn(1000, 3) * 10
    y = x @ [2.5, 4.2, -1.8] + 3.7 + random.randn(1000) * 5
    options = {"learning_rate": 0.01, "num_iterations": 1000, "test_size": 0.2, "shuffle": False}
    return {"X": x.tolist(), "y": y.tolist(), **options}, [3.7, 2.5, 4.2, -1.8]


def quadratic():
    """y = 2x² + 3x + 4 with no noise, and nothing tuned."""
    x = np.random.RandomState(1).normal(0, 1, 100)
    y = 2 * x**2 + 3 * x + 4
    return {"X": x.tolist(), "y": y.tolist(), "feature_names": ["x"], "degree": 2}, [4, 3, 2]


def quadratic_by_hand():
    """The same as tutorials do it: from a random start, on raw terms, until the MSE is below 0.01.

    The cost here is half the MSE, so their rate of 0.01 doubles and their threshold halves.
    """
    request, truth = quadratic()
    options = {"normalize": False, "init": "random", "learning_rate": 0.02, "target_cost": 0.005}
    return request | options, truth


def checked(response):
    if response.is_error:
        raise SystemExit(f"The server answered {response.status_code}: {response.text}")
    return response


def show(name, model, truth):
    print(f"{name}: {model['equation']}")
    print(f"  {'term':<12}{'true':>6}{'learnt':>14}")
    learnt = [model["intercept"], *model["coefficients"]]
    for term, true, value in zip(["intercept", *model["terms"]], truth, learnt, strict=True):
        print(f"  {term:<12}{true:>6}{value:>14.9f}")
    costs = model["cost_history"]
    print(f"  cost {costs[0]:.13g} after step 1, {costs[-1]:.11g} after step {len(costs)}")
    if test := model["metrics"]["test"]:
        print(f"  held out: MSE {test['mse']:.9f}, R2 {test['r2']:.4f}")
    print()


def run(service, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for problem in (linear, quadratic, quadratic_by_hand):
        request, truth = problem()
        name = problem.__name__
        model = checked(service.post("fit", json=request | {"name": name})).json()
        show(name, model, truth)
        for plot in ("cost", "predicted", "fit", "residuals"):
            image = checked(service.get(f"models/{model['model_id']}/plots/{plot}.png"))
            (folder / f"{name}-{plot}.png").write_bytes(image.content)
    print(f"The plots are in {folder}")


def main():
    parser = argparse.ArgumentParser(description="Recover two known formulas over HTTP.")
    parser.add_argument("--url", default="http://localhost:8000", help="where fitline runs")
    parser.add_argument("--plots", type=Path, default=Path("plots"), help="folder to save them in")
    arguments = parser.parse_args()
    key = os.environ.get("FITLINE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx.Client(base_url=arguments.url, headers=headers, timeout=60) as service:
            run(service, arguments.plots)
    except httpx.TransportError as error:
        raise SystemExit(f"No answer from {arguments.url}: {error}. Run fitline serve.") from None


if __name__ == "__main__":
    main()
