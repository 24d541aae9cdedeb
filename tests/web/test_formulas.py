"""Formulas, validation and standard errors on the page."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.web.pages import choose, error_beside, fit, option, press, tick

ROW = np.arange(60)
SALES = pd.DataFrame(
    {
        "day": np.datetime64("2024-01-01") + ROW,
        "shop": ROW % 5,
        "brand": np.where(ROW % 2, "own", "rich"),
        "price": 1 + ROW % 7,
        "sales": 1000 / (1 + ROW % 7) ** (1 + ROW % 2),
    }
).to_csv(index=False)


def select(page, **options):
    page.get_by_text("Validation and standard errors").click()
    for name, value in options.items():
        page.get_by_label(name, exact=True).select_option(value)


def test_a_formula_stands_in_for_other_options_and_predicts_from_raw_columns(page):
    choose(page, SALES, degree="2")
    page.get_by_role("group", name="features").get_by_label("shop").uncheck()
    formula = "log(sales) ~ brand*log(price) + month(day)"
    page.get_by_label("formula", exact=True).fill(formula)
    expect(page.get_by_label("target", exact=True)).to_be_disabled()
    assert dict(fit(page)) == {"formula": formula}
    expect(page.locator("#effects")).to_contain_text("brand:log(price)")
    expect(page.locator("#inference-note")).to_contain_text("reference level of brand is 'own'")

    form = page.locator("#predict-form")
    expect(form.locator("#inputs label")).to_have_text(["brand", "price", "day"])
    form.get_by_label("price").fill("5")
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_have_text("sales = 40")

    page.get_by_label("formula", exact=True).fill("")
    sent = fit(page)
    assert (sent["target"], sent["degree"]) == ("sales", "2")
    assert sent.get_list("exclude") == ["shop"]


def test_a_models_formula_can_be_edited(page):
    choose(page, SALES, degree="2")
    tick(page, "day").uncheck()
    tick(page, "shop").uncheck()
    fit(page)
    press(page, "Edit as a formula")
    expect(option(page, "formula")).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.type(" + shop")
    assert dict(fit(page)) == {"formula": "sales ~ brand + poly(price, 2) + shop"}


def test_a_formula_pasted_in_lines_is_fitted_by_enter(page):
    choose(page, SALES, formula="sales ~ price +\nshop")
    page.keyboard.press("Enter")
    expect(page.locator("#coefficients tbody th")).to_have_text(["(intercept)", "price", "shop"])


def test_effects_come_most_important_first(page):
    # Each feature is -1 or 1 in half the rows, so its importance is the size of its slope.
    rows = [(a, b, c, a - 8 * b + 4 * c) for a, b, c in product((-1, 1), repeat=3)]
    choose(page, pd.DataFrame(rows, columns=list("abcy")).to_csv(index=False))
    fit(page)
    expect(page.locator("#effects tbody th")).to_have_text(["b", "c", "a"])
    expect(page.locator("#effects .with-bar")).to_have_text(["8", "4", "1"])
    widths = [bar.bounding_box()["width"] for bar in page.locator("#effects .bar").all()]
    assert widths == pytest.approx([widths[0], widths[0] / 2, widths[0] / 8], abs=1)


@pytest.mark.parametrize(
    ("formula", "selected", "text"),
    [
        ("  sales ~ I(brand == '🍊') + prise + day", "prise", "Did you mean 'price'?"),
        ("sales ~ log(price", "", "at its end"),
    ],
)
def test_a_mistake_in_a_formula_is_selected(page, formula, selected, text):
    choose(page, SALES, formula=formula)
    press(page, "Fit")
    expect(error_beside(page, "formula")).to_contain_text(text)
    box = page.get_by_label("formula", exact=True)
    expect(box).to_be_focused()
    assert box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)") == selected


def test_a_value_outside_a_domain_is_blamed_on_the_formula(page):
    choose(page, SALES, formula="sales ~ log(shop)")
    press(page, "Fit")
    expect(error_beside(page, "formula")).to_contain_text("log(shop)")


def test_a_cluster_is_not_sent_as_a_feature(page):
    choose(page, SALES)
    select(page, cluster="shop")
    assert dict(fit(page)) == {"target": "sales", "cluster": "shop"}
    expect(page.locator("#inference-note")).to_contain_text("clustered by shop, in 5 clusters")
    expect(tick(page, "shop")).not_to_be_checked()
    tick(page, "day").uncheck()
    assert fit(page).get_list("exclude") == ["day"]
    tick(page, "shop").check()
    assert fit(page).get_list("features") == ["shop", "brand", "price"]


def test_a_forward_holdout_with_robust_errors(page):
    choose(page, SALES, test_size="0.2")
    select(page, order_by="day", std_errors="robust", refit="false")
    fit(page)
    expect(page.locator("#metrics-note")).to_have_text("The holdout is the latest rows by day.")
    expect(page.locator("#inference-note")).to_contain_text("robust (HC3)")


def test_times_of_day_go_in_and_dates_come_out(page):
    rows = "".join(f"2024-03-0{day} 06:00,2024-04-0{day}\n" for day in (1, 2, 3, 5))
    choose(page, f"sent,due\n{rows}")
    fit(page)
    page.locator("#predict-form").get_by_label("sent").fill("2024-03-04T06:00")
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_have_text("due = 2024-04-04")


def test_a_timestamp_takes_a_time_even_if_its_range_ends_at_midnights(page):
    hours = {"01 00:00": 0, "01 06:00": 6, "02 12:00": 36, "03 00:00": 48}
    choose(page, "at,y\n" + "".join(f"2024-03-{at},{y}\n" for at, y in hours.items()))
    fit(page)
    page.locator("#predict-form").get_by_label("at", exact=True).fill("2024-03-02T07:30")
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_have_text("y = 31.5")


def test_a_large_category_is_typed_and_not_listed(page):
    rows = "".join(f"{at % 1500},{at % 7},{at % 1500 + 2 * (at % 7)}\n" for at in range(3000))
    choose(page, f"shop,x,y\n{rows}", formula="y ~ C(shop) + x")
    fit(page)
    expect(page.locator("#coefficients tbody th")).to_have_text(["(intercept)", "x"])
    page.locator("#predict-form").get_by_label("shop").fill("1234")
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_have_text("y = 1,240")
