import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from PIL import Image
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from fitline.outputs.plots import classes, cost, fonts, render, rows
from fitline.outputs.plots.canvas import drawing
from fitline.outputs.plots.points import Points
from tests.fitting import fit, fit_frame, predict, problem
from tests.servers import ROOT, Server, need

PLOTS = ("cost", "predicted", "fit", "residuals")
HOUSES = (ROOT / "examples/houses.csv").read_bytes()


def get(server, model, file, **query):
    return server.http.get(f"/models/{model['model_id']}/plots/{file}", params=query)


def texts(response):
    assert response.status_code == 200, response.text
    return [node.text for node in ElementTree.fromstring(response.content).findall(".//{*}text")]


def drawn(draw, *arguments):
    """The x and y of each line and set of points, by label; and the axes."""
    with drawing("svg", "light") as canvas:
        draw(canvas, *arguments)
    return {line.get_label(): line.get_xydata().T for line in canvas.axes.lines}, canvas.axes


def cost_curve(initial, history):
    training = {"initial_cost": initial, "converged": True}
    lines, axes = drawn(cost.draw, {"training": training, "cost_history": np.array(history, float)})
    (curve,) = lines.values()
    return curve, axes


@pytest.fixture(scope="module")
def houses(server):
    return server.fit(HOUSES, target="price", test_size=0.2)


@pytest.mark.parametrize("plot", PLOTS)
def test_each_plot_comes_in_both_formats(server, houses, plot):
    png, svg = (get(server, houses, f"{plot}.{kind}") for kind in ("png", "svg"))
    assert png.headers["content-type"] == "image/png"
    assert len(Image.open(io.BytesIO(png.content)).getcolors(10**6)) > 100
    assert svg.headers["content-type"] == "image/svg+xml"
    assert any(("cost" if plot == "cost" else "price") in text for text in texts(svg))


def test_the_dark_theme_is_dark(server, houses):
    def corner(theme):
        image = Image.open(io.BytesIO(get(server, houses, "cost.png", theme=theme).content))
        return image.convert("L").getpixel((0, 0))

    assert corner("dark") < 50 < 250 < corner("light")


def test_predicted_shows_the_held_out_rows_if_there_are_any():
    x, y = problem(1, rows=50)
    terms = np.c_[np.ones(50), x]
    expected = terms @ np.linalg.lstsq(terms[:40], y[:40])[0]
    model = fit(x, y, test_size=0.2, shuffle=False)
    lines, _ = drawn(rows.draw_predicted, model)
    assert set(lines) == {"held out", "perfect"}
    np.testing.assert_allclose(lines["held out"], [y[40:], expected[40:]])
    np.testing.assert_array_equal(*lines["perfect"])
    lines, _ = drawn(rows.draw_predicted, fit(x[:40], y[:40]))
    np.testing.assert_allclose(lines["training"], [y[:40], expected[:40]])
    lines, _ = drawn(rows.draw_residuals, model)
    np.testing.assert_allclose(lines["training"], [expected[:40], (y - expected)[:40]])


def test_fit_of_one_feature_shows_the_rows_as_they_are():
    x = np.linspace(-2, 3, 30)
    y = x**2 + np.sin(9 * x)
    lines, _ = drawn(rows.draw_fit, fit(x, y, degree=2), None)
    np.testing.assert_allclose(lines["training"], [x, y])
    grid, curve = lines["model"]
    assert (grid[0], grid[-1]) == (-2, 3)
    np.testing.assert_allclose(curve, np.polyval(np.polyfit(x, y, 2), grid))


@pytest.mark.parametrize(("feature", "at"), [(None, 1), ("x0", 0)])
def test_fit_holds_the_other_features_at_their_medians(feature, at):
    # x0 has the larger coefficient, but x1 moves the prediction more.
    random = np.random.default_rng(3)
    x = random.exponential(size=(41, 2)) * [0.01, 100]
    y = x @ [50, 0.5] + random.normal(size=41)
    intercept, *slopes = np.linalg.lstsq(np.c_[np.ones(41), x], y)[0]
    other, median = slopes[1 - at], np.median(x[:, 1 - at])
    lines, _ = drawn(rows.draw_fit, fit(x, y), feature)
    np.testing.assert_allclose(lines["training"], [x[:, at], y - other * (x[:, 1 - at] - median)])
    grid, curve = lines["model"]
    np.testing.assert_allclose(curve, intercept + slopes[at] * grid + other * median)


def test_fit_says_that_it_adjusts_and_names_the_levels(server, houses):
    assert {"size", "price, adjusted"} <= set(texts(get(server, houses, "fit.svg")))
    levels = texts(get(server, houses, "fit.svg", feature="Zone"))
    assert {"zone", "centre", "north", "south"} <= set(levels)


def test_fit_shows_the_commonest_of_many_levels(server):
    kinds = [f"k{at % 30:02}" for at in range(90)] + ["k29"] * 10
    model = server.fit(data={"kind": kinds, "y": [at % 7 for at in range(100)]}, target="y")
    assert {"kind (top 15 of 30)", "k29", "55 of 100 rows"} <= set(
        texts(get(server, model, "fit.svg"))
    )


def test_dates_and_times_are_shown_as_such(server):
    data = {
        "day": [str(date(2020, 6, 1) + timedelta(40 * at)) for at in range(40)],
        "hour": [f"{at * 7 % 24}:30" for at in range(40)],
        "y": [at % 3 + at for at in range(40)],
    }
    model = server.fit(data=data, target="y")
    assert {"2021", "2024"} <= set(texts(get(server, model, "fit.svg", feature="day")))
    assert {"6:00", "18:00"} <= set(texts(get(server, model, "fit.svg", feature="hour")))


def test_cost_starts_from_the_initial_cost():
    curve, _ = cost_curve(9.0, [4, 3, 2.5])
    assert curve.tolist() == [[0, 1, 2, 3], [9, 4, 3, 2.5]]


def test_cost_shows_a_tiny_tail_and_zero_apart():
    (_, heights), axes = cost_curve(100.0, [1e-31, 0])
    labels = {tick.get_text(): tick.get_position()[1] for tick in axes.get_yticklabels()}
    assert heights.tolist() == [2, -31, labels["0"]]
    assert labels["0"] < -31
    assert labels["10⁻³⁰"] == -30


def test_a_long_history_is_thinned_but_keeps_its_ends_and_swings():
    history = 1 + np.exp(-np.arange(1_000_000) / 100)
    history[654_320] = 1.5
    (steps, heights), axes = cost_curve(3.0, history)
    assert len(steps) < 2000
    assert {(0, 3), (654_321, 1.5), (1_000_000, 1)} <= set(zip(steps, heights, strict=True))
    assert axes.get_xscale() == "symlog"


GAPS = {
    "a": [1, 2, None, 4, 5, 7, 8, 9],
    "b": ["p", "q", "p", None, "q", "p", "q", "unseen"],
    "y": [1, 3, 2, 5, 4, 8, 7, 9],
}
ODD = {
    "one row": {"X": [1], "y": [2]},
    "zero target": {"X": [1, 2, 3], "y": [0, 0, 0]},
    "constant feature": {"X": [5, 5, 5], "y": [1, 2, 4]},
    "huge": {"X": [1e149, 2e149, 4e149], "y": [1e149, 3e149, 4e149]},
    "tiny": {"X": [1e-200, 2e-200, 4e-200], "y": [1e-200, 3e-200, 4e-200]},
    "one date": {
        "data": {"a": ["2020-01-01"] * 2, "b": [1, 2], "y": [1, 2]},
        "target": "y",
        "features": ["a", "b"],
    },
    "gaps": {"data": GAPS, "target": "y", "missing": "mean", "test_size": 0.25, "shuffle": False},
    "last date": {"data": {"a": ["2020-01-01", "9999-12-31"], "y": [1, 2]}, "target": "y"},
    "date target": {"data": {"a": [1, 2], "y": ["2020-01-01", "2020-03-01"]}, "target": "y"},
}


@pytest.mark.parametrize("case", ODD)
def test_odd_models_have_every_plot(server, case):
    model = server.fit(**ODD[case])
    for plot in PLOTS:
        assert texts(get(server, model, f"{plot}.svg"))
    for feature in model["features"]:
        assert any(
            feature in text for text in texts(get(server, model, "fit.svg", feature=feature))
        )


@pytest.mark.parametrize("name", [r"$\frac{a$ or $b$", "</text><script>", "价格", "a & b"])
def test_names_stay_text(server, name):
    model = server.fit(data={name: [1, 2, 3], "y": [2, 3, 5]}, target="y")
    assert name in texts(get(server, model, "fit.svg"))
    assert get(server, model, "fit.png").status_code == 200


def test_a_name_is_cut_to_fit_and_loses_control_characters():
    with drawing("svg", "light") as canvas:
        assert canvas.drawable("a\x00b\nc", "") == "a b c"
        assert canvas.drawable("价" * 500 + "格", "", width=10) == "价价价…格"


def picture_of(name):
    with drawing("png", "light") as canvas:
        canvas.caption("", "", canvas.drawable(name, "stand-in"), "")
        return canvas.save()


def test_png_draws_chinese_with_an_installed_font():
    need(fonts.family_with("价"), "a font with Chinese characters")
    assert picture_of("价格") != picture_of("面积")  # Boxes, or stand-ins, would be alike.


def test_png_has_a_stand_in_for_a_name_that_no_font_can_draw(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    fonts.family_with.cache_clear()
    try:
        with drawing("png", "light") as canvas:
            assert canvas.drawable("价格", "target") == "target"
            assert canvas.drawable("größe", "target") == "größe"
        assert picture_of("价格") != picture_of("stand-in")  # It has a note that says why.
    finally:
        fonts.family_with.cache_clear()


def test_without_a_sample_only_cost_is_drawn(server, houses):
    exported = server.http.get(f"/models/{houses['model_id']}/export.json").content
    imported = server.http.post("/models", content=exported).json()
    for model in (imported, server.fit(HOUSES, target="price", keep_sample=False)):
        assert get(server, model, "cost.png").status_code == 200
        for plot in PLOTS[1:]:
            refusal = get(server, model, f"{plot}.png").json()
            assert (refusal["status"], refusal["code"]) == (422, "no_sample")
            assert "keep_sample=true" in refusal["detail"]


@pytest.mark.parametrize(
    ("file", "query", "hint"),
    [
        ("fit.png", {"feature": "siez"}, "Did you mean 'size'?"),
        ("fit.png", {"colour": "red"}, "no option 'colour'"),
        ("loss.png", {}, "'cost'"),
        ("cost.gif", {}, "'png' or 'svg'"),
    ],
)
def test_a_wrong_request_is_told_the_choices(server, houses, file, query, hint):
    response = get(server, houses, file, **query)
    assert response.status_code == 422
    assert hint in response.json()["detail"]


def test_plots_drawn_at_once_equal_those_drawn_in_turn():
    model = fit(*problem(2))
    calls = [(model, plot, "svg", None, theme) for plot in PLOTS for theme in ("light", "dark")]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda call: render(*call), calls))
    assert together == [render(*call) for call in calls]


def test_plots_need_no_writable_home(tmp_path):
    home = tmp_path / "home"
    home.touch()  # Not even root can make a folder in a file.
    folders = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")
    with Server(env=dict.fromkeys(folders, str(home)) | {"MPLCONFIGDIR": ""}) as server:
        assert get(server, server.fit(X=[1, 2], y=[3, 5]), "fit.png").status_code == 200


@pytest.fixture(scope="module")
def visits():
    random = np.random.default_rng(4)
    x, hours = random.uniform(1, 5, (2, 120))
    kind, noise = np.tile(["_a", "b", "b"], 40), random.normal(size=120)
    day = pd.to_datetime(np.tile(["2023-01-15", "2023-07-15"], 60))
    y = hours * np.exp(x * np.where(kind == "b", 0.9, -0.3) + noise / 3)
    shop = np.arange(120) % 8
    return pd.DataFrame({"x": x, "hours": hours, "kind": kind, "day": day, "shop": shop, "y": y})


def test_each_level_of_a_crossed_category_has_its_own_curve(visits):
    _, axes = drawn(rows.draw_fit, fit_frame(visits, formula="y ~ kind*x"), "x")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_a", "b"]
    pairs = zip(visits.groupby("kind"), axes.lines[::2], axes.lines[1::2], strict=True)
    for (_, own), dots, curve in pairs:
        np.testing.assert_allclose(dots.get_xydata(), own[["x", "y"]], atol=1e-9)
        grid, fitted = curve.get_xydata().T
        np.testing.assert_allclose(fitted, np.polyval(np.polyfit(own.x, own.y, 1), grid))


def test_a_log_target_keeps_its_residuals_on_the_log_scale(visits):
    model = fit_frame(visits, formula="log(y) ~ x + offset(log(hours))")
    rate = np.log(visits.y / visits.hours)
    line = np.polyval(np.polyfit(visits.x, rate, 1), visits.x)
    lines, _ = drawn(rows.draw_residuals, model)
    np.testing.assert_allclose(lines["training"], [line + np.log(visits.hours), rate - line])
    lines, _ = drawn(rows.draw_fit, model, "x")
    typical_hours = np.sort(visits.hours)[59]
    np.testing.assert_allclose(lines["training"], [visits.x, np.exp(rate) * typical_hours])


def test_the_typical_date_is_in_a_month_that_the_model_knows(visits):
    lines, _ = drawn(rows.draw_fit, fit_frame(visits, formula="y ~ x + month(day)"), "x")
    assert np.isfinite(lines["model"]).all()


def test_a_refit_counts_each_row_once(server, visits):
    model = server.fit(visits.to_csv().encode(), formula="y ~ x", order_by="x", test_size=0.25)
    assert "120 rows" in texts(get(server, model, "fit.svg"))


@pytest.mark.parametrize(("slope", "label"), [(0.1, "shop (top 15 of 1,500)"), (9, "x")])
def test_a_large_category_is_weighed_against_the_other_features(server, slope, label):
    random = np.random.default_rng(5)
    shop, x = np.arange(4500) % 1500, random.normal(size=4500)
    data = {"shop": shop.tolist(), "x": x.tolist(), "y": (shop % 5 + slope * x).tolist()}
    model = server.fit(data=data, formula="y ~ C(shop) + x")
    assert label in texts(get(server, model, "fit.svg"))


@pytest.mark.parametrize(
    "formula",
    [
        "sqrt(y) ~ kind*C(shop) + I(x > 3)",
        "log1p(y) ~ C(shop)*log(x/hours) - 1",
        "y ~ I(kind == 'b'):x + weekday(day):hours",
        "day ~ x + offset(hours)",
    ],
)
def test_a_formula_can_be_drawn_along_each_of_its_columns(server, visits, formula):
    model = server.fit(visits.to_csv().encode(), formula=formula, test_size=0.2)
    for plot in PLOTS:
        assert texts(get(server, model, f"{plot}.svg"))
    for feature in model["features"]:
        assert feature in texts(get(server, model, "fit.svg", feature=feature))


def test_the_roc_and_calibration_curves_are_scikit_learns():
    x, y = problem(0, rows=400, noise=3)
    y = y > 3
    model = fit(x, y, loss="logistic")
    shares, means = calibration_curve(y, predict(model, x), n_bins=10, strategy="quantile")
    np.testing.assert_allclose(drawn(classes.draw_calibration, model)[0]["model"], [means, shares])
    tied = fit(np.round(x), y, loss="logistic")
    expected = roc_curve(y, predict(tied, np.round(x)), drop_intermediate=False)[:2]
    np.testing.assert_allclose(drawn(classes.draw_roc, tied)[0]["model"], expected)


def test_counts_show_deviance_residuals_and_stay_positive_when_adjusted():
    x, y = problem(0, rows=200)
    y = np.random.default_rng(0).poisson(np.exp(y / 8))
    model = fit(x, y, loss="poisson")
    expected = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit().resid_deviance
    np.testing.assert_allclose(drawn(rows.draw_residuals, model)[0]["training"][1], expected, 1e-6)
    adjusted = drawn(rows.draw_fit, model, None)[0]["training"][1]
    assert (np.sign(adjusted) == np.sign(y)).all()


def test_weekdays_are_held_still_along_years_of_days():
    frame = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=1000)})
    frame["y"] = np.arange(1000) + 500.0 * (frame.day.dt.day_of_week > 4)
    points = Points.of(fit_frame(frame, formula="y ~ day + weekday(day)"))
    days = points.x[:, 0]
    for heights in (points.predict_at({0: days}), points.adjusted(0)):
        assert np.ptp(heights - days) == pytest.approx(0, abs=1e-6)
    short = Points.of(fit_frame(frame[:60], formula="y ~ day + weekday(day)"))
    assert short.predict_at({0: short.x[:, 0]}) == pytest.approx(short.actual)
