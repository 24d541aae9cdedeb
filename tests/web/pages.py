"""Steps that a user takes on the page."""

import httpx
from playwright.sync_api import expect


def ready(page):
    expect(page.get_by_label("degree", exact=True)).to_be_visible()
    return page


def send(page, content, name="my table.csv", to="#file"):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files(to, {"name": name, "mimeType": "text/csv", "buffer": content})


def choose(page, content, **options):
    send(page, content)
    expect(page.get_by_label("target", exact=True)).to_be_visible()
    for name, value in options.items():
        option(page, name).fill(value)


def option(page, name):
    """The control for an option of a fit, with its group unfolded."""
    page.locator(f"details:not([open]):has(#option-{name}) summary").evaluate_all(
        "all => all.forEach(summary => summary.click())"
    )
    return page.locator("#fit-form").get_by_label(name, exact=True)


def tick(page, column):
    return page.get_by_role("group", name="features").get_by_label(column, exact=True)


def is_a_fit(request):
    """Whether a request fits a model, as opposed to asking for a file's columns."""
    url = httpx.URL(request.url)
    return url.path.endswith("/fit") and ("target" in url.params or "formula" in url.params)


def fit(page):
    """Press Fit, wait for the model, and give the options that were sent."""
    with page.expect_response(lambda response: is_a_fit(response.request)) as reply:
        press(page, "Fit")
    assert reply.value.status == 201
    page.wait_for_url(f"**/#{reply.value.headers['location'].rpartition('/')[2]}")
    return httpx.URL(reply.value.url).params


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def error_beside(page, label):
    return page.locator(".field", has=page.get_by_label(label, exact=True)).get_by_role("alert")


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value
