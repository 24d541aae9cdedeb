"""Finding the shape, losses, the plot of effects and explained predictions, on the page."""

import httpx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from tests.web.pages import choose, downloaded, fit, option, press, ready, send, tick

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.uniform(0, 6, 300), "z": RANDOM.normal(size=300)})
ROWS["w"] = RANDOM.normal(size=300)
WAVE = ROWS.assign(y=10 * np.sin(ROWS.x) + ROWS.z + RANDOM.normal(0, 0.1, 300)).to_csv(index=False)
CHURN = ROWS[["z"]].assign(churn=np.where(ROWS.z + ROWS.w > 0, "yes", "no"))


def predict(page, **values):
    for name, value in values.items():
        page.locator("#predict-form").get_by_label(name, exact=True).fill(str(value))
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_be_visible()
    return float(page.locator("#prediction strong").text_content().rpartition(" = ")[2])


def headings(page, table):
    return page.locator(f"#{table} thead th")


def test_finding_the_shape_keeps_the_target_and_the_ticks(page):
    choose(page, WAVE, degree="2")
    tick(page, "w").uncheck()
    expect(page.get_by_label("Straight line")).not_to_be_checked()
    page.get_by_label("Find the shape").check()
    expect(option(page, "degree")).to_be_disabled()
    assert dict(fit(page)) == {"formula": "auto", "target": "y", "exclude": "w"}
    expect(page.locator("#equation")).to_contain_text("s(x)")
    expect(page.locator("#coefficients")).not_to_contain_text("s(x=")
    expect(page.locator("#inference-note")).to_contain_text("heights of the smooth terms")
    expect(headings(page, "effects")).to_have_text(["Effect", "Importance"])
    assert predict(page, x=np.pi / 2, z=0) == pytest.approx(10, abs=0.2)
    expect(page.locator("#prediction")).to_contain_text("95% interval")

    page.get_by_label("Straight line").check()
    assert dict(fit(page)) == {"target": "y", "exclude": "w"}


def test_a_found_formula_is_edited_with_its_way_with_gaps(page):
    choose(page, WAVE, formula="auto")
    expect(page.get_by_label("Find the shape")).to_be_checked()
    fit(page)
    press(page, "Edit as a formula")
    sent = fit(page)
    assert "s(x" in sent["formula"]
    assert sent["missing"] == "indicator"


@pytest.mark.parametrize(("width", "columns"), [(1400, "3"), (390, "1")])
def test_the_plot_of_effects_suits_the_screen_and_can_show_one(visit, server, width, columns):
    page = ready(visit(f"{server.url}/", viewport={"width": width, "height": 800}))
    choose(page, WAVE)
    with page.expect_response("**/effects.svg*") as plot:
        fit(page)
    assert httpx.URL(plot.value.url).params["columns"] == columns
    with page.expect_response("**/effects.svg*feature=z*"):
        page.locator("#effects-feature").select_option("z")
    page.locator("#effects-plot img").evaluate("image => image.decode()")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_prediction_is_explained_the_largest_part_first(page):
    choose(page, "a,b,y\n-1,-1,13\n-1,1,3\n1,-1,17\n1,1,7\n")  # y = 10 + 2a - 5b
    fit(page)
    assert predict(page, a=1, b=1) == 7
    expect(page.locator("#explanation tbody tr")).to_have_text(["b-5", "a+2"])
    expect(page.locator("#explanation")).to_contain_text("baseline of 10, these add up to 7.")
    page.locator("#predict-form").get_by_label("a", exact=True).fill("0")
    expect(page.locator("#explanation")).to_be_hidden()


def test_a_target_of_two_words_has_probabilities_and_their_metrics(page):
    choose(page, CHURN.to_csv(index=False), positive="no", name="churn")
    fit(page)
    stays = CHURN.assign(stays=np.where(CHURN.churn == "no", 1, 0))
    expected = smf.logit("stays ~ z", stays).fit(disp=False)
    auc = roc_auc_score(stays.stays, expected.predict())
    expect(headings(page, "metrics").nth(2)).to_have_text("AUC")
    expect(page.locator("#metrics td").nth(1)).to_have_text(f"{auc:.4g}")
    expect(page.locator("#models li").first).to_contain_text(f"AUC {auc:.3g}")
    expect(page.locator("#versions")).to_contain_text("Log loss")
    expect(page.get_by_alt_text("The ROC curve")).to_be_visible()
    assert predict(page, z=1) == pytest.approx(
        expected.predict(pd.DataFrame({"z": [1]}))[0], rel=1e-4
    )
    expect(page.locator("#prediction")).to_contain_text("P(churn is no)")
    expect(page.locator("#explanation")).to_contain_text("log-odds")


def test_a_loss_is_chosen(page):
    choose(page, "x,y\n0,1\n1,2\n2,4\n3,8\n")
    option(page, "loss").select_option("poisson")
    assert fit(page)["loss"] == "poisson"
    expect(headings(page, "metrics").nth(2)).to_have_text("D²")
    assert predict(page, x=4) == 16


@pytest.mark.parametrize(
    ("table", "options", "header"),
    [
        ("x,y\n1,2\n2,5\n3,5\n4,9\n", {"alpha": "0.1"}, "x,prediction,lower,upper"),
        ("x,y\n1,2\n2,5\n", {}, "x,prediction"),  # No row is left to estimate the noise from.
    ],
)
def test_a_file_has_intervals_if_the_model_can_give_them(page, table, options, header):
    choose(page, table, **options)
    fit(page)
    send(page, "x\n2\n", to="#batch-file")
    assert downloaded(page, "Download CSV").path().read_text("utf-8-sig").split()[0] == header


def test_a_model_without_intervals_still_predicts(page):
    choose(page, "x,y\n1,2\n2,5\n")
    fit(page)
    assert predict(page, x=1.5) == 3.5
    expect(page.locator("#predict-form")).not_to_contain_text("interval")


@pytest.mark.parametrize(
    ("table", "left_out"),
    [
        ("id,note,x,gap,y\n1,aa,1,,2\n2,bb,5,,3\n3,cc,5,,7\n", ["id", "note", "gap"]),
        ("id,y\n1,2\n2,3\n3,7\n", []),  # An only feature is used, whatever its name.
    ],
)
def test_columns_that_a_fit_leaves_out_are_unticked_before_it(page, server, table, left_out):
    assert server.http.post("/fit", content=table).json()["left_out"] == left_out
    choose(page, table)
    boxes = page.get_by_role("group", name="features").get_by_role("checkbox", checked=False)
    assert boxes.evaluate_all("all => all.map(box => box.value)") == left_out
