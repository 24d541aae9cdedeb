"""The page while it loads, and while the server is away or wants a key."""

import pytest
from playwright.sync_api import expect

from tests.web.pages import choose, downloaded, option, press, ready, send

TABLE = "a,y\n1,3\n2,5\n4,9\n7,15\n"  # y = 1 + 2 * a


def reload_without(page, file):
    """Load the page again while a file is held back. Give the function that lets it through."""
    held = []
    page.route(f"**/{file}", lambda route: held.append(route), times=1)
    with page.expect_request(f"**/{file}"):
        page.reload(wait_until="commit")
    expect(page.locator("#more")).to_be_attached()
    return lambda: held[0].continue_()


@pytest.mark.parametrize("late", ["openapi.json", "page.js"])
def test_a_file_chosen_early_is_read(page, late):
    release = reload_without(page, late)
    send(page, TABLE)
    release()
    expect(page.get_by_label("target", exact=True)).to_have_value("y")


def test_buttons_are_disabled_until_their_script_runs(page):
    release = reload_without(page, "page.js")
    expect(page.get_by_role("button", disabled=True)).to_have_text(["API key", "Fit"])
    expect(page.locator("button:enabled:visible")).to_have_count(0)
    release()
    expect(page.get_by_role("button", disabled=True)).to_have_count(0)


def test_fit_pressed_early_fits(page):
    release = reload_without(page, "openapi.json")
    send(page, TABLE)
    press(page, "Fit")
    release()
    expect(page.locator("#equation")).to_have_text("y = 1 + 2*a")


def test_an_example_tried_early_fits(page):
    release = reload_without(page, "openapi.json")
    press(page, "Braking")
    release()
    expect(page.locator("#equation")).to_contain_text("speed^2")


def test_a_linked_model_is_usable_early(visit, server):
    model = server.fit(TABLE.encode(), target="y")
    page = ready(visit(f"{server.url}/#{model['model_id']}"))
    release = reload_without(page, "openapi.json")
    press(page, "Edit as a formula")
    send(page, "a\n10\n", to="#batch-file")
    release()
    expect(option(page, "formula")).to_have_value("y ~ a")
    predicted = downloaded(page, "Download CSV").path().read_text("utf-8-sig")
    assert float(predicted.splitlines()[1].split(",")[1]) == pytest.approx(21)


def test_the_form_works_once_the_server_is_back(page):
    page.route("**/openapi.json", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("alert")).to_have_text(
        "No answer came. Check that the server is running."
    )
    choose(page, TABLE)
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_a_gateways_sign_in_page_is_not_taken_for_a_reply(page, content_type):
    page.route("**/fit", lambda route: route.fulfill(body="Sign in", content_type=content_type))
    send(page, TABLE)
    expect(page.get_by_role("alert")).to_contain_text("Something other than fitline answered")


def test_a_missing_key_is_asked_for_once(visit, guarded):
    page = ready(visit(f"{guarded.url}/team/fitline/#houses"))
    expect(page.locator("#stored")).to_contain_text("Give an API key", use_inner_text=True)
    with page.expect_response("**/fit"):
        send(page, TABLE)
    expect(page.locator("#fit-upload")).to_be_hidden()
    expect(page.get_by_role("alert")).to_have_text("This server needs an API key.")
    expect(page.get_by_label("API key")).to_be_focused()
