"""The plot of effects."""

import gzip
import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PIL import Image

from fitline.errors import Refusal
from fitline.outputs.plots import marks, render
from fitline.outputs.plots.panels import Panels
from tests.fitting import fit, fit_frame
from tests.registry.formats.every_option import OPTIONS
from tests.servers import ROOT, Server

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "a": RANDOM.uniform(1, 7, 400),
        "b": RANDOM.normal(size=400),
        "flag": RANDOM.integers(2, size=400),
        "zone": RANDOM.choice(["north", "south", "west"], 400),
        "kind": RANDOM.choice(list("pqrstuvw"), 400),
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.uniform(0, 1095, 400), "D"),
    }
)
ROWS["y"] = (
    20
    + 3 * np.sin(ROWS.a)
    + 0.1 * ROWS.b
    + ROWS.zone.map({"north": 1, "south": -9, "west": 5})
    + RANDOM.normal(0, 0.2, 400)
)


def words(model, **options):
    svg = ElementTree.fromstring(render(model, "effects", "svg", **options))
    return [node.text for node in svg.findall(".//{*}text")]


def panels(model):
    source = Panels(model, quantile=1)
    return {panel.name: panel for panel in map(source.panel, source.ranked(None))}


def test_lines_and_levels_have_the_heights_and_errors_of_statsmodels():
    found = panels(fit_frame(ROWS, formula="y ~ b + a + zone"))
    expected = smf.ols("y ~ b + a + zone", ROWS).fit()
    assert list(found) == ["zone", "a", "b"]
    from_mean = found["a"].along.values - ROWS.a.mean()
    assert found["a"].heights[0] == pytest.approx(expected.params["a"] * from_mean)
    assert found["a"].half_widths[0] == pytest.approx(expected.bse["a"] * abs(from_mean))

    zone, terms = found["zone"], ["zone[T.south]", "zone[T.west]"]
    assert [zone.along.levels[int(at)] for at in zone.along.values] == ["south", "north", "west"]
    contrasts = np.array([[1, 0], [0, 0], [0, 1]]) - [
        (ROWS.zone == level).mean() for level in ("south", "west")
    ]
    covariance = contrasts @ expected.cov_params().loc[terms, terms].to_numpy() @ contrasts.T
    assert zone.heights[0] == pytest.approx(contrasts @ expected.params[terms].to_numpy())
    assert zone.half_widths[0] == pytest.approx(np.sqrt(np.diag(covariance)))


def test_a_curve_follows_the_planted_one():
    curve = panels(fit_frame(ROWS, target="y", formula="auto", features=["a", "zone"]))["a"]
    planted = 3 * (np.sin(curve.along.values) - np.sin(ROWS.a).mean())
    assert curve.heights[0] == pytest.approx(planted, abs=0.25)


def test_a_map_has_the_product_the_right_way_up():
    rows = ROWS.assign(y=2 * ROWS.a * ROWS.b)
    panel = panels(fit_frame(rows, formula="y ~ a*b"))["a:b"]
    assert (panel.along.column.name, panel.by.column.name) == ("a", "b")
    product = np.outer(panel.by.values - rows.b.mean(), panel.along.values - rows.a.mean())
    assert np.ptp(panel.heights - 2 * product) < 1e-8


def test_a_map_knows_where_there_are_no_rows():
    rows = ROWS.assign(b=ROWS.a + ROWS.b / 10)
    panel = panels(fit_frame(rows, formula="y ~ s(a, b)"))["a:b"]
    distances = marks._distances_to_rows(panel.along, panel.by)
    assert distances[0, 0] < 0.07
    assert distances[0, -1] > 0.5


@pytest.mark.parametrize("keep_sample", [True, False])
@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        ("y ~ s(a):zone", {"north", "a, by zone"}),
        ("y ~ s(a):kind", {"a, by kind (top 5 of 8)"}),
        ("y ~ s(a, flag)", {"a, by flag"}),
        ("y ~ s(a, b)", {"a across, b up"}),
        ("y ~ zone*kind", {"kind, by zone", "west", "w"}),
        ("y ~ s(day) + month(day)", {"2022", "Jan", "month(day)"}),
        ("y ~ s(hour(day), weekday(day))", {"hour(day) across, weekday(day) up", "Sun"}),
        ("log(y) ~ log(a)", {"log(a)", "Heights are in log(y): 0.1 is about 10% more."}),
    ],
)
def test_each_kind_of_effect_is_labelled(formula, shown, keep_sample):
    assert shown <= set(words(fit_frame(ROWS, formula=formula, keep_sample=keep_sample)))


def test_three_variables_are_shown_where_they_matter():
    rows = ROWS.assign(y=ROWS.a * ROWS.b * (ROWS.zone == "west"))
    assert "a across, b up; zone=west" in words(fit_frame(rows, formula="y ~ a*b*zone"))


def test_a_logistic_model_is_in_log_odds():
    shown = words(fit_frame(ROWS, formula="flag ~ a", loss="logistic"))
    assert {"Effects on flag=1", "Heights are in log-odds, against the average."} <= set(shown)


def test_a_missing_value_has_its_height():
    rows = pd.DataFrame({"a": [1, 2, 3, 4, None, None], "y": [1, 2, 3, 4, 10, 10]})
    assert "+5 if missing" in words(fit_frame(rows, target="y", missing="indicator"))


def test_an_outlier_does_not_squeeze_a_curve():
    rows = ROWS.assign(a=[1e6, *ROWS.a[1:]])
    model = fit_frame(rows, formula="y ~ a")
    assert panels(model)["a"].along.values[-1] < 7
    assert "long tail not shown" in words(model)


def test_of_many_effects_a_dozen_are_shown_and_any_can_be_picked():
    x = np.random.default_rng(1).normal(size=(900, 300))
    model = fit(x, x @ 0.7 ** np.arange(300))
    shown = words(model)
    assert [word for word in shown if re.fullmatch(r"x\d+", word)] == [f"x{n}" for n in range(12)]
    assert any("top 12 of 300" in word for word in shown)
    assert {"x250", "x0"} & set(words(model, feature="x250")) == {"x250"}
    with pytest.raises(Refusal, match="no feature 'z'"):
        words(model, feature="z")


def test_a_feature_picks_its_pairs_too_and_a_pair_only_itself():
    model, names = fit_frame(ROWS, formula="y ~ a*zone + b"), {"a", "b", "zone", "a:zone"}
    assert names & set(words(model, feature="a")) == {"a", "a:zone"}
    assert names & set(words(model, feature="a:zone")) == {"a:zone"}


def test_very_many_levels_are_counted_and_their_extremes_named():
    shop = np.arange(200_000) % 100_000
    rows = pd.DataFrame({"shop": shop, "x": np.sin(np.arange(200_000)), "y": shop})
    shown = words(fit_frame(rows, formula="y ~ C(shop) + x"))
    assert "100,000 levels; lowest 0, highest 99999" in shown


@pytest.mark.filterwarnings("ignore:Glyph")  # The viewer of an SVG has its own fonts.
def test_names_stay_text():
    rows = ROWS.rename(columns={"a": "$a$ <b>", "b": "面积" * 200, "y": "$y^$"})
    model = fit_frame(rows, target="$y^$")
    assert {"$a$ <b>", "Effects on $y^$"} <= set(words(model))
    assert max(map(len, words(model))) < 150
    assert render(model, "effects", "png").startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("x", "y"), [([1, 2], [3, 5]), ([1, 2, 3], [4, 4, 4]), ([[1, 7], [2, 7], [4, 7]], [1, 2, 5])]
)
def test_a_model_with_no_noise_or_no_spread_is_drawn(x, y):
    assert "x0" in words(fit(x, y))


def test_the_server_draws_models_of_the_first_release(server):
    export = (ROOT / "tests/registry/formats/1/sales.json").read_bytes()
    model = server.http.post("/models", content=export).raise_for_status().json()
    path = f"/models/{model['model_id']}/plots/effects"
    svg = server.http.get(f"{path}.svg").raise_for_status().text
    assert all(f">{name}<" in svg for name in model["features"])
    wide, narrow = (
        Image.open(io.BytesIO(server.http.get(f"{path}.png?columns={count}").content))
        for count in (3, 1)
    )
    assert wide.width > narrow.width
    assert wide.height < narrow.height


def test_every_model_that_the_first_release_stored_is_drawn(tmp_path):
    packed = (ROOT / "tests/registry/formats/1/every-option.db.gz").read_bytes()
    (tmp_path / "models.db").write_bytes(gzip.decompress(packed))
    with Server(f"sqlite:///{tmp_path / 'models.db'}") as server:
        for name in OPTIONS:
            assert server.http.get(f"/models/{name}/plots/effects.svg").status_code == 200, name


def test_a_slope_beside_a_product_has_the_error_of_the_average_slope():
    found = panels(fit_frame(ROWS, formula="y ~ a*zone"))["a"]
    levels = pd.get_dummies(ROWS.zone, dtype=float)
    centred = ROWS.join(levels - levels.mean())
    expected = smf.ols("y ~ a*(south + west)", centred).fit()
    from_mean = found.along.values - ROWS.a.mean()
    assert found.heights[0] == pytest.approx(expected.params["a"] * from_mean)
    assert found.half_widths[0] == pytest.approx(expected.bse["a"] * abs(from_mean))


def test_numbered_levels_and_flags_keep_their_order():
    rows = ROWS.assign(hour=np.arange(400) % 24, y=ROWS.y - 50 * ROWS.flag)
    found = panels(fit_frame(rows, formula="y ~ C(hour, ref='8') + flag"))
    for name, count in (("hour", 24), ("flag", 2)):
        along = found[name].along
        assert [int(along.levels[int(at)]) for at in along.values] == list(range(count))


def test_a_pair_may_be_named_in_either_order():
    source = Panels(fit_frame(ROWS, formula="y ~ a*zone"), quantile=1)
    assert [source.panel(at).name for at in source.ranked("zone:a")] == ["a:zone"]
