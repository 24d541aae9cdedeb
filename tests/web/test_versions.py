"""The versions of a name, and the aliases that point to them."""

import pytest
from playwright.sync_api import expect

from tests.web.pages import press


@pytest.fixture
def open_versions(visit, server):
    """Fits versions of a name, each with its number as its slope, and opens the newest."""

    def fit_and_open(name, count):
        for slope in range(1, count + 1):
            model = server.fit(X=[0, 1, 2], y=[0, slope, 2 * slope], name=name)
        return visit(f"{server.url}/#{model['model_id']}")

    return fit_and_open


def expect_alias(page, server, ref, version):
    expect(page.locator("#alias-status")).to_contain_text(f"{ref} is version {version}.")
    assert server.predict(ref, X=[1])["predictions"] == pytest.approx([version])


def test_promote_roll_back_and_undo(open_versions, server):
    page, ref = open_versions("weekly 价格", 3), "weekly 价格@production"
    press(page, "Promote 2")
    expect_alias(page, server, ref, 2)
    expect(page.locator("#versions td:last-child")).to_have_text(
        ["Promote 3", "In use", "Roll back to 1"]
    )
    expect(page.locator("#models li", has_text="weekly 价格@2")).to_contain_text("production")
    press(page, "Promote 3")
    expect_alias(page, server, ref, 3)
    press(page, "Roll back to 1")
    expect_alias(page, server, ref, 1)
    press(page, "Undo: back to version 3")
    expect_alias(page, server, ref, 3)


def test_another_alias_and_one_that_is_refused(open_versions, server):
    page = open_versions("staged", 2)
    page.get_by_label("Promote as").fill("7")
    press(page, "Promote 1")
    expect(page.locator("#alias-field").get_by_role("alert")).to_be_visible()
    page.get_by_label("Promote as").fill("staging")
    press(page, "Promote 1")
    expect_alias(page, server, "staged@staging", 1)
    assert len(server.http.get("/models/staged/aliases").json()["aliases"]) == 1


def test_a_version_in_use_is_deleted_only_once_its_alias_is_removed(open_versions, server):
    page = open_versions("retired", 2)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Promote 1")
    expect_alias(page, server, "retired@production", 1)
    press(page, "Delete retired@1")
    expect(page.locator("#stored").get_by_role("alert")).to_contain_text("Promote another version")
    press(page, "Remove alias")
    expect(page.locator("#versions .badge")).to_have_count(0)
    press(page, "Delete retired@1")
    expect(page.locator("#versions tbody th")).to_have_text(["Version 2"])


def test_older_versions_and_coefficients_side_by_side(open_versions):
    page = open_versions("long-lived", 7)
    page.get_by_text("Coefficients beside those of version 6").click()
    slopes = page.locator("#compared tbody tr", has_text="x0").locator("td")
    expect(slopes).to_have_text(["6", "7"])
    press(page, "Show older versions")
    expect(page.locator("#versions tbody th")).to_have_count(7)
    press(page, "Promote 1")
    expect(slopes).to_have_text(["1", "7"])
    expect(page.locator("#versions tbody th")).to_have_count(7)


def test_a_model_without_a_name_has_no_versions(visit, server):
    model = server.fit(X=[0, 1], y=[1, 3])
    page = visit(f"{server.url}/#{model['model_id']}")
    expect(page.locator("#equation")).to_be_visible()
    expect(page.locator("#versions-card")).to_be_hidden()
