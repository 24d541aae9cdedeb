"""The page, in Chromium."""

import io
import json
import os
import re
import subprocess

import httpx
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.servers import program
from tests.web.pages import choose, error_beside, press, ready, send

TAG = "<img src=x onerror=alert(1)>"
# 价格 = 10 + 2 * TAG + 3 * it's, and 5 more in the east.
TABLE = f"{TAG},it's,城区,价格\n" + "".join(
    f"{a},{b},{'东' if a % 2 else '西'},{10 + 2 * a + 3 * b + 5 * (a % 2)}\n"
    for a, b in zip([3, 1, 4, 1, 5, 9, 2, 6], [2, 7, 1, 8, 2, 8, 1, 4], strict=True)
)


def wait_for_plots(page):
    expect(page.locator("#plots img")).to_have_count(4)
    page.locator("#plots img").evaluate_all("all => Promise.all(all.map(image => image.decode()))")


def test_from_a_file_to_a_prediction_with_a_key_under_a_prefix(visit, guarded, key, tmp_path):
    page = ready(visit(f"{guarded.url}/team/fitline/"))
    expect(error_beside(page, "API key")).to_have_text("This server needs an API key.")
    page.get_by_label("API key").fill("wrong")
    press(page, "Use key")
    expect(error_beside(page, "API key")).to_contain_text("does not accept")
    page.get_by_label("API key").fill(key)
    press(page, "Use key")

    choose(page, TABLE, name="odd")
    expect(page.get_by_label("target", exact=True)).to_have_value("价格")
    with page.expect_response("**/fit.svg*") as plot:
        press(page, "Fit")
    expect(page.locator("#equation")).to_have_text(f"价格 = 15 + 2*{TAG} + 3*it's - 5*[城区=西]")
    expect(page.locator("#coefficients tbody th")).to_have_text(
        ["(intercept)", TAG, "it's", "城区=西"]
    )
    wait_for_plots(page)
    assert "价格" in guarded.http.get(plot.value.url).text
    assert page.locator("img[src=x]").count() == 0

    form = page.locator("#predict-form")
    form.get_by_label(TAG).fill("4")
    form.get_by_label("it's").fill("5")
    form.get_by_label("城区").select_option("西")
    press(page, "Predict")
    expect(page.locator("#prediction strong")).to_have_text("价格 = 33")

    def run(line):
        assert key not in line
        env = os.environ | {"FITLINE_API_KEY": key, "no_proxy": "127.0.0.1"}
        done = subprocess.run(["sh", "-c", line], cwd=tmp_path, env=env, capture_output=True)
        return json.loads(done.stdout)

    program("curl")
    (tmp_path / "my table.csv").write_text(TABLE, "utf-8")
    again = run(page.locator("#fit-curl code").text_content())
    assert (again["name"], again["version"]) == ("odd", 2)
    assert again["coefficients"] == pytest.approx([2, 3, -5])
    assert run(form.locator("code").text_content())["predictions"] == pytest.approx([33])

    with page.expect_download() as download:
        press(page, "JSON")
    assert guarded.http.post("/models", content=download.value.path().read_bytes()).is_success
    page.reload()
    expect(page.locator("#model-title")).to_have_text("odd@1")


@pytest.mark.parametrize(
    ("example", "term"),
    [
        ("Rents", "district=hills"),
        ("Braking", "speed^2"),
        ("Visits", "day^2"),
        ("Juice", "[brand=premium]*log(price)"),
    ],
)
def test_an_example_fits_and_predicts_at_a_click(page, example, term):
    press(page, example)
    expect(page.locator("#equation")).to_contain_text(term)
    expect(page.locator("#training")).to_contain_text("Converged")
    press(page, "Predict")
    expect(page.locator("#prediction")).to_contain_text("95% interval")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_form_has_every_option_of_the_api(page, server):
    parameters = server.http.get("/openapi.json").json()["paths"]["/fit"]["post"]["parameters"]
    options = {f"option-{each['name']}" for each in parameters if each["in"] == "query"}
    found = page.locator("#options [id]:not(.hint)").evaluate_all("all => all.map(one => one.id)")
    assert set(found) == options - {"option-exclude"}  # The features' ticks stand for it.


def test_a_field_shows_its_default(page):
    expect(page.get_by_label("degree", exact=True)).to_have_attribute("placeholder", "1")


def test_a_list_of_values_is_typed_one_on_each_line(page, server):
    document = server.http.get("/openapi.json").json()
    values = {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]}
    option = {"name": "codes", "in": "query", "description": "Some codes.", "schema": values}
    document["paths"]["/fit"]["post"]["parameters"].append(option)
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    page.reload()
    choose(ready(page), TABLE, codes="-99,9\nnot asked\n")
    with page.expect_request("**/fit?*codes*") as request:
        press(page, "Fit")
    assert httpx.URL(request.value.url).params.get_list("codes") == ["-99,9", "not asked"]


def test_a_dropped_file_with_chosen_columns(page, server):
    dropped = page.evaluate_handle(
        """text => {
            const data = new DataTransfer();
            data.items.add(new File([text], "dropped.csv"));
            return data;
        }""",
        TABLE,
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.get_by_label("target", exact=True).select_option("it's")
    page.get_by_role("group", name="features").get_by_label(TAG).uncheck()
    with page.expect_response("**/fit?*") as reply:
        press(page, "Fit")
    model = server.http.get(reply.value.headers["location"]).json()
    assert (model["target"], model["features"]) == ("it's", ["城区", "价格"])
    press(page.locator("#fit-curl"), "Copy")
    expect(page.locator("#fit-curl button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").endswith("--data-binary @dropped.csv")


@pytest.mark.parametrize("form", ["utf-8", "utf-16", "parquet", "json"])
def test_the_columns_of_a_large_file(page, form):
    table = pl.select(面积=pl.int_range(70_000).hash() / 7).with_columns(价格=pl.col("面积") / 3)
    if form == "parquet":
        table.write_parquet(file := io.BytesIO())
        content = file.getvalue()
    else:
        content = table.write_json().encode() if form == "json" else table.write_csv().encode(form)
    assert len(content) > 2**20
    choose(page, content)
    expect(page.locator("#option-target option")).to_have_text(["(not set)", "面积", "价格"])


def test_an_upload_shows_progress_and_can_be_cancelled(page):
    choose(page, "a,b\n" + "1,2\n3,5\n" * 100_000)
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 20_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    press(page, "Fit")
    expect(page.locator("#fit-upload").get_by_role("status")).to_have_text(
        re.compile(r"Uploading: [1-9]\d?%")
    )
    press(page, "Cancel")
    expect(page.locator("#fit-upload")).to_be_hidden()
    expect(page.locator("#model")).to_be_hidden()


@pytest.mark.parametrize(
    ("option", "value", "text"),
    [("degree", "many", "'many'"), ("learning_rate", "50", "diverges"), ("name", "a/b", "letters")],
)
def test_an_error_appears_beside_its_option(page, option, value, text):
    choose(page, TABLE, **{option: value})
    press(page, "Fit")
    expect(error_beside(page, option)).to_contain_text(text)
    expect(page.get_by_label(option, exact=True)).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Delete")
    page.keyboard.press("Enter")
    expect(page.locator("#equation")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_errors_about_the_file_and_its_columns(page):
    send(page, b"")
    expect(page.locator("#file-field").get_by_role("alert")).to_be_visible()
    choose(page, TABLE + "1,1,北,20\n")
    page.get_by_label("target", exact=True).select_option("城区")
    press(page, "Fit")
    expect(error_beside(page, "target")).to_contain_text("城区")


def test_warnings_of_a_fit_and_of_a_prediction(page):
    choose(page, "a,y\n1,2\n2,\n4,5\n7,8\n5,7\n")
    press(page, "Fit")
    expect(page.locator("#warnings")).to_contain_text("'y'")
    value = page.locator("#predict-form").get_by_label("a", exact=True)
    for typed, text in (("1000", "outside the training range"), ("abc", "cannot be read")):
        value.fill(typed)
        value.press("Enter")
        expect(page.locator("#inputs").get_by_role("alert")).to_contain_text(text)


def test_browse_and_delete_stored_models(visit, server):
    for slope in range(1, 13):
        server.fit(X=[0, 1], y=[1, 1 + slope], name="browsed", keep_sample=False)
    page = visit(f"{server.url}/")
    press(page, "Show more")
    page.get_by_role("link", name="browsed@2 ").click()
    expect(page.locator("#equation")).to_have_text("y = 1 + 2*x0")
    expect(page.locator("#plots img")).to_have_count(1)
    expect(page.locator("#plots")).to_contain_text("keep_sample")
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Delete browsed@3")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete browsed@2")
    expect(page.locator("#model")).to_be_hidden()
    statuses = [server.http.get(f"/models/browsed@{version}").status_code for version in (2, 3)]
    assert statuses == [404, 200]


def test_each_stored_r2_says_what_it_was_scored_on(visit, server):
    rows = {"X": list(range(20)), "y": [at + at % 3 for at in range(20)], "name": "scored"}
    for options in ({}, {"cv": 4}, {"test_size": 0.25}):
        server.fit(**rows, **options)
    page = visit(f"{server.url}/")
    expect(page.locator("#models a", has_text="scored@")).to_contain_text(
        ["(held out)", "(cross-validated)", "(training)"]
    )


def test_a_stored_model_opens_once_the_server_is_back(visit, server):
    server.fit(X=[0, 1], y=[1, 3], name="patient")
    page = visit(f"{server.url}/")
    link = page.get_by_role("link", name="patient@1 ")
    page.route("**/models/m_*", lambda route: route.abort(), times=1)
    link.click()
    expect(page.get_by_role("alert")).to_contain_text("Check that the server is running")
    link.click()
    expect(page.locator("#equation")).to_have_text("y = 1 + 2*x0")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("width", [340, 900, 1300])
def test_a_long_table_hides_no_row_and_no_digit_without_a_sign(visit, server, width):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 45))
    y = x @ np.linspace(-2e6, 1, 45) + 1e5 * random.normal(size=200)
    names = [f"a rather long name for column {at}" for at in range(45)]
    model = server.fit(X=x.tolist(), y=y.tolist(), feature_names=names)
    page = visit(f"{server.url}/#{model['model_id']}", viewport={"width": width, "height": 700})
    press(page.locator("#coefficients"), "Show all 46 terms")
    expect(page.locator("#coefficients tbody th")).to_have_text(["(intercept)", *names])
    press(page.locator("#equation"), "Show all 46 terms")
    expect(page.locator("#equation")).to_have_text(model["equation"])
    cut_short = page.locator("html, #model :is(.card, .table, #equation, #inputs)").evaluate_all(
        """all => all
            .filter(box => box.scrollWidth > box.clientWidth
                || (box.id && box.scrollHeight > box.clientHeight))
            .map(box => box.id || box.tagName)"""
    )
    assert cut_short == []


def test_the_keyboard_alone_reaches_a_prediction(page):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reaches {text}")

    tab_to("Rents")
    expect(page.locator("#model-title")).to_be_focused()
    tab_to("Predict")
    expect(page.locator("#prediction")).to_contain_text("rent = ")


def test_a_dark_phone(visit, server):
    phone = {"viewport": {"width": 340, "height": 700}, "color_scheme": "dark"}
    page = ready(visit(f"{server.url}/", **phone))
    choose(page, TABLE.replace("it's", "long" * 40))
    with page.expect_request("**/cost.svg?theme=dark"):
        press(page, "Fit")
    wait_for_plots(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50
