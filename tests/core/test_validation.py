"""Holdouts and folds that follow time or clusters, and targets that are dates."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score
from sklearn.model_selection import TimeSeriesSplit

from tests.fitting import codes, fit_frame, parameters

seeds = st.integers(0, 10**6)


def series(seed=0, rows=100):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"t": np.arange(rows), "x": random.normal(size=rows)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.t, "D")
    return frame.assign(y=np.sqrt(frame.t) + frame.x + random.normal(size=rows))


def forecast(train, test):
    return LinearRegression().fit(train[["t", "x"]], train.y).predict(test[["t", "x"]])


def figures(y, predictions):
    scores = (
        metric(y, predictions) for metric in (mean_squared_error, mean_absolute_error, r2_score)
    )
    return pytest.approx((len(y), *scores))


def reported(model, part):
    return tuple(model.report["metrics"][part][key] for key in ("rows", "mse", "mae", "r2"))


@given(
    seed=seeds,
    folds=st.integers(2, 6),
    refit=st.sampled_from([None, False]),
    block=st.integers(9, 100),
)
def test_order_by_goes_forward_whatever_the_files_order(seed, folds, refit, block):
    frame = series(seed)
    options = {"order_by": "day", "test_size": 0.2, "cv": folds, "refit": refit, "block": block}
    model = fit_frame(frame.sample(frac=1, random_state=seed), formula="y ~ t + x", **options)
    train, test = frame[:80], frame[80:]
    assert reported(model, "test") == figures(test.y, forecast(train, test))
    splits = [(train.iloc[a], train.iloc[b]) for a, b in TimeSeriesSplit(folds).split(train)]
    scored = pd.concat([later for _, later in splits])
    assert reported(model, "cv") == figures(
        scored.y, np.concatenate([forecast(*each) for each in splits])
    )
    trained = train if refit is False else frame
    assert reported(model, "train") == figures(trained.y, forecast(trained, trained))
    assert model.report["features"] == ["t", "x"]


def test_rows_of_one_date_stay_together():
    frame = series().assign(week=np.arange(100) // 7)
    model = fit_frame(frame, formula="y ~ x", order_by="week", test_size=0.2)
    assert model.report["metrics"]["test"]["rows"] == 100 - 77


def test_refit_keeps_the_score_of_a_shuffled_holdout():
    options = {"formula": "y ~ t + x", "test_size": 0.3}
    refitted, plain = fit_frame(series(), refit=True, **options), fit_frame(series(), **options)
    assert reported(refitted, "test") == pytest.approx(reported(plain, "test"))
    assert_allclose(parameters(refitted), parameters(fit_frame(series(), formula="y ~ t + x")))


@given(seed=seeds, block=st.integers(9, 100))
def test_no_split_parts_a_cluster(seed, block):
    """Each cluster has its own power of two for a size, so a count of rows shows its clusters."""
    random = np.random.default_rng(seed)
    shop = random.permutation(np.repeat(np.arange(8), 2 ** np.arange(8)))
    frame = pd.DataFrame({"shop": shop, "t": random.normal(size=255), "x": random.normal(size=255)})
    frame["y"] = np.sin(shop) + frame.x + random.normal(size=255)
    model = fit_frame(
        frame, target="y", cluster="shop", test_size=0.25, cv=6, seed=seed, block=block
    )
    held_out = model.report["metrics"]["test"]["rows"] >> shop & 1 == 1
    train, test = frame[~held_out], frame[held_out]
    assert (test.shop.nunique(), model.report["features"]) == (2, ["t", "x"])
    assert model.report["metrics"]["test"]["mse"] == pytest.approx(
        mean_squared_error(test.y, forecast(train, test))
    )
    if train.groupby("shop").size().nsmallest(5).sum() > 3:
        errors = [
            forecast(train[train.shop != name], rows) - rows.y
            for name, rows in train.groupby("shop")
        ]
        assert model.report["metrics"]["cv"]["mse"] == pytest.approx(
            np.mean(np.concatenate(errors) ** 2)
        )


def test_shuffled_dates_are_explained_and_automatic_choices_go_forward():
    frame, options = series(), {"target": "y", "features": ["day", "x"]}
    assert codes(fit_frame(frame, **options)) == []
    (warning,) = fit_frame(frame, test_size=0.2, **options).report["warnings"]
    assert (warning["code"], "order_by=day" in warning["message"]) == ("shuffled_dates", True)
    chosen, forward = (
        fit_frame(frame, alpha="auto", **options, **more) for more in ({}, {"order_by": "day"})
    )
    assert chosen.report["training"]["candidates"] == forward.report["training"]["candidates"]
    assert (codes(chosen), codes(forward)) == (["shuffled_dates"], [])


@pytest.mark.parametrize(
    ("options", "test_rows"),
    [
        ({"order_by": "day", "cv": 3}, None),
        ({"cluster": "t", "cv": 3}, None),
        ({"alpha": "auto"}, 20),
    ],
)
def test_an_append_says_which_scores_it_cannot_give(server, options, test_rows):
    frame = series()
    model = server.fit(frame[:60].to_csv(), formula="y ~ day + x", test_size=0.2, **options)
    for rows in (frame[60:80], frame[80:]):
        model = server.http.post(f"/models/{model['model_id']}/rows", content=rows.to_csv()).json()
    metrics = model["metrics"]
    assert (metrics["cv"], metrics["test"] and metrics["test"]["rows"]) == (None, test_rows)
    assert metrics["train"]["rows"] == 100 - (test_rows or 0)
    assert codes(model).count("needs_old_rows") >= 2
    assert "undefined_metric" not in codes(model)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"order_by": "t", "cluster": "t", "test_size": 0.2}, "cannot both"),
        ({"order_by": "kind"}, "needs dates or numbers"),
        ({"order_by": "when"}, "no column 'when'"),
        ({"cluster": "kind", "cv": 3}, "more clusters"),
        ({"cluster": "one"}, "at least two clusters"),
    ],
)
def test_refusals(server, options, says):
    content = series().assign(kind=["a", "b"] * 50, one=1).to_csv()
    assert says in server.refuse("/fit", content, formula="y ~ x", **options)["detail"]


def test_a_target_of_dates_is_answered_in_dates(server):
    model = server.fit("n,due\n1,2024-02-27\n2,2024-02-29\n3,2024-03-02\n", target="due")
    reply = server.predict(model, X=[4, 1.4, None, 1e9], interval=0.9)
    assert reply["predictions"] == ["2024-03-04", "2024-02-28", None, None]
    assert (reply["lower"][0], reply["upper"][0]) == ("2024-03-04", "2024-03-04")
    path = f"/predict?model_id={model['model_id']}"
    assert (
        server.http.post(path, content="n\n4\n", headers={"Accept": "text/csv"}).text
        == "n,prediction\n4,2024-03-04\n"
    )
    parquet = server.http.post(path, content="n\n4\n", headers={"Accept": "application/parquet"})
    assert pl.read_parquet(io.BytesIO(parquet.content)).schema["prediction"] == pl.Date

    timed = server.fit("n,at\n1,2024-01-01T08:00:00\n2,2024-01-01T08:10:30\n", target="at")
    assert server.predict(timed, "n\n3\n")["predictions"] == ["2024-01-01T08:21:00Z"]
