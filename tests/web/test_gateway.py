"""The page behind nginx with the shipped configuration, which puts it under /fitline/."""

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.deploy.test_nginx import start_nginx
from tests.servers import free_port, wait_until
from tests.web.pages import choose, downloaded, fit, option, ready, send, tick

TABLE = "y,a,b,c\n3,1,5,2\n5,2,3,7\n9,4,4,1\n15,7,1,1\n11,5,9,4\n"  # y = 1 + 2 * a


@pytest.fixture
def gateway(server, tmp_path):
    port = free_port()
    with start_nginx(tmp_path, port, [server.port, server.port]) as nginx:
        try:
            wait_until((tmp_path / "pid").exists)  # It is written once the port is open.
            yield f"http://127.0.0.1:{port}/fitline/"
        finally:
            nginx.terminate()


def test_from_a_wrong_file_to_a_download_of_predictions(gateway, visit):
    page = ready(visit(gateway))
    choose(page, TABLE)
    option(page, "target").select_option("y")
    tick(page, "b").uncheck()
    send(page, "", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("The file is empty.")
    choose(page, TABLE)
    assert dict(fit(page)) == {"target": "y", "exclude": "b"}
    expect(page.locator("#plots img")).to_have_count(4)
    expect(page.locator("#fit-curl")).to_contain_text(f"{gateway}fit?")

    send(page, "a,c\n3,2\n6,5\n", to="#batch-file")
    rows = pl.read_csv(downloaded(page, "Download CSV").path())
    assert rows["prediction"].to_list() == pytest.approx([7, 13])
