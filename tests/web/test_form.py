"""The fit form keeps the user's choices, and sends what it shows."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.pages import choose, error_beside, fit, is_a_fit, option, press, ready, send, tick

# The last two columns are a row index and free text, which a fit leaves out by itself.
CARS = "mpg,weight,power,year,id,car\n" + "".join(
    f"{40 - at % 7 - at % 5},{at % 7},{at % 4},{70 + at % 5},{at},car {chr(97 + at) * 2}\n"
    for at in range(26)
)
JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00" + bytes(range(256))


def ticked(page):
    boxes = page.get_by_role("group", name="features").get_by_role("checkbox", checked=True)
    return boxes.evaluate_all("all => all.map(box => box.value)")


def choose_cars(page):
    choose(page, CARS)
    option(page, "target").select_option("mpg")
    tick(page, "power").uncheck()


def expect_terms(page, *terms):
    expect(page.locator("#coefficients tbody th")).to_have_text(["(intercept)", *terms])


def file_error(page):
    return page.locator("#file-field").get_by_role("alert")


def versions(server, name):
    return len(server.http.get("/models", params={"name": name}).json()["models"])


@pytest.mark.parametrize("other", ["", "a,b\n1,2\n"])
def test_choices_outlast_a_wrong_file(page, other):
    choose_cars(page)
    with page.expect_response("**/fit"):
        send(page, other, "other.csv")
    choose(page, CARS)
    assert dict(fit(page)) == {"target": "mpg", "exclude": "power"}


def test_choices_outlast_a_reading_option_even_a_wrong_one(page):
    choose_cars(page)
    option(page, "encoding").fill("utf-9")
    page.keyboard.press("Tab")
    expect(error_beside(page, "encoding")).to_contain_text("utf-9")
    option(page, "encoding").fill("cp1252")
    assert dict(fit(page)) == {"target": "mpg", "exclude": "power", "encoding": "cp1252"}


def test_choices_follow_columns_that_an_encoding_renames(page):
    choose(page, "价格,面积,楼层\n3,1,5\n5,2,3\n9,4,4\n".encode("gb18030"))
    option(page, "target").select_option(index=1)
    page.get_by_role("group", name="features").get_by_role("checkbox").last.uncheck()
    option(page, "encoding").fill("gb18030")
    assert dict(fit(page)) == {"target": "价格", "exclude": "楼层", "encoding": "gb18030"}


def test_no_other_column_takes_the_place_of_the_chosen_target(page):
    choose_cars(page)
    send(page, "a,b\n1,2\n2,4\n", "other.csv")
    press(page, "Fit")
    expect(error_beside(page, "target")).to_have_text("Choose the column to predict.")


def test_unticking_a_column_takes_away_that_column_alone(page):
    choose_cars(page)
    fit(page)
    expect_terms(page, "weight", "year")
    assert ticked(page) == ["weight", "year"]

    tick(page, "id").check()
    fit(page)
    expect_terms(page, "weight", "year", "id")
    assert ticked(page) == ["weight", "year", "id"]


def test_ticking_a_column_back_forces_no_other_in(page):
    choose_cars(page)
    tick(page, "year").uncheck()
    tick(page, "year").check()
    fit(page)
    expect_terms(page, "weight", "year")


def test_the_car_names_stay_out_of_auto_mpg(page, reference_data):
    choose(page, (reference_data / "real/auto-mpg.data").read_bytes())
    option(page, "target").select_option("x0")
    tick(page, "x5").uncheck()
    fit(page)
    expect_terms(page, "x1", "x2", "x3", "x4", "x6", "x7")
    expect(tick(page, "x8")).not_to_be_checked()


def test_typed_options_stay_and_those_of_an_example_go(page):
    press(page, "Braking")
    expect(page.locator("#equation")).to_be_visible()
    option(page, "alpha").fill("0.5")
    option(page, "name").fill("mine")
    choose(page, "a,y\n1,2\n2,4\n4,7\n")
    assert dict(fit(page)) == {"target": "y", "alpha": "0.5", "name": "mine"}


def test_reading_options_belong_to_their_file(page):
    titled = "x,y\n9,9\na,b\n1,2\n2,4\n4,7\n"
    option(page, "skip_rows").fill("2")
    send(page, titled, "titled.csv")
    assert dict(fit(page)) == {"target": "b", "skip_rows": "2"}
    expect(page.locator("summary", has_text="Reading the file")).to_contain_text("1 set")
    send(page, "c,d\n1,2\n2,4\n4,7\n", "plain.csv")
    assert dict(fit(page)) == {"target": "d"}
    send(page, titled, "titled.csv")
    assert dict(fit(page)) == {"target": "b", "skip_rows": "2"}


def test_a_slow_click_on_fit_straight_after_typing_an_encoding(page, server):
    page.set_viewport_size({"width": 1280, "height": 2400})  # No scrolling makes up for a move.
    choose(page, "a,y\n1,2\n2,4\n4,7\n", name="typed-encoding", encoding="utf-9")
    page.keyboard.press("Tab")
    expect(error_beside(page, "encoding")).to_be_visible()  # The button moves up when this goes.
    option(page, "encoding").fill("cp1252")
    page.get_by_role("button", name="Fit", exact=True).click(delay=200)
    expect(page.locator("#model-title")).to_have_text("typed-encoding@1")
    assert versions(server, "typed-encoding") == 1


def test_a_double_click_makes_one_model_however_quick_the_server(page):
    fits = []
    page.on("request", lambda request: fits.append(is_a_fit(request)))
    page.get_by_role("button", name="Rents").hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#equation")).to_be_visible()
        expect(page.locator("#fit-upload")).to_be_hidden()
    assert fits.count(True) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "The file is empty. Choose a table"),
        (JPEG, "The file is an image. Choose a table"),
        (b"a,b\n", "a header with no rows"),
        (b"PK\x03\x04" + bytes(50), "The file is a zip file but no readable xlsx"),
    ],
    ids=["empty", "JPEG", "header", "zip"],
)
def test_a_file_that_is_no_table_gets_plain_words(page, content, words):
    send(page, content)
    expect(file_error(page)).to_contain_text(words)
    expect(file_error(page)).not_to_contain_text(re.compile("curl|UTF-8|body"))


def test_an_export_is_imported_once(visit, server):
    server.fit(X=[0, 1], y=[1, 5], name="exported")
    page = ready(visit(f"{server.url}/"))
    send(page, server.http.get("/models/exported/export.json").content, "exported@1.json")
    expect(page.locator("#file-note")).to_have_text("Imported as exported@2")
    expect(page.locator("#equation")).to_have_text("y = 1 + 4*x0")
    press(page, "Fit")
    expect(file_error(page)).to_contain_text("a model already")
    assert versions(server, "exported") == 2


def test_a_file_that_is_a_whole_request_is_fitted(page):
    send(page, '{"X": [0, 1, 2], "y": [1, 4, 7]}', "request.json")
    expect(page.locator("#equation")).to_have_text("y = 1 + 3*x0")
