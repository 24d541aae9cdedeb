"""What earlier releases stored and exported still opens."""

import shutil
from pathlib import Path

import pytest

from fitline.registry.record import FORMAT_VERSION
from tests.registry.formats.write import sale
from tests.servers import Server

SALES = [sale(2.5, 1, "north", 20), sale(9, 5.5, "south", 71), sale(6, None, "east", 3)]


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).with_name("formats") / str(request.param)


def assert_predicts_and_grows(server, name):
    prices = pytest.approx([row["price"] for row in SALES])
    reply = server.predict(name, data=SALES, interval=0.95)
    assert [reply["predictions"], reply["lower"], reply["upper"]] == [prices] * 3
    grown = server.http.post(f"/models/{name}/rows", json={"data": [sale(5, 3, "east", 8)]}).json()
    assert grown["metrics"]["train"]["rows"] == 45
    assert grown["metrics"]["cv"]["r2"] == pytest.approx(1, abs=1e-3)
    assert server.predict(grown, data=SALES)["predictions"] == prices


def test_a_stored_database_opens(folder, tmp_path):
    with Server(f"sqlite:///{shutil.copy(folder / 'models.db', tmp_path)}") as server:
        assert server.predict("sales@1", X=[10])["predictions"] == pytest.approx([32])
        assert server.http.get("/models/sales/plots/predicted.svg").status_code == 200
        assert_predicts_and_grows(server, "sales")
        listed = server.http.get("/models").json()["models"]
        assert [model["version"] for model in listed] == [3, 2, 1]


def test_an_export_imports(folder, server):
    name = f"format-{folder.name}"
    reply = server.http.post(f"/models?name={name}", content=(folder / "sales.json").read_bytes())
    assert reply.status_code == 201, reply.text
    assert_predicts_and_grows(server, name)
