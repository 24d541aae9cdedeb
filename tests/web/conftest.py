import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Server, program
from tests.web.pages import ready


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="session")
def key():
    return "a-key-for-the-browser-tests"


@pytest.fixture(scope="module")
def guarded(key):
    """A server that wants a key, under the prefix /team/fitline."""
    with Server(api_keys=f"team:{key}", root_path="/team/fitline") as server:
        server.http.headers["Authorization"] = f"Bearer {key}"
        yield server


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it throws, breaks its policy or calls outside its folder."""
    faults, contexts = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page, folder = contexts[-1].new_page(), url.rpartition("/")[0] + "/"

        def on_request(request):
            if not request.url.startswith((folder, "blob:", "data:")):
                faults.append(request.url)

        def on_console(message):
            is_a_failed_call = "status of 4" in message.text or "ERR_FAILED" in message.text
            if message.type == "error" and not is_a_failed_call:
                faults.append(message.text)

        page.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, server):
    return ready(visit(f"{server.url}/", permissions=["clipboard-read", "clipboard-write"]))
