"""Steps that a user takes on the page."""

from playwright.sync_api import expect


def ready(page):
    expect(page.get_by_label("degree", exact=True)).to_be_visible()
    return page


def send(page, content, name="my table.csv"):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": content})


def choose(page, content, **options):
    send(page, content)
    expect(page.get_by_label("target", exact=True)).to_be_visible()
    for name, value in options.items():
        page.locator(f"details:not([open]):has(#option-{name}) summary").evaluate_all(
            "all => all.forEach(summary => summary.click())"
        )
        page.get_by_label(name, exact=True).fill(value)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def error_beside(page, label):
    return page.locator(".field", has=page.get_by_label(label, exact=True)).get_by_role("alert")
