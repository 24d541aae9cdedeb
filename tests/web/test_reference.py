"""/docs, and the files behind both pages."""

import pytest
from playwright.sync_api import expect


def test_the_reference_runs_its_own_example_with_a_key_under_a_prefix(visit, guarded, key):
    page = visit(f"{guarded.url}/team/fitline/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).click()
    page.locator("[data-path='/fit']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("y = 2 + 3*x0")


@pytest.mark.parametrize("path", ["/", "/docs", "/static/index.html"])
def test_pages_may_run_only_their_own_scripts(server, path):
    policy = server.http.get(path).headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'"} <= set(policy.split("; "))


def test_an_unchanged_file_is_not_sent_again(server):
    tag = server.http.get("/static/page.js").headers["etag"]
    assert server.http.get("/static/page.js", headers={"If-None-Match": tag}).status_code == 304


@pytest.mark.parametrize("name", ["absent.js", "..%2Fsettings.py", "%2E%2E", "a%00b", "a" * 300])
def test_nothing_else_is_served(server, name):
    response = server.http.get(f"/static/{name}")
    assert (response.status_code, response.json()["code"]) == (404, "not_found")
