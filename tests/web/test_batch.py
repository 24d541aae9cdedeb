"""Predictions for a file."""

import codecs
import csv

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.web.pages import downloaded, press, ready, send

# y = 1 + 2 * x, and 10 more in the 东.
TABLE = "x,zone,y\n1,west,3\n2,东,15\n3,west,7\n5,东,21\n9,west,19\n".encode()


@pytest.fixture
def page(visit, server):
    model = server.fit(TABLE, target="y")
    page = ready(visit(f"{server.url}/#{model['model_id']}"))
    expect(page.locator("#batch-file-note")).to_have_text("It needs x and zone")
    return page


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_rows_come_back_with_predictions_and_their_text_stays_text(page):
    rows = "note,zone,x\n=1+1,东,4\n@home,north,2\n007,west,50\n"
    send(page, rows, "new rows.csv", to="#batch-file")
    expect(page.locator("#batch-warnings li")).to_have_text(
        [
            "No prediction for 1 row with a level that the training rows lack.",
            "The prediction is less sure for 1 row outside the training range.",
        ]
    )
    download = downloaded(page, "Download CSV")
    assert download.suggested_filename == "new rows-predictions.csv"
    assert download.path().read_bytes().startswith(codecs.BOM_UTF8)
    first, unseen, last = rows_of(download.path())
    assert list(first) == ["note", "zone", "x", "prediction", "lower", "upper"]
    assert [first["note"], unseen["note"], last["note"]] == ["'=1+1", "'@home", "007"]
    assert [float(first["prediction"]), float(last["prediction"])] == pytest.approx([19, 101])
    assert unseen["prediction"] == ""


def test_a_file_can_be_given_its_own_reading_options(page):
    send(page, "zone,x\n东,4\n".encode("gb18030"), to="#batch-file")
    form = page.locator("#batch-form")
    expect(form).to_contain_text("No prediction for 1 row")
    form.get_by_text("Reading the file").click()
    form.get_by_label("encoding").fill("gb18030")
    page.keyboard.press("Enter")
    (row,) = rows_of(downloaded(page, "Download CSV").path())
    assert (row["zone"], float(row["prediction"])) == ("东", pytest.approx(19))


def test_no_download_outlasts_its_file_or_its_model(page):
    button = page.get_by_role("button", name="Download CSV")
    send(page, TABLE, to="#batch-file")
    expect(button).to_be_visible()
    send(page, "x,other\n1,2\n", to="#batch-file")
    expect(page.locator("#batch-form").get_by_role("alert")).to_contain_text("'zone'")
    expect(button).to_have_count(0)
    send(page, TABLE, to="#batch-file")
    expect(button).to_be_visible()
    press(page, "Rents")
    expect(page.locator("#batch-file-note")).to_have_text("It needs area, floor and district")
    expect(button).to_have_count(0)


def test_a_file_dropped_on_the_card_is_predicted_and_not_fitted(page):
    dropped = page.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            data.items.add(new File(["x,zone\\n1,west\\n"], "dropped.csv"));
            return data;
        }"""
    )
    page.dispatch_event("#batch-title", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
    expect(page.locator("#file-name")).to_have_text("Drop a file, or choose one")


def test_a_large_file_never_passes_through_the_pages_memory(page, tmp_path):
    count = 500_000
    pl.select(x=pl.int_range(count) % 9 + 1, zone=pl.lit("west")).write_csv(tmp_path / "large.csv")
    page.set_input_files("#batch-file", tmp_path / "large.csv")
    path = downloaded(page, "Download CSV").path()
    heap = page.context.new_cdp_session(page).send("Runtime.getHeapUsage")
    assert heap["usedSize"] < path.stat().st_size / 2
    rows = pl.read_csv(path)
    assert len(rows) == count
    assert (rows["prediction"] - 1 - 2 * rows["x"]).abs().max() < 1e-9
